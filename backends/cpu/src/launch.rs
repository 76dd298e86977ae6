//! Runs a kernel's blocks.

use crate::checked::{CheckedGrid, check};
use crate::guard::{self, Guard};
use crate::held::HeldStores;
use crate::kernel::{Code, CpuKernel};
use crate::mapping::Mapping;
use crate::meter::timed;
use crate::pool::{Work, Worker};
use crate::services::{Caller, abort, relax, time};
use backend_api::{Error, Launch, Result};
use ptx_abi::cpu::{Needs, PADDING, Run};
use sanitizer::{Block, Geometry};
use std::ops::Range;
use std::sync::Arc;

/// A batch has about this many threads: enough to stream through memory, and soon over.
const BATCH_THREADS: u64 = 1 << 17;
/// An index that strays this far from shared or local memory faults.
const GUARD_BYTES: u64 = 16 << 20;
/// Every block gets this much, so that a worker seldom maps its memory anew.
const LEAST_SHARED_BYTES: u32 = 100 << 10;

pub struct Grid {
    code: Arc<Code>,
    run: Run,
    blocks: u64,
    shared_bytes: u32,
    cooperative: bool,
    arguments: Vec<u128>,
    held: Option<HeldStores>,
    checked: Option<Box<CheckedGrid>>,
}

impl Grid {
    pub fn new(kernel: &CpuKernel, launch: &Launch<'_>) -> Result<Self> {
        guard::watch_signals();
        let code = kernel.0.clone();
        let stack_bytes = if code.info.dynamic_stack && !code.info.in_slices {
            launch.stack_bytes
        } else {
            0
        };
        let local_bytes = code
            .needs
            .local_bytes
            .saturating_add(stack_bytes)
            .checked_next_multiple_of(16)
            // A gang's local memory is indexed with 31 bits.
            .filter(|&bytes| bytes < 1 << 25)
            .ok_or(Error::OutOfResources)?;
        let checked = code.checks.clone().map(|kernel| {
            let geometry = Geometry {
                grid: launch.grid,
                block: launch.block,
                shared_bytes: launch.shared_bytes,
                local_bytes,
            };
            CheckedGrid::new(kernel, geometry)
        });
        let spare_bytes = Geometry::SPARE_BYTES * u32::from(checked.is_some());
        let words = launch.arguments.chunks(16).map(|bytes| {
            u128::from_ne_bytes(std::array::from_fn(|at| {
                bytes.get(at).copied().unwrap_or(0)
            }))
        });
        let blocks = launch.grid.iter().map(|&size| u64::from(size)).product();
        Ok(Self {
            run: Run {
                grid: launch.grid,
                block: launch.block,
                first: [0; 3],
                end: 0,
                local_bytes: local_bytes + spare_bytes,
                log: 0,
                relax,
                abort,
                time,
                check,
                checker: 0,
            },
            blocks,
            shared_bytes: (launch.shared_bytes + spare_bytes).max(LEAST_SHARED_BYTES),
            // A block may be waiting for the very store that would be held back.
            held: HeldStores::if_needed(&code.needs.last_stores, launch, blocks)
                .filter(|_| !code.info.may_wait),
            checked,
            cooperative: launch.cooperative,
            arguments: words.collect(),
            code,
        })
    }
}

impl Work for Grid {
    fn items(&self) -> u64 {
        self.blocks
    }

    fn batch(&self) -> u64 {
        // A block that waits for the one before must not find it at the end of another's batch.
        if self.cooperative || self.code.info.may_wait {
            1
        } else {
            BATCH_THREADS / u64::from(self.run.block.iter().product::<u32>())
        }
    }

    fn is_cooperative(&self) -> bool {
        self.cooperative
    }

    fn run(&self, blocks: Range<u64>, worker: &mut Worker<'_>) -> Result<()> {
        let (needs, space) = (&self.code.needs, &mut *worker.workspace);
        let gangs = u64::from(needs.resident_gangs(self.run.block));
        let shared = space.shared.at_least(self.shared_bytes.into())?;
        let local = space
            .local
            .at_least(gangs * u64::from(needs.lanes) * u64::from(self.run.local_bytes))?;
        let saved = space
            .saved
            .at_least(u64::from(Needs::STATES_BYTES) + gangs * u64::from(needs.saved_bytes))?;
        let areas = [shared, local, saved];
        let caller = Caller {
            pool: worker.pool,
            job: worker.job,
        };
        let Some(held) = &self.held else {
            return self.run_blocks(blocks, areas, 0, space.guard()?, &caller);
        };
        let count = blocks.end - blocks.start;
        let (log, guard) = (space.log.at_least(held.log_bytes(count))?, space.guard()?);
        let run = || self.run_blocks(blocks, areas, log, guard, &caller);
        // SAFETY: the log is this worker's, and has that size.
        unsafe { held.collect(count, log as _, guard, run) }
    }
}

impl Grid {
    fn run_blocks(
        &self,
        blocks: Range<u64>,
        areas: [u64; 3],
        log: u64,
        guard: &Guard,
        caller: &Caller<'_>,
    ) -> Result<()> {
        let [width, height, _] = self.run.grid.map(u64::from);
        let [shared, local, saved] = areas.map(|address| address as *const u8);
        let checked = self.checked.as_ref().map(|it| it.started(&self.arguments));
        let arguments = checked.map_or(&self.arguments, |it| &it.1);
        let mut checker = checked.map(|it| Box::new(Block::new(&it.0)));
        let mut next = blocks.start;
        while next < blocks.end {
            let (x, row) = (next % width, next / width);
            let (end, checker) = match &mut checker {
                None => (width.min(x + blocks.end - next), 0),
                Some(checker) => {
                    checker.start(next);
                    (x + 1, &raw mut **checker as u64)
                }
            };
            let run = Run {
                first: [x, row % height, row / height].map(|index| index as u32),
                end: end as u32,
                log,
                checker,
                ..self.run
            };
            let args = [
                (&raw const run).cast(),
                arguments.as_ptr().cast(),
                shared,
                local,
                saved,
            ];
            // SAFETY: the entry gets the arguments and the memory that `ptx_abi::cpu` promises it.
            let call = || unsafe {
                match self.code.needs.flushes {
                    0 => guard.call(self.code.entry, &args),
                    _ => guard.call_flushing(self.code.entry, &args),
                }
            };
            match self.code.time_report.get() {
                Some(report) => timed(report, || caller.serve(call)),
                None => caller.serve(call),
            }
            .map_err(Error::Fault)?;
            next += end - x;
        }
        Ok(())
    }
}

/// The memory of the block that a thread runs. It depends on the kernel, never on the grid.
#[derive(Default)]
pub struct Workspace {
    shared: Area,
    local: Area,
    saved: Area,
    log: Area,
    guard: Option<Guard>,
}

impl Workspace {
    pub fn guard(&mut self) -> Result<&Guard> {
        Ok(match &mut self.guard {
            Some(guard) => guard,
            none => none.insert(Guard::new()?),
        })
    }
}

#[derive(Default)]
struct Area(Option<Mapping>);

impl Area {
    fn at_least(&mut self, bytes: u64) -> Result<u64> {
        let padded = bytes + 2 * PADDING as u64;
        let pages = match self
            .0
            .take()
            .filter(|pages| pages.bytes - 2 * GUARD_BYTES >= padded)
        {
            Some(pages) => pages,
            None => Mapping::guarded(padded, GUARD_BYTES)?,
        };
        Ok(self.0.insert(pages).start + GUARD_BYTES + PADDING as u64)
    }
}
