//! A queue has no thread. Whichever thread ends one of its steps starts the next.

use crate::copy::{Bytes, Copy};
use crate::event::{CpuEvent, Mark};
use crate::kernel::CpuKernel;
use crate::launch::Grid;
use crate::native::NativeGrid;
use crate::pool::{Pool, Work, spawn};
use crate::spin;
use backend_api::{
    Error, Event, Fill, HostFunction, Kernel, Launch, Place, Queue, Result, Transfer, WaitValue,
    downcast,
};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Acquire};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A copy or fill of up to this many bytes is quicker done than handed to a worker.
const SMALL_BYTES: u64 = 64 << 10;
/// A pageable source of up to this size is set aside, so that the caller need not wait for the queue.
const STAGED_BYTES: u64 = 4 << 20;
/// As a program's own threads have.
const HOST_STACK_BYTES: usize = 8 << 20;

enum Step {
    Work(Box<dyn Work>),
    Small(Box<dyn FnOnce() + Send>),
    Record(Arc<Mark>),
    Wait(Arc<Mark>),
    /// It may block, so it gets a thread.
    Call(HostFunction),
}

pub struct Line {
    pool: Arc<Pool>,
    priority: u32,
    /// The steps after the one that is under way, or `None` if none is.
    backlog: Mutex<Option<VecDeque<Step>>>,
    /// After it, only events and host functions are left to do.
    error: OnceLock<Error>,
}

impl Line {
    fn push(self: &Arc<Self>, step: Step) {
        let mut backlog = self.backlog.lock();
        match &mut *backlog {
            Some(steps) => steps.push_back(step),
            idle => {
                *idle = Some(VecDeque::new());
                drop(backlog);
                self.clone().drive(Some(step));
            }
        }
    }

    fn pop(&self) -> Option<Step> {
        let mut backlog = self.backlog.lock();
        let step = backlog.as_mut()?.pop_front();
        backlog.take_if(|_| step.is_none());
        step
    }

    /// Starts steps, of this queue and of those that it lets go on, until each has to wait.
    fn drive(self: Arc<Self>, first: Option<Step>) {
        let (mut line, mut step, mut freed) = (self, first, Vec::new());
        loop {
            step = step.or_else(|| line.pop());
            while let Some(current) = step {
                step = line.start(current, &mut freed);
            }
            let Some(next) = freed.pop() else { return };
            line = next;
        }
    }

    /// Gives the next step, if this one has ended already.
    fn start(self: &Arc<Self>, step: Step, freed: &mut Vec<Arc<Line>>) -> Option<Step> {
        match step {
            Step::Work(_) | Step::Small(_) if self.error.get().is_some() => {}
            Step::Work(work) => {
                let line = self.clone();
                self.pool
                    .submit(work, self.priority, Box::new(|result| line.finish(result)));
                return None;
            }
            Step::Small(work) => work(),
            Step::Record(mark) => {
                // Whoever sees the mark reached must also see the queue idle, if it was the last step.
                let next = self.pop();
                freed.extend(mark.reach());
                return next;
            }
            Step::Wait(mark) if mark.holds_up(self) => return None,
            Step::Wait(_) => {}
            Step::Call(function) => {
                let line = self.clone();
                let call = || {
                    function();
                    line.finish(Ok(()));
                };
                let error = spawn("zluda-callback", HOST_STACK_BYTES, call).err()?;
                self.error.get_or_init(|| error);
            }
        }
        self.pop()
    }

    fn finish(self: Arc<Self>, result: Result<()>) {
        if let Err(error) = result {
            self.error.get_or_init(|| error);
        }
        self.drive(None);
    }
}

pub struct CpuQueue(Arc<Line>);

impl CpuQueue {
    pub fn new(pool: Arc<Pool>, priority: u32) -> Self {
        Self(Arc::new(Line {
            pool,
            priority,
            backlog: Mutex::default(),
            error: OnceLock::new(),
        }))
    }

    fn push(&self, step: Step) -> Result<()> {
        spin::CALLER.note_current();
        self.0.push(step);
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.0.backlog.lock().is_some()
    }

    fn status(&self) -> Result<()> {
        self.0.error.get().cloned().map_or(Ok(()), Err)
    }

    fn move_bytes(&self, work: impl Bytes) -> Result<()> {
        self.push(match work.bytes() {
            bytes @ ..=SMALL_BYTES => Step::Small(Box::new(move || work.run_part(0..bytes))),
            _ => Step::Work(Box::new(work)),
        })
    }
}

impl Queue for CpuQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        self.push(Step::Work(match downcast::<CpuKernel>(kernel) {
            Ok(kernel) => Box::new(Grid::new(kernel, launch)?),
            Err(_) => Box::new(NativeGrid::new(*downcast(kernel)?, launch)),
        }))
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        let copy = Copy::new(*transfer);
        match [transfer.from.place, transfer.to.place].map(|place| place == Place::Pageable) {
            [false, false] => self.move_bytes(copy),
            [true, false] if copy.bytes() <= STAGED_BYTES && self.is_busy() => {
                self.move_bytes(copy.staged())
            }
            _ => self.move_bytes(copy).and_then(|()| self.synchronize()),
        }
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.move_bytes(*fill)
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let mark = Arc::new(Mark::default());
        *downcast::<CpuEvent>(event)?.0.lock() = Some(mark.clone());
        self.push(Step::Record(mark))
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let pending = downcast::<CpuEvent>(event)?
            .mark()
            .filter(|mark| !mark.is_reached());
        pending.map_or(Ok(()), |mark| self.push(Step::Wait(mark)))
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.push(Step::Call(function))
    }

    fn wait_value(&self, wait: &WaitValue) -> Result<()> {
        let wait = *wait;
        self.call(Box::new(move || poll(&wait)))
    }

    fn is_idle(&self) -> Result<bool> {
        let idle = !self.is_busy();
        self.status().map(|()| idle)
    }

    fn synchronize(&self) -> Result<()> {
        if self.is_busy() {
            let mark = Arc::new(Mark::default());
            self.0.push(Step::Record(mark.clone()));
            mark.wait();
        }
        self.status()
    }
}

fn poll(wait: &WaitValue) {
    // SAFETY: the driver checked that the word is aligned and in memory that outlives the work.
    let read = || unsafe {
        match wait.bytes {
            4 => AtomicU32::from_ptr(wait.address as _).load(Acquire).into(),
            _ => AtomicU64::from_ptr(wait.address as _).load(Acquire),
        }
    };
    let mut pause = Duration::from_micros(10);
    while !wait.is_met_by(read()) {
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(1));
    }
}
