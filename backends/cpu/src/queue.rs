//! An in-order queue on the shared worker pool. It has no thread of its own: whichever thread ends one of
//! its steps starts the next.

use crate::copy::{Bytes, Copy};
use crate::event::{CpuEvent, Mark};
use crate::host_work::Parts;
use crate::kernel::CpuKernel;
use crate::launch::Grid;
use crate::pool::{Pool, Work};
use crate::spin;
use backend_api::{
    Alarm, Event, Fill, HostWork, Kernel, Launch, Pageable, Queue, Result, Transfer, Waiter,
    downcast,
};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A copy or fill of up to this many bytes is quicker done than handed to a worker.
const SMALL_BYTES: u64 = 64 << 10;
/// A caller that is this many steps ahead waits for the queue, so that its memory stays bounded.
const MOST_STEPS_AHEAD: usize = 4096;
/// But not for ever: the running kernel may be polling for what the caller does next.
const PATIENCE: Duration = Duration::from_millis(500);

enum Step {
    Work(Box<dyn Work>),
    Small(Box<dyn FnOnce() + Send>),
    Record(Arc<Mark>),
    Wait(Arc<Mark>),
}

pub struct Line {
    pool: Arc<Pool>,
    priority: u32,
    /// The steps after the one that is under way, or `None` if none is.
    backlog: Mutex<Option<VecDeque<Step>>>,
    /// Once it is raised, only events are left to do.
    alarm: Arc<Alarm>,
}

/// With no step left, the queue is idle.
fn take_next(backlog: &mut Option<VecDeque<Step>>) -> Option<Step> {
    let step = backlog.as_mut()?.pop_front();
    backlog.take_if(|_| step.is_none());
    step
}

impl Line {
    /// Gives the number of steps that now wait.
    fn push(self: &Arc<Self>, step: Step) -> usize {
        let mut backlog = self.backlog.lock();
        match &mut *backlog {
            Some(steps) => {
                steps.push_back(step);
                steps.len()
            }
            idle => {
                *idle = Some(VecDeque::new());
                drop(backlog);
                self.clone().drive(Some(step));
                0
            }
        }
    }

    fn pop(&self) -> Option<Step> {
        take_next(&mut self.backlog.lock())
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
            Step::Work(_) | Step::Small(_) if self.alarm.is_raised() => {}
            Step::Work(work) => {
                let (line, alarm) = (self.clone(), self.alarm.clone());
                (self.pool).submit(work, self.priority, alarm, Box::new(|| line.drive(None)));
                return None;
            }
            Step::Small(work) => work(),
            Step::Record(mark) => {
                // Whoever sees the mark reached must also see the queue idle, if it was the last step.
                // The reverse holds too.
                let mut backlog = self.backlog.lock();
                let next = take_next(&mut backlog);
                freed.extend(mark.reach());
                return next;
            }
            Step::Wait(mark) if mark.holds_up(self) => return None,
            Step::Wait(_) => {}
        }
        self.pop()
    }
}

pub struct CpuQueue(Arc<Line>);

impl CpuQueue {
    pub fn new(pool: Arc<Pool>, priority: u32, alarm: Arc<Alarm>) -> Self {
        Self(Arc::new(Line {
            pool,
            priority,
            backlog: Mutex::default(),
            alarm,
        }))
    }

    fn push(&self, step: Step) -> Result<()> {
        spin::CALLER.note_current();
        if self.0.push(step) % MOST_STEPS_AHEAD == MOST_STEPS_AHEAD - 1 {
            let (mark, start) = (Arc::new(Mark::default()), Instant::now());
            self.0.push(Step::Record(mark.clone()));
            mark.wait(&|| start.elapsed() > PATIENCE);
        }
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.0.backlog.lock().is_some()
    }

    fn share_out(&self, work: Box<dyn Work>) -> Result<()> {
        self.0.pool.prepare()?;
        self.push(Step::Work(work))
    }

    fn move_bytes(&self, work: impl Bytes) -> Result<()> {
        match work.bytes() {
            bytes @ ..=SMALL_BYTES => {
                self.push(Step::Small(Box::new(move || work.run_part(0..bytes))))
            }
            _ => self.share_out(Box::new(work)),
        }
    }
}

impl Queue for CpuQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        self.share_out(Box::new(Grid::new(downcast::<CpuKernel>(kernel)?, launch)?))
    }

    fn host_work(&self, work: HostWork) -> Result<()> {
        self.share_out(Box::new(Parts::new(work)))
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        let copy = Copy::new(*transfer);
        match transfer.pageable() {
            Pageable::Unused => self.move_bytes(copy),
            Pageable::SmallSource if self.is_busy() => self.move_bytes(copy.staged()),
            _ => self.move_bytes(copy).and_then(|()| self.synchronize()),
        }
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.move_bytes(*fill)
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let mark = Arc::new(Mark::default());
        let event = downcast::<CpuEvent>(event)?;
        // A queue that waited for the mark before it is in this one could close a circle of waits.
        self.push(Step::Record(mark.clone()))?;
        *event.0.lock() = Some(mark);
        Ok(())
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let pending = downcast::<CpuEvent>(event)?
            .mark()
            .filter(|mark| !mark.is_reached());
        pending.map_or(Ok(()), |mark| self.push(Step::Wait(mark)))
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(!self.is_busy() && self.0.alarm.check().map(|()| true)?)
    }

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        if self.is_busy() {
            let mark = Arc::new(Mark::default());
            self.0.push(Step::Record(mark.clone()));
            if !mark.wait(waiter) {
                return Ok(false);
            }
        }
        self.0.alarm.check().map(|()| true)
    }
}
