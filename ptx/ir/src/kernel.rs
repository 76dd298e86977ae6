use crate::{Function, FunctionId, Layout, Notes, SharedId, Slot, Table};
use ptx_abi::KernelInfo;
use serde::{Deserialize, Serialize};

/// A kernel and the functions that it calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kernel {
    #[serde(skip)]
    pub functions: Table<FunctionId, Function>,
    /// An array of size 0 is the dynamic shared memory.
    #[serde(skip)]
    pub shared: Table<SharedId, Layout>,
    /// Those of the arrays that passes have added for themselves.
    #[serde(skip)]
    pub scratch: Vec<SharedId>,
    /// Their size, if the target keeps them apart. Their addresses then start at 0 too.
    pub scratch_bytes: u32,
    /// The source files that `.file` names.
    pub files: Vec<String>,
    /// Lowering and the passes fill it in.
    pub info: KernelInfo,
    /// The shape of every block, if it is known.
    pub block: Option<[u32; 3]>,
    /// If it is not, whether a block may end in part of a wavefront.
    pub ragged: bool,
    /// Whether compile time matters more than the code's speed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub draft: bool,
    /// Whether the emitter must run each thread by itself, since nothing was done for lock step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_scalar: bool,
    /// The most threads that a block has.
    pub max_threads: u32,
    /// How many blocks the program wants a multiprocessor to run at once, or 0.
    pub least_blocks: u32,
    /// Every launch has at least this many bytes of dynamic shared memory.
    pub least_dynamic_shared: u32,
    /// The most blocks that the grid has along x.
    pub max_blocks: u32,
    /// The kernel must run with the processor flushing subnormal `F32` operands and results. It is
    /// set only for a target that offers such a mode.
    pub flush_subnormals: bool,
    /// The slot in which the `calls` pass keeps its stack, which goes on to the end of local memory.
    pub stack: Option<Slot>,
    #[serde(skip)]
    pub notes: Notes,
    /// The sites of [`Op::Check`](crate::Op::Check), if the target asks for checks.
    #[serde(skip)]
    pub checks: Option<ptx_abi::checks::Plan>,
}

impl Kernel {
    /// The function that threads start in. It has no parameters, and nothing calls it.
    pub const MAIN: FunctionId = FunctionId(0);

    pub fn main(&self) -> &Function {
        &self.functions[Self::MAIN]
    }
}
