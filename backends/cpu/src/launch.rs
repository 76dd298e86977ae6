//! Runs a kernel's blocks.

use crate::guard::{self, Guard};
use crate::kernel::{Code, CpuKernel, SHARED_BYTES};
use crate::mapping::Mapping;
use crate::pool::{STACK_BYTES, Work, Worker};
use crate::services::{Caller, abort, barrier, relax, time};
use crate::turns::{Progress, Turns};
use backend_api::{Error, Launch, Result};
use ptx_abi::cpu::{Needs, PADDING, Run, Schedule};
use std::ops::Range;
use std::sync::Arc;

/// A batch has about this many threads: enough to stream through memory, and soon over.
const BATCH_THREADS: u64 = 1 << 17;
/// An index that strays this far from shared or local memory faults.
const GUARD_BYTES: u64 = 16 << 20;

pub struct Grid {
    code: Arc<Code>,
    run: Run,
    blocks: u64,
    cooperative: bool,
    arguments: Vec<u128>,
}

impl Grid {
    pub fn new(kernel: &CpuKernel, launch: &Launch<'_>) -> Result<Self> {
        guard::watch_signals();
        let code = kernel.0.clone();
        let stack_bytes = if code.info.dynamic_stack {
            launch.stack_bytes
        } else {
            0
        };
        let local_bytes = code
            .needs
            .local_bytes
            .saturating_add(stack_bytes)
            .checked_next_multiple_of(16);
        let words = launch.arguments.chunks(16).map(|bytes| {
            u128::from_ne_bytes(std::array::from_fn(|at| {
                bytes.get(at).copied().unwrap_or(0)
            }))
        });
        Ok(Self {
            run: Run {
                grid: launch.grid,
                block: launch.block,
                first: [0; 3],
                end: 0,
                // A gang's local memory is indexed with 31 bits.
                local_bytes: local_bytes
                    .filter(|&bytes| bytes < 1 << 25)
                    .ok_or(Error::OutOfResources)?,
                gang: 0,
                relax,
                barrier,
                abort,
                time,
            },
            blocks: launch.grid.iter().map(|&size| u64::from(size)).product(),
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
        let shared = space.shared.at_least(SHARED_BYTES.into())?;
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
            gang: None,
        };
        if needs.schedule == Schedule::Threads {
            return self.run_on_threads(blocks, gangs as usize, areas, caller);
        }
        self.run_blocks(blocks, areas, space.guard()?, &caller)
    }
}

impl Grid {
    fn run_blocks(
        &self,
        blocks: Range<u64>,
        areas: [u64; 3],
        guard: &Guard,
        caller: &Caller<'_>,
    ) -> Result<()> {
        let [width, height, _] = self.run.grid.map(u64::from);
        let [shared, local, saved] = areas.map(|address| address as *const u8);
        let mut next = blocks.start;
        while next < blocks.end {
            let (x, row) = (next % width, next / width);
            let end = width.min(x + blocks.end - next);
            let run = Run {
                first: [x, row % height, row / height].map(|index| index as u32),
                end: end as u32,
                gang: caller.gang.map_or(0, |(_, gang)| gang as u32),
                ..self.run
            };
            let args = [
                (&raw const run).cast(),
                self.arguments.as_ptr().cast(),
                shared,
                local,
                saved,
            ];
            // SAFETY: the entry gets the arguments and the memory that `ptx_abi::cpu` promises it.
            let call = || unsafe { guard.call(self.code.entry, &args) };
            caller.serve(call).map_err(Error::Fault)?;
            next += end - x;
        }
        Ok(())
    }

    fn run_on_threads(
        &self,
        blocks: Range<u64>,
        gangs: usize,
        areas: [u64; 3],
        caller: Caller<'_>,
    ) -> Result<()> {
        let turns = &Turns::new(gangs);
        let leave = |gang: usize, result: Result<()>| {
            if let Err(error) = result {
                caller.job.error.get_or_init(|| error);
            }
            turns.wait(gang);
            turns.pass(gang, Progress::Gone);
        };
        let run_gang = |gang: usize| {
            let (guard, caller) = (
                Guard::new()?,
                Caller {
                    gang: Some((turns, gang)),
                    ..caller
                },
            );
            turns.wait(gang);
            for block in blocks
                .clone()
                .take_while(|_| caller.job.error.get().is_none())
            {
                self.run_blocks(block..block + 1, areas, &guard, &caller)?;
                turns.pass(gang, Progress::EndOfBlock);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            for gang in 0..gangs {
                let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
                if builder
                    .spawn_scoped(scope, move || leave(gang, run_gang(gang)))
                    .is_err()
                {
                    leave(gang, Err(Error::OutOfResources));
                }
            }
        });
        Ok(())
    }
}

/// The memory of the block that a thread runs. It depends on the kernel, never on the grid.
#[derive(Default)]
pub struct Workspace {
    shared: Area,
    local: Area,
    saved: Area,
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
