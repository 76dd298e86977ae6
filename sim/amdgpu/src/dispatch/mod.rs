//! Runs a grid of work-groups.

mod cores;
mod grid;

pub(crate) use grid::{Grid, Spare};

use crate::{Code, Descriptor, FaultAt, PageTable, Time, Warning, timing};
use std::sync::atomic::AtomicBool;

/// What a dispatch executed, counted once for each wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub instructions: u64,
    /// Those of them that access memory through a generic address.
    pub flat: u64,
    /// Those that multiply matrices.
    pub matrix: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.flat += other.flat;
        self.matrix += other.matrix;
    }
}

pub struct Dispatch<'a> {
    pub code: &'a Code,
    pub descriptor: Descriptor,
    pub descriptor_address: u64,
    /// In threads. Neither has a zero, and a work-group has at most 1024.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// The addresses that a kernel may ask for.
    pub arguments: u64,
    pub packet: u64,
    pub queue: u64,
    pub id: u64,
    pub pages: &'static PageTable,
    pub gpu: usize,
    pub compute_units: u32,
    /// Whether the bus to the host and to other GPUs carries any atomics.
    pub has_pcie_atomics: bool,
    pub realtime_hz: u64,
    /// Called at once with the dispatch's first warning, since a hang may follow.
    pub warn: &'a (dyn Fn(FaultAt<Warning>) + Sync),
    /// Ends the dispatch early once it is set.
    pub cancelled: &'a AtomicBool,
}

impl Dispatch<'_> {
    pub fn run(&self) -> Result<Counts, FaultAt> {
        cores::run(&Grid::new(self)?)
    }

    /// Runs the dispatch under the timing model, which is slower.
    pub fn run_timed(&self) -> Result<(Counts, Time), FaultAt> {
        timing::run(&Grid::new(self)?)
    }
}
