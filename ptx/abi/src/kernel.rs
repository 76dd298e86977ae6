use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Machine code for one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompiledKernel {
    pub info: KernelInfo,
    /// A linked code object, a shared object or a SPIR-V module.
    pub code: Vec<u8>,
}

/// How to launch a compiled kernel.
///
/// A launch passes one block of [`argument_bytes`](Self::argument_bytes) bytes: the declared
/// parameters at their [`Parameter`] offsets, then a little-endian `u64` for each hidden argument.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelInfo {
    /// The entry point's name in the machine code.
    pub symbol: String,
    /// Where the first hidden argument lies: the end of the parameters, rounded up to 8.
    pub hidden_offset: u32,
    pub hidden: Vec<Hidden>,
    /// The bytes of the `.shared` variables that the kernel declares, as CUDA reports them.
    pub static_shared_bytes: u32,
    /// Where dynamic shared memory starts. A block needs this many bytes and the dynamic size.
    pub dynamic_shared_offset: u32,
    /// If set, only this much of a block's shared memory is the device's own. The rest lies in
    /// [`Hidden::Overflow`], and the kernel runs [`in_slices`](Self::in_slices).
    pub fast_shared_bytes: Option<u32>,
    /// The bytes of local memory of one thread, without recursion and `alloca`.
    pub local_bytes: u32,
    /// Whether recursion or `alloca` makes a thread need the context's stack limit too.
    pub dynamic_stack: bool,
    /// Whether the driver may run the grid as several launches.
    pub in_slices: bool,
    /// If not 0, the code was made for any block whose threads are a multiple of this. Other blocks need
    /// [`CompileOptions::RAGGED`](crate::CompileOptions::RAGGED).
    pub block_multiple: u32,
    /// If set, each of the device's threads runs this many of the block's in turn, and a launch has the
    /// [`device_block`](Self::device_block).
    pub fold: Option<u32>,
    /// The bytes of the `.const` variables that the kernel reaches.
    pub const_bytes: u32,
    /// Whether the kernel may write records to the output buffer of [`crate::services`].
    pub uses_output: bool,
    /// Whether the kernel calls `malloc` or `free`.
    pub uses_heap: bool,
    /// Whether a thread may loop until another thread writes memory.
    pub may_wait: bool,
    /// Whether such a loop may wait for something outside its block, or for a time.
    pub may_poll: bool,
    /// Whether the kernel may trap or fail an assertion.
    pub may_fail: bool,
    /// The instructions of newer GPUs that are faults here, each with its [`FAULT_MARK`](crate::services::FAULT_MARK).
    pub newer: Vec<(u32, crate::CompileError)>,
    /// Encoded data that the target's emitter passes to its back end.
    pub for_backend: Vec<u8>,
}

impl KernelInfo {
    /// A folded block is a whole number of any device's wavefronts.
    pub const FOLD_STEP: u32 = 64;

    pub fn tell_backend(&mut self, facts: &impl Serialize) {
        self.for_backend = postcard::to_stdvec(facts).unwrap_or_default();
    }

    /// What the emitter gave [`Self::tell_backend`], or `None` if that was no `T`.
    pub fn told_backend<T: DeserializeOwned>(&self) -> Option<T> {
        let (facts, rest) = postcard::take_from_bytes(&self.for_backend).ok()?;
        rest.is_empty().then_some(facts)
    }

    /// The block that the device runs for the program's.
    #[inline]
    pub fn device_block(&self, block: [u32; 3]) -> [u32; 3] {
        self.fold.map_or(block, |parts| {
            let threads = block.iter().product::<u32>().div_ceil(parts);
            [threads.next_multiple_of(Self::FOLD_STEP), 1, 1]
        })
    }

    #[inline]
    pub fn argument_bytes(&self) -> u32 {
        self.hidden_offset + 8 * self.hidden.len() as u32
    }
}

/// A declared parameter's place in the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// A value that the driver appends to a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hidden {
    /// The device address of the program's variable with this index.
    Variable(u32),
    /// The device address of the context's [`crate::services`] block.
    Services,
    /// The launch's bytes of dynamic shared memory.
    DynamicSharedBytes,
    /// The static and dynamic shared memory that the program asked for, in units of allocation.
    DeclaredSharedBytes,
    /// The address and the size of all the module's `.const` variables.
    Constants,
    ConstantBytes,
    /// For a kernel that runs [`in_slices`](KernelInfo::in_slices): the first block of this slice, and
    /// the size of the whole grid, as [`Self::pack`] gives them.
    FirstBlock,
    WholeGrid,
    /// The address of the slice's local memory, and the bytes of each thread, a multiple of 16. Each
    /// block has them for a whole number of warps.
    Frames,
    FrameBytes,
    /// The address of the shared memory that the slice's blocks have beyond
    /// [`KernelInfo::fast_shared_bytes`], and the bytes of each block. Both are multiples of 256.
    Overflow,
    OverflowBytes,
    /// The host's steady clock at the launch, in nanoseconds since about 1970.
    LaunchTime,
    /// The address of a `u64` that the device's kernels keep time with. It starts as 0.
    ClockState,
    /// The address of the device's [`Self::LOCKS`] words that are 0 unless a thread holds them.
    Locks,
    /// For a kernel with a [`fold`](KernelInfo::fold): the program's block, as [`Self::pack`] gives it.
    WholeBlock,
    /// The address of a zeroed `u64` for each multiprocessor, with a bit for each of its warps.
    WarpSlots,
    WarpsPerMultiprocessor,
    /// For a cooperative launch, the device address of its workspace, else 0. `%envreg1` is its high
    /// half and `%envreg2` its low half. The workspace starts with two `u32`: its size, and a zeroed
    /// barrier.
    GridWorkspace,
    /// A number that differs from launch to launch, for `%gridid`.
    GridId,
    /// The device's number of multiprocessors, for `%nsmid` and `%smid`.
    Multiprocessors,
    /// The address of the device's table of [`crate::foreign`] pages.
    ForeignPages,
    /// The bounds of the allocation that a pointer is in, if that is the device's own memory, else 0.
    OwnStart(Pointer),
    OwnEnd(Pointer),
    /// The length of a tick of the device's clock, in [`Self::TICK_UNITS`] to a nanosecond.
    TickLength,
    /// For `%current_graph_exec`: the graph that the launch is a node of, if kernels may launch it, else 0.
    Graph,
}

/// An address that the driver knows at a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pointer {
    /// The 8 bytes at this offset among the parameters.
    Parameter(u32),
    /// That of [`Hidden::Variable`].
    Variable(u32),
}

impl Hidden {
    pub const TICK_UNITS: u64 = 16;
    pub const LOCKS: u32 = 1024;

    /// The first bit and the width of each axis, where one argument holds a place in a grid.
    pub const AXIS_FIELDS: [(u32, u32); 3] = [(0, 32), (32, 16), (48, 16)];

    pub fn pack(place: [u64; 3]) -> u64 {
        let fields = place.into_iter().zip(Self::AXIS_FIELDS);
        fields.map(|(index, (at, _))| index << at).sum()
    }
}
