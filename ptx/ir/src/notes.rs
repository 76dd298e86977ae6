use crate::{FunctionId, Position, SharedId};
use rustc_hash::{FxHashMap, FxHashSet};

/// What only the checks of `zluda sanitize` need to know of the PTX.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The file and line of each call that an instruction was inlined at, from the inside out.
    pub callers: FxHashMap<Position, Vec<(u32, u32)>>,
    /// The PTX lines of barriers that threads may reach through different instructions.
    pub unaligned_barriers: FxHashSet<u32>,
    /// The PTX lines of atomics of 16 bits, which are lowered to accesses of the whole word.
    pub half_atomics: FxHashSet<u32>,
    pub shared_names: FxHashMap<SharedId, String>,
    pub reserved_shared: Option<SharedId>,
    /// The kernel's `malloc` and `free`, until calls are inlined.
    pub allocate: Option<FunctionId>,
    pub free: Option<FunctionId>,
}
