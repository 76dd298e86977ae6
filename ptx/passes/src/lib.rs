//! The passes that all targets share. They take freshly lowered IR, and give what emitters need: reducible
//! SSA with no variables, which is correct when lanes run in lock step and uses only operations the target
//! has.
//!
//! A *wave* (wavefront) is the set of lanes that the target runs in lock step: one warp, two, or a whole
//! thread block. `PIPELINE` lists the passes in order.
#![forbid(unsafe_code)]

mod accesses;
mod arguments;
mod branches;
mod calls;
mod checks;
mod clocks;
mod contract;
mod copies;
mod dead_code;
mod endings;
mod expand;
mod flush;
mod fold;
mod foreign;
mod inline;
mod launch;
mod liveness;
mod locks;
mod matrices;
pub mod meetings;
mod narrow;
mod overflow;
pub mod printing;
mod promote;
mod reducible;
mod registers;
mod repair;
mod residency;
mod rewrite;
mod rolled_products;
mod schedule;
mod scratch;
mod simplify;
mod slices;
mod spaces;
mod ssa;
mod switches;
mod turns;

pub use accesses::{access_local_words, split_generic_accesses};
pub use endings::join_ends;
pub use expand::atomic_loop;
pub use locks::split_wide_counters;
pub use reducible::run as make_reducible;
pub use repair::{Rerouted, run as repair_uses};
pub use rewrite::rewrite;
pub use simplify::{restore_ssa, simplify};
pub use switches::run as split_switches;

use ptx_abi::matrix::MatrixUnit;
use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{Function, Inst, Kernel};

/// What a target can do.
pub struct Abilities<'a> {
    /// Whether the emitter takes an operation that has a portable expansion.
    pub is_native: Box<dyn Fn(&Inst) -> bool + 'a>,
    /// How many lanes run in lock step: 32, 64 for two warps, or 1024 for the whole block.
    pub wave_lanes: u32,
    /// Its matrix instructions, which all span the same number of lanes.
    pub matrix_units: Vec<MatrixUnit>,
    /// Whether matrix products make so much code that they had better run in loops.
    pub rolls_products: bool,
    pub bus_atomics: BusAtomics,
    pub wide_atomics: WideAtomics,
    /// The most threads of a block, a multiple of 64. A larger block is [folded](Self::folding), which needs a
    /// target without calls.
    pub max_threads: u32,
    /// Whether it has instructions that sample textures.
    pub samples_textures: bool,
    /// Whether loads are non-blocking, so that `cp.async` gains from deferring its store.
    pub overlaps_copies: bool,
    /// How many registers a thread's values should stay within, if the code generator needs help with that.
    pub registers: Option<u32>,
    /// Whether its emitter places the passes' own shared memory, apart from the program's.
    pub places_scratch: bool,
    /// How much of a block's shared memory stays the device's own, if there is too much.
    pub fast_shared_bytes: u32,
    /// Whether one instruction reaches both shared and global memory.
    pub has_generic_accesses: bool,
    pub flush_mode: FlushMode,
    /// Whether it has calls and a stack.
    pub has_calls: bool,
    /// The most local memory for one thread that the target's own stack can hold.
    pub max_frame_bytes: u32,
    pub clock: Clock,
    /// Whether barriers ignore warps that have exited, and other warps make progress while one spins.
    pub independent_warps: bool,
    /// Whether it can run each thread as scalar code. See [`Kernel::is_scalar`].
    pub has_scalar_threads: bool,
    /// The tools of `zluda sanitize` to instrument for. With any, the emitter takes `Op::Check`.
    pub checks: ptx_abi::checks::Tools,
}

/// A plain machine with warps of 32 lanes, no special units and no limits.
impl Default for Abilities<'_> {
    fn default() -> Self {
        Self {
            is_native: Box::new(|_| false),
            wave_lanes: 32,
            matrix_units: Vec::new(),
            rolls_products: false,
            bus_atomics: BusAtomics::All,
            wide_atomics: WideAtomics::Everywhere,
            max_threads: 1024,
            samples_textures: false,
            overlaps_copies: false,
            registers: None,
            places_scratch: false,
            fast_shared_bytes: u32::MAX,
            has_generic_accesses: false,
            flush_mode: FlushMode::None,
            has_calls: true,
            max_frame_bytes: u32::MAX,
            clock: Clock::Nanoseconds,
            independent_warps: true,
            has_scalar_threads: false,
            checks: Default::default(),
        }
    }
}

