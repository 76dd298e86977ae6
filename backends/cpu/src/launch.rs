//! Runs a kernel's blocks.

use crate::guard::{self, Guard};
use crate::kernel::{Code, CpuKernel, SHARED_BYTES};
use crate::mapping::Mapping;
use crate::pool::{Job, Pool, Work, Worker};
use backend_api::{Error, Launch, Result};
use ptx_abi::cpu::{Needs, PADDING, Run};
use ptx_abi::services::Fault;
use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// A batch has about this many threads: enough to stream through memory, and soon over.
const BATCH_THREADS: u64 = 1 << 17;
/// An index that strays this far from shared or local memory faults.
const GUARD_BYTES: u64 = 16 << 20;
/// How long a block waits before it suspects that what it waits for has no thread to run on.
const PATIENCE: Duration = Duration::from_millis(2);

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
                relax,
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
        let guard = match &mut space.guard {
            Some(guard) => guard,
            none => none.insert(Guard::new()?),
        };
        let waiting = Waiting {
            pool: worker.pool,
            job: worker.job,
            due: Cell::new(None),
        };
        WAITING.set((&raw const waiting).cast());
        let [width, height, _] = self.run.grid.map(u64::from);
        let mut next = blocks.start;
        while next < blocks.end {
            let (x, row) = (next % width, next / width);
            let end = width.min(x + blocks.end - next);
            let run = Run {
                first: [x, row % height, row / height].map(|index| index as u32),
                end: end as u32,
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
            unsafe { guard.call(self.code.entry, &args) }.map_err(Error::Fault)?;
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
    guard: Option<Guard>,
}

#[derive(Default)]
struct Area(Option<Mapping>);

impl Area {
    fn at_least(&mut self, bytes: u64) -> Result<*const u8> {
        let padded = bytes + 2 * PADDING as u64;
        let pages = match self
            .0
            .take()
            .filter(|pages| pages.bytes - 2 * GUARD_BYTES >= padded)
        {
            Some(pages) => pages,
            None => Mapping::guarded(padded, GUARD_BYTES)?,
        };
        Ok((self.0.insert(pages).start + GUARD_BYTES + PADDING as u64) as _)
    }
}

/// What a block that waits needs to know.
struct Waiting<'a> {
    pool: &'a Arc<Pool>,
    job: &'a Job,
    /// When to ask for another thread.
    due: Cell<Option<Instant>>,
}

thread_local! {
    static WAITING: Cell<*const Waiting<'static>> = const { Cell::new(std::ptr::null()) };
}

/// Keeps the rest of the device going while this block waits.
fn note_waiting(now: Instant) {
    // SAFETY: only a kernel calls this, and `Grid::run` sets the pointer to outlive the kernel.
    let waiting = unsafe { &*WAITING.get() };
    if waiting.job.error.get().is_some() {
        // What the block waits for may never happen. The job keeps its first error.
        abort(Fault::Trap as u32);
    }
    let overdue = waiting.due.get().is_some_and(|due| due < now);
    if overdue {
        waiting.pool.add_thread();
    }
    if overdue || waiting.due.get().is_none() {
        waiting.due.set(Some(now + PATIENCE));
    }
}

extern "C" fn relax() {
    note_waiting(Instant::now());
    std::thread::yield_now();
}

extern "C" fn abort(fault: u32) -> ! {
    // SAFETY: a kernel called this, and no frame since holds anything to drop.
    unsafe { guard::leave(fault) }
}

/// A kernel that reads the clock again and again is waiting, too.
extern "C" fn time() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (start, now) = (*START, Instant::now());
    note_waiting(now);
    (now - start).as_nanos() as u64
}
