//! How far a kernel's results may differ between two devices that both work.
//!
//! Nearly all of PTX has one right result. So this follows the few instructions that have several, through
//! registers, memory, branches and calls, to the pointers that their results are stored through.

mod flow;
mod steps;

use crate::number::{Float, integer};
use crate::{Description, Kind};
use ptx_abi::CompileError;
use ptx_syntax::Program;
use std::ops::{BitAnd, BitOr};

/// What may have gone into a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks(u16);

impl Marks {
    pub const NONE: Self = Self(0);
    /// The formats that it may be a computed float of.
    pub const FLOATS: Self = Self(0xf);
    /// Something that a device may round its own way: in double precision, in single, or in less.
    pub const FINE: Self = Self(1 << 4);
    pub const ROUGH: Self = Self(1 << 5);
    pub const COARSE: Self = Self(1 << 6);
    pub const INEXACT: Self = Self(7 << 4);
    /// Floats that atomics have added up.
    pub const SUMMED: Self = Self(1 << 7);
    /// A comparison of something inexact, or an integer made from it.
    pub const DECIDED: Self = Self(1 << 8);
    /// The order of atomics, a clock, or where a thread runs.
    pub const VARYING: Self = Self(1 << 9);

    pub fn of(float: Float) -> Self {
        Self(1 << float as u16)
    }

    pub fn has(self, any: Self) -> bool {
        self & any != Self::NONE
    }

    fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::NONE }
    }
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Marks {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// What a pointer was computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Root {
    /// It may point anywhere, like one that was read from memory.
    Unknown,
    /// Shared memory, and the thread's own.
    Shared,
    Local,
    /// The parameters themselves.
    Arguments,
    /// The pointer at this offset among them.
    Parameter(u64),
    Variable(u32),
}

/// The marks of what a kernel stores through each root.
pub struct Leeway(Vec<(Root, Marks)>);

impl Leeway {
    pub fn of(program: &Program, kernel: usize) -> Result<Self, CompileError> {
        let source = program.kernel_source(kernel)?;
        let steps = steps::read(&source, &program.kernels()[kernel].parameters);
        // A kernel that does not parse runs nowhere.
        Ok(Self(steps.map(flow::stored).unwrap_or_default()))
    }

    pub(crate) fn by_region(&self, launch: &Description) -> Vec<Marks> {
        let regions = &launch.regions;
        let mut all =
            Vec::from_iter((regions.iter()).map(|it| Marks::VARYING.when(it.kind == Kind::Heap)));
        for &(root, marks) in &self.0 {
            let is_variable = |at: &usize, wanted| matches!(regions[*at].kind, Kind::Variable { id, .. } if id == wanted);
            let reached = match root {
                Root::Shared | Root::Local | Root::Arguments => Vec::new(),
                Root::Unknown => Vec::from_iter(0..regions.len()),
                Root::Variable(id) => (0..regions.len())
                    .filter(|at| is_variable(at, id))
                    .collect(),
                Root::Parameter(offset) => {
                    let word = launch.arguments.get(offset as usize..);
                    let word = word.and_then(|it| it.get(..8)).map_or(0, integer);
                    launch.regions_behind(word)
                }
            };
            reached.into_iter().for_each(|at| all[at] = all[at] | marks);
        }
        all
    }
}
