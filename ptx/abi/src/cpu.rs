//! How the CPU runtime calls a compiled kernel, which is an ordinary shared object.

/// A function, or the type of one, in the kernels' calling convention. That is Linux's on Windows too, so that one
/// emitter and one loader serve both.
#[cfg(windows)]
#[macro_export]
macro_rules! kernel_fn {
    ($($function:tt)*) => { $crate::with_convention! { "sysv64" $($function)* } };
}

/// A function, or the type of one, in the kernels' calling convention. On Windows that is not C's.
#[cfg(not(windows))]
#[macro_export]
macro_rules! kernel_fn {
    ($($function:tt)*) => { $crate::with_convention! { "C" $($function)* } };
}

#[doc(hidden)]
#[macro_export]
macro_rules! with_convention {
    ($abi:tt fn($($parameters:tt)*) $($result:tt)*) => { extern $abi fn($($parameters)*) $($result)* };
    ($abi:tt unsafe fn($($parameters:tt)*)) => { unsafe extern $abi fn($($parameters)*) };
    ($abi:tt $(#[$meta:meta])* $vis:vis fn $($rest:tt)*) => { $(#[$meta])* $vis extern $abi fn $($rest)* };
    ($abi:tt $(#[$meta:meta])* $vis:vis unsafe fn $($rest:tt)*) => { $(#[$meta])* $vis unsafe extern $abi fn $($rest)* };
}

/// Changes whenever anything in this module does.
pub const VERSION: u32 = 4;

/// The generic addresses of shared and local address 0. No host maps memory there.
pub const SHARED_WINDOW: u64 = 0x7f7f_ff00 << 32;
pub const LOCAL_WINDOW: u64 = 0x7f7f_ff01 << 32;

/// The kernel's symbol with this suffix names its [`Needs`].
pub const NEEDS_SUFFIX: &str = ".needs";

/// The alignment of all memory that an [`Entry`] is given.
pub const ALIGNMENT: usize = 256;

/// Vector accesses may touch this many bytes before and after shared and local memory.
pub const PADDING: usize = 4096;

/// What a kernel needs from the runtime. A block's threads run in *gangs*, one thread to each SIMD lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Needs {
    pub version: u32,
    pub lanes: u32,
    pub schedule: Schedule,
    /// The size of a suspended gang's saved state.
    pub saved_bytes: u32,
    /// The local memory of one thread, without recursion and `alloca`.
    pub local_bytes: u32,
    /// 1 if the processor must flush subnormal operands and results while it runs, else 0.
    pub flushes: u32,
    pub last_stores: LastStores,
}

/// The global stores after which a thread reads no more global memory. A launch may defer them to a [`Log`]
/// until all blocks have run, for kernels that overwrite their own input and rely on blocks running at
/// once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct LastStores {
    /// The most that one thread makes.
    pub count: u64,
    /// Bit sets of the pointer arguments (see [`root`](Self::root)) that these stores write through, and
    /// that loads in loops read through.
    pub written: u64,
    pub read: u64,
}

impl LastStores {
    /// The bit for the pointer argument at this offset. There are 48, so distant arguments may share one.
    pub fn root(offset: u64) -> u64 {
        1 << (offset / 8 % 48)
    }
}

/// The header of a list of deferred stores: `count` [`HeldStore`]s follow it.
#[repr(C)]
pub struct Log {
    pub count: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct HeldStore {
    pub address: u64,
    pub bits: u64,
    pub bytes: u64,
}

/// How the gangs of a block wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Schedule {
    /// They never wait, so each runs to completion.
    OneByOne,
    /// The kernel suspends and resumes them.
    Turns,
}

impl Needs {
    /// The saved values follow a table of the gangs' states, which has this size.
    pub const STATES_BYTES: u32 = 4352;

    /// The most gangs of a block that are under way at once.
    pub fn resident_gangs(&self, block: [u32; 3]) -> u32 {
        if self.schedule == Schedule::OneByOne {
            return 1;
        }
        // Gangs don't span the rows of the first axis that is longer than 1.
        let row = block.into_iter().find(|&extent| extent > 1).unwrap_or(1);
        let padded = row.div_ceil(self.lanes) * (block.iter().product::<u32>() / row);
        padded.max(block[0].div_ceil(self.lanes) * block[1] * block[2])
    }
}

/// The work of one call of an [`Entry`]: consecutive blocks along x.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Run {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub first: [u32; 3],
    /// Where the run ends along x. It has at least one block.
    pub end: u32,
    /// The local memory of one thread: a multiple of 16.
    pub local_bytes: u32,
    /// The address of a [`Log`], or 0.
    pub log: u64,
    /// Called when a block is spinning, to let other threads run.
    pub relax: kernel_fn!(fn(*mut u8)),
    /// Called with a [`crate::services::Fault`].
    pub abort: kernel_fn!(fn(u32) -> !),
    /// Nanoseconds of a steady clock.
    pub time: kernel_fn!(fn() -> u64),
    /// Called at each site of [`crate::checks`], with `checker` first. Such a run has one block.
    pub check: Check,
    pub checker: u64,
}

pub type Check = kernel_fn! { unsafe fn(
    checker: u64,
    site: u32,
    warp: u32,
    mask: u32,
    operands: *mut crate::checks::Operands,
) };

/// The function that `KernelInfo::symbol` names.
pub type Entry = kernel_fn! { unsafe fn(
    run: *const Run,
    arguments: *const u8,
    shared: *mut u8,
    local: *mut u8,
    saved: *mut u8,
) };