impl Abilities<'_> {
    /// For code in which each of the device's threads runs several of the block's, which take turns.
    pub fn folding(self) -> Self {
        Self {
            wave_lanes: 32,
            independent_warps: false,
            max_frame_bytes: self.max_frame_bytes / self.parts(1024),
            ..self
        }
    }

    /// How many of a block's threads each of the device's has to run.
    pub fn parts(&self, threads: u32) -> u32 {
        threads.div_ceil(self.max_threads)
    }
}

/// Where atomic operations of 64 bits work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WideAtomics {
    Everywhere,
    InGlobalMemory,
    Nowhere,
}

/// Which atomic operations work on the host's and other devices' memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BusAtomics {
    All,
    /// Those of PCIe. The others work too, but are atomic only among the device's own threads.
    WithinDevice,
    /// Integer sums, exchanges and compare-and-swap.
    Pcie,
    None,
}

/// What `Op::Time` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Nanoseconds,
    /// Only the low 32 bits of the host's nanoseconds.
    Short,
    /// Ticks whose length the driver knows. The target has no `Op::Clock`.
    Ticks,
    /// The target has no `Op::Time`, and perhaps no `Op::Clock`.
    Missing {
        has_cycles: bool,
    },
}

/// What the processor can be told to do with subnormal numbers, for a whole kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushMode {
    None,
    Single,
    /// Flushes `F32` as `Single` does, but the device's compiler may ignore the mode when it folds
    /// constants.
    SingleAtRunTime,
    /// Flushes `F64` too. The emitter keeps the code generator from folding float arithmetic away.
    AllFloats,
}

pub type Pass = fn(&mut Kernel, &Abilities<'_>) -> Result<(), CompileError>;

fn each(kernel: &mut Kernel, steps: &[fn(&mut Function)]) -> Result<(), CompileError> {
    kernel
        .functions
        .values_mut()
        .for_each(|function| steps.iter().for_each(|step| step(function)));
    Ok(())
}

const PIPELINE: &[(&str, Pass)] = &[
    ("ssa", |kernel, _| each(kernel, &[simplify])),
    ("heap checks", checks::before_inlining),
    ("inline", |kernel, abilities| {
        let has_room = inline::deepest_frames(kernel) <= abilities.max_frame_bytes;
        inline::run(kernel, abilities.has_calls && has_room)
    }),
    ("exits", |kernel, _| endings::remove_exits(kernel)),
    ("launch", |kernel, _| launch::fold_block_shape(kernel)),
    ("frames", |kernel, _| {
        each(kernel, &[simplify, narrow::run, promote::run])
    }),
    ("spaces", |kernel, _| spaces::run(kernel)),
    ("contract", |kernel, _| each(kernel, &[contract::run])),
    ("late loads", matrices::late_loads::run),
    ("meeting checks", checks::of_meetings),
    ("copies", copies::run),
    ("access checks", checks::of_accesses),
    ("calls", calls::run),
    ("clocks", clocks::run),
    ("residency", |kernel, _| residency::run(kernel)),
    ("named barriers", |kernel, _| expand::named_barriers(kernel)),
    ("schedule", schedule::run),
    ("rolled products", rolled_products::run),
    ("matrices", matrices::run),
    ("flush mode", flush::choose_early),
    ("expand", expand::run),
    ("foreign", foreign::run),
    ("flush", flush::run),
    ("faults", |kernel, _| endings::report_faults(kernel)),
    ("locks", locks::run),
    ("slices", slices::run),
    ("turns", turns::run),
    // Expansions read the block's size too.
    ("launch again", |kernel, _| launch::fold_block_shape(kernel)),
    ("overflow", overflow::run),
    ("arguments", arguments::run),
    ("finish", |kernel, _| {
        each(kernel, &[simplify, reducible::run])
    }),
    ("registers", registers::run),
];

/// Passes that only some emitters ask for.
const OPTIONAL: &[(&str, Pass)] = &[("switches", |kernel, _| each(kernel, &[switches::run]))];

/// One pass, to be run alone.
pub fn named(name: &str) -> Option<Pass> {
    let found = PIPELINE.iter().chain(OPTIONAL).find(|pass| pass.0 == name);
    found.map(|&(_, pass)| pass)
}

/// Runs the passes that all targets share.
pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    for &(name, pass) in PIPELINE {
        pass(kernel, abilities)?;
        printing::after(name, kernel);
        if cfg!(debug_assertions) || name == "finish" {
            ptx_ir::verify(kernel).map_err(|problem| {
                CompileError::new(ErrorKind::Internal, format!("after `{name}`, {problem}"))
            })?;
        }
    }
    Ok(())
}
