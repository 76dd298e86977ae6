//! How the CPU runtime calls a compiled kernel, which is an ordinary shared object.

/// Changes whenever anything in this module does.
pub const VERSION: u32 = 1;

/// The kernel's symbol with this suffix names its [`Needs`].
pub const NEEDS_SUFFIX: &str = ".needs";

/// The alignment of all memory that an [`Entry`] is given.
pub const ALIGNMENT: usize = 256;

/// Vector accesses may touch this many bytes before and after shared and local memory.
pub const PADDING: usize = 4096;

/// The threads of a block run in *gangs*, whose threads are the lanes of vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Needs {
    pub version: u32,
    pub lanes: u32,
    pub schedule: Schedule,
    /// What a waiting gang keeps.
    pub saved_bytes: u32,
    /// The local memory of one thread, without recursion and `alloca`.
    pub local_bytes: u32,
}

/// How the gangs of a block wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Schedule {
    /// They never do.
    OneByOne,
    /// The kernel suspends and resumes them.
    Turns,
    /// A call runs only [`Run::gang`] of one block, and the runtime switches between such calls.
    Threads,
}

impl Needs {
    /// The saved values follow a table of the gangs' states, which has this size.
    pub const STATES_BYTES: u32 = 4352;

    /// The most gangs of a block that are under way at once.
    pub fn resident_gangs(&self, block: [u32; 3]) -> u32 {
        match self.schedule {
            Schedule::OneByOne => return 1,
            Schedule::Threads => return block.iter().product::<u32>().div_ceil(self.lanes),
            Schedule::Turns => {}
        }
        // Gangs don't span the rows of the first axis that is longer than 1.
        let row = block.into_iter().find(|&extent| extent > 1).unwrap_or(1);
        let padded = row.div_ceil(self.lanes) * (block.iter().product::<u32>() / row);
        padded.max(block[0].div_ceil(self.lanes) * block[1] * block[2])
    }
}

/// Some blocks of one row of the grid.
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
    pub gang: u32,
    /// Called, with the shared memory, while the caller can only wait for others.
    pub relax: extern "C" fn(*mut u8),
    /// Likewise, for a barrier under [`Schedule::Threads`].
    pub barrier: extern "C" fn(*mut u8),
    /// Called with a [`crate::services::Fault`].
    pub abort: extern "C" fn(u32) -> !,
    /// Nanoseconds of a steady clock.
    pub time: extern "C" fn() -> u64,
}

/// The function that `KernelInfo::symbol` names.
pub type Entry = unsafe extern "C" fn(
    run: *const Run,
    arguments: *const u8,
    shared: *mut u8,
    local: *mut u8,
    saved: *mut u8,
);
