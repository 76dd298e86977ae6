//! Our own table through which a profiler hears of the program's calls, and of the device's work with its
//! times. Our CUPTI and the tracer both use it.
//!
//! Times are nanoseconds of one steady clock of the host, which [`Table::now`] reads.

use crate::TableId;
use cuda_types::{CUcontext, CUresult};
use std::ffi::c_void;
use std::marker::PhantomData;

pub const ID: TableId = *b"zluda-activity-1";

/// It works before `cuInit`.
#[repr(C)]
pub struct Table {
    /// Adds an observer for as long as the process lasts, and gives its seat. It wishes for nothing yet.
    pub attach: extern "system" fn(Observer, seat: &mut u32) -> CUresult,
    /// Work that was submitted under the old wishes is still reported.
    pub wish: extern "system" fn(seat: u32, Wishes),
    /// Reports all work that has ended, which otherwise takes a moment. It waits for none.
    pub collect: extern "system" fn(),
    pub now: extern "system" fn() -> u64,
}

/// It may call the driver. While it hears of work, it must not [`Table::collect`].
pub type Observer = extern "C" fn(&Notice<'_>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Wishes {
    pub calls: bool,
    pub contexts: bool,
    pub kernels: bool,
    pub copies: bool,
    pub fills: bool,
    pub compiles: bool,
}

/// All but `Ended` come on the thread that makes the call.
#[repr(C)]
pub enum Notice<'a> {
    Entering(&'a Call),
    Leaving(&'a Call, CUresult),
    ContextCreated(CUcontext),
    ContextEnding(CUcontext),
    /// The thread has just waited this many nanoseconds for a kernel to be compiled.
    Compiled(Name<'a>, u64),
    /// A stream's work is reported in its order.
    Ended(&'a Activity<'a>),
}

#[repr(C)]
pub struct Call {
    /// For a library's host work, the name of that. It has no arguments.
    pub export: Name<'static>,
    /// A C structure with a field for each argument.
    pub arguments: *const c_void,
    pub correlation: u32,
}

#[repr(C)]
pub struct Activity<'a> {
    pub name: Name<'a>,
    pub work: Work,
    pub origin: Origin,
    pub device: u32,
    /// As `cuCtxGetId` and `cuStreamGetId` give them.
    pub context: u64,
    pub stream: u64,
    pub start: u64,
    pub end: u64,
}

/// The call that caused some work.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Origin {
    pub correlation: u32,
    /// The system's number for its thread.
    pub thread: u32,
    /// When it began.
    pub time: u64,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Work {
    Kernel(Kernel),
    Copy {
        bytes: u64,
        from: Storage,
        to: Storage,
        is_between_devices: bool,
    },
    Fill {
        bytes: u64,
        value: u32,
        to: Storage,
    },
}

/// A library's host work counts as a kernel with a block of one thread for each of its parts.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Kernel {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    pub local_bytes: u32,
    pub registers: u32,
    pub is_cooperative: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Storage {
    Pageable,
    Pinned,
    Device,
    Managed,
    Array,
}

/// A `&str` that can pass between our libraries.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Name<'a> {
    start: *const u8,
    bytes: usize,
    text: PhantomData<&'a str>,
}

// SAFETY: it stands for a `&str`.
unsafe impl Send for Name<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Name<'_> {}

impl<'a> Name<'a> {
    pub const fn new(text: &'a str) -> Self {
        Self {
            start: text.as_ptr(),
            bytes: text.len(),
            text: PhantomData,
        }
    }

    pub fn get(self) -> &'a str {
        // SAFETY: these are the parts of a `&'a str`.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(self.start, self.bytes)) }
    }
}

/// The system's number for the calling thread.
pub fn system_thread() -> u32 {
    #[cfg(unix)]
    // SAFETY: it has no preconditions.
    return unsafe { libc::gettid() }.cast_unsigned();
    #[cfg(windows)]
    crate::thread_id()
}
