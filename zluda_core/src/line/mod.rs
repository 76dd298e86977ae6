//! The host-side buffer between a stream and its back end's queue.
//!
//! Work in a device's queue can't be cancelled, and stalls other queues if it waits there. So a `Line`
//! submits work at once when that is safe, and otherwise keeps it in a backlog on the host: after a host
//! function, after a kernel that may trap, or after a wait for an event that is itself in a backlog.
//! After a fault it drops the backlog's work, but still records events and calls host functions.

mod backlog;
pub(crate) mod crew;
mod in_place;
mod marker;
mod polling;
mod sharing;
mod stopwatch;
#[cfg(test)]
mod tests;

pub(crate) use marker::Marker;
pub(crate) use polling::PollingQueues;
pub(crate) use sharing::SharedQueues;
pub(crate) use stopwatch::{Stopwatch, Watch, timed};

use backend_api::{
    Alarm, Device, Error, Event, Fill, Kernel, Launch, OwnedLaunch, Pageable, Queue, Recording,
    Result, Task, Transfer, Waiter,
};
use backlog::Step;
use marker::Point;
use parking_lot::{Condvar, Mutex};
use ptx_abi::KernelInfo;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// What the lines of one context share.
pub(crate) struct Family {
    pub device: Arc<dyn Device>,
    pub alarm: Arc<Alarm>,
    pub polling: Arc<PollingQueues>,
    pub queues: Arc<SharedQueues>,
}

pub(crate) struct Line {
    family: Arc<Family>,
    queue: Arc<dyn Queue>,
    /// The fast path: there is no backlog, and no kernel that may fail is still running.
    is_clear: AtomicBool,
    state: Mutex<State>,
    /// Wakes callers that wait for a full backlog to shrink.
    progress: Condvar,
    in_place: in_place::InPlace,
}

#[derive(Default)]
struct State {
    /// While there is one, a thread is working through it, or the point that its first step waits for
    /// will start one.
    backlog: Option<VecDeque<Step>>,
    doubts: SmallVec<[Doubt; 1]>,
    /// Whether the backlog will shrink by itself. If not, blocking the program for room could deadlock.
    is_moving: bool,
}

/// A kernel that may trap and is not known to have ended. Later work must not reach the device yet.
#[derive(Clone)]
struct Doubt {
    end: Arc<dyn Event>,
    risk: Risk,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Risk {
    None,
    Fails,
    /// It may fail, and also spins on memory that the program may have yet to write.
    Polls,
}

impl Family {
    /// Also notices a fault that only the device knows of.
    pub fn has_failed(&self) -> bool {
        self.note(self.device.check()).is_err() || self.alarm.is_raised()
    }

    /// A fault stops all lines, whichever call reports it.
    #[inline]
    fn note<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error @ (Error::Fault(_) | Error::Exiting)) = &result {
            self.alarm.raise(error.clone());
        }
        result
    }
}

impl Line {
    pub fn new(family: Arc<Family>, priority: u32) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            queue: family.queue(priority)?,
            family,
            is_clear: true.into(),
            state: Mutex::default(),
            progress: Condvar::new(),
            in_place: Default::default(),
        }))
    }

    /// Whether work may go straight to the queue.
    #[inline]
    fn is_open(&self) -> bool {
        self.is_clear.load(SeqCst) || self.try_to_clear()
    }

    #[cold]
    fn try_to_clear(&self) -> bool {
        let mut state = self.state.lock();
        if state.backlog.is_some() {
            return false;
        }
        (state.doubts).retain(|doubt| self.family.note(doubt.end.is_complete()) == Ok(false));
        self.is_clear.store(state.doubts.is_empty(), SeqCst);
        state.doubts.is_empty()
    }

    /// The program hears of a fault at its next wait, so dropping work is no error.
    #[inline]
    fn submit(&self, work: impl FnOnce(&dyn Queue) -> Result<()>) -> Result<()> {
        match self.family.alarm.is_raised() {
            true => Ok(()),
            false => self.family.note(work(&*self.queue)),
        }
    }

    /// Submits the work now, or puts it in the backlog.
    pub fn add(
        self: &Arc<Self>,
        work: impl FnOnce(&dyn Queue) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if self.is_open() {
            return self.submit(work);
        }
        self.hold(Step::Quick(Box::new(|line| line.submit(work))));
        Ok(())
    }

    /// What later work has to fear of a kernel that is about to be launched, and whether it needs a queue of its own.
    #[inline(always)]
    fn assess(&self, info: &KernelInfo) -> (Risk, bool) {
        let runs_apart = info.may_poll && self.family.polling.are_needed();
        // A polling kernel gives up after any fault. If it runs apart, that path sees to it.
        let may_end_early = info.may_fail || info.may_poll && !runs_apart;
        let risk = match info {
            _ if !may_end_early || self.family.device.info().abilities.stops_at_fault => Risk::None,
            KernelInfo { may_poll: true, .. } => Risk::Polls,
            _ => Risk::Fails,
        };
        if info.may_fail {
            self.family.polling.suspects.add(self);
        }
        (risk, runs_apart)
    }

    #[inline]
    pub fn launch(
        self: &Arc<Self>,
        kernel: &Arc<dyn Kernel>,
        info: &KernelInfo,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let (risk, runs_apart) = self.assess(info);
        let mut tries_in_place = runs_apart;
        if self.is_open() {
            if !runs_apart {
                return self.launch_here(&**kernel, launch, risk);
            } else if self.try_launch_in_place(&**kernel, launch, risk)?
                || self.try_launch_apart(&**kernel, launch)?
            {
                return Ok(());
            }
            tries_in_place = false;
        }
        self.hold_launch(
            OwnedLaunch::new(kernel.clone(), launch),
            risk,
            runs_apart,
            tries_in_place,
        )
    }

    #[inline]
    fn launch_here(&self, kernel: &dyn Kernel, launch: &Launch<'_>, risk: Risk) -> Result<()> {
        self.submit(|queue| {
            queue.launch(kernel, launch)?;
            self.doubt_if(risk, queue)
        })
    }

    #[inline(always)]
    fn doubt_if(&self, risk: Risk, queue: &dyn Queue) -> Result<()> {
        match risk {
            Risk::None => Ok(()),
            _ => self.doubt(queue, risk).map(drop),
        }
    }

    /// Keeps later work back until the work so far of this queue has ended.
    fn doubt(&self, queue: &dyn Queue, risk: Risk) -> Result<Arc<dyn Event>> {
        let end: Arc<dyn Event> = self.family.device.create_event(false)?.into();
        queue.record(&*end)?;
        let mut state = self.state.lock();
        state.doubts.push(Doubt {
            end: end.clone(),
            risk,
        });
        self.is_clear.store(false, SeqCst);
        Ok(end)
    }

    #[cold]
    fn hold_launch(
        self: &Arc<Self>,
        owned: OwnedLaunch,
        risk: Risk,
        runs_apart: bool,
        tries_in_place: bool,
    ) -> Result<()> {
        owned.kernel.prepare(&owned.get())?;
        self.wait_for_room();
        let work = Box::new(move |line: &Self| {
            let (kernel, launch) = (&*owned.kernel, owned.get());
            match runs_apart {
                true if tries_in_place && line.try_launch_in_place(kernel, &launch, risk)? => {
                    Ok(())
                }
                true => line.launch_apart(kernel, &launch),
                false => line.launch_here(kernel, &launch, risk),
            }
        });
        self.hold(if runs_apart { Step::Slow } else { Step::Quick }(work));
        Ok(())
    }

    /// With a pageable side, it returns only when it is done with that memory.
    pub fn transfer(self: &Arc<Self>, transfer: &Transfer) -> Result<()> {
        self.transfer_timed(transfer, None)
    }

    pub fn transfer_timed(self: &Arc<Self>, transfer: &Transfer, watch: Watch) -> Result<()> {
        let (later, source) = match transfer.pageable() {
            _ if self.is_open() => return self.transfer_here(transfer, watch),
            Pageable::Unused => (*transfer, Vec::new()),
            Pageable::SmallSource => transfer.staged(),
            Pageable::NeedsWait => {
                self.synchronize_unless(&|| self.family.has_failed())?;
                return self.transfer_here(transfer, watch);
            }
        };
        self.add(timed(watch, move |queue| {
            queue.transfer(&later).map(|()| drop(source))
        }))
    }

    fn transfer_here(&self, transfer: &Transfer, watch: Watch) -> Result<()> {
        self.submit(timed(watch, |queue| queue.transfer(transfer)))
    }

    /// Reads and writes pageable memory only when the line gets there.
    pub fn transfer_in_order(self: &Arc<Self>, transfer: Transfer, watch: Watch) -> Result<()> {
        if transfer.pageable() == Pageable::Unused {
            return self.transfer_timed(&transfer, watch);
        }
        self.hold(Step::Slow(Box::new(move |line| {
            line.submit(|queue| queue.synchronize())?;
            line.transfer_here(&transfer, watch)
        })));
        Ok(())
    }

    pub fn fill(self: &Arc<Self>, fill: Fill) -> Result<()> {
        self.add(move |queue| queue.fill(&fill))
    }

    /// What the back end queues for this goes ahead of the backlog, and so of any replay.
    pub fn make_recording(&self, tasks: &[Task]) -> Result<Arc<dyn Recording>> {
        self.family.note(self.queue.make_recording(tasks))
    }

    /// Runs a function on some other thread, in order, and after a fault too. It may block for long.
    pub fn call(self: &Arc<Self>, function: impl FnOnce() + Send + 'static) -> Result<()> {
        self.hold(Step::Slow(Box::new(|line| {
            let earlier = line.family.note(line.queue.synchronize());
            function();
            earlier
        })));
        Ok(())
    }

    /// The marker, which is of this device, now stands for all earlier work of the line.
    pub fn record(self: &Arc<Self>, marker: &Marker) -> Result<()> {
        marker.move_on(&*self.family.device, |point| self.add_point(point))
    }

    fn add_point(self: &Arc<Self>, point: &Arc<Point>) -> Result<()> {
        if self.is_open() {
            return self.family.note(self.record_here(point));
        }
        point.hold();
        self.hold(Step::Record(point.clone()));
        Ok(())
    }

    /// Later work waits for what the marker, of any device, stands for now.
    pub fn wait(self: &Arc<Self>, marker: &Marker) -> Result<()> {
        match marker.point() {
            None => {}
            Some(point)
                if !point.is_held()
                    && !point.is_out_of_reach(&*self.family.device)
                    && self.is_open() =>
            {
                self.submit(|queue| queue.wait(&*point.event))?
            }
            Some(point) => self.hold(Step::Wait(point)),
        }
        Ok(())
    }

    /// Whether all work has ended.
    pub fn is_idle(&self) -> Result<bool> {
        Ok(self.is_open()
            && self
                .family
                .note(self.in_place.observe(|| self.queue.is_idle()))?)
    }

    /// Waits for the work added so far, and says whether it has ended.
    pub fn synchronize_unless(self: &Arc<Self>, waiter: &dyn Waiter) -> Result<bool> {
        if self.is_clear.load(SeqCst) || self.state.lock().backlog.is_none() {
            return self.synchronize_device_unless(waiter);
        }
        let end = Point::new(&*self.family.device, false)?;
        self.add_point(&end)?;
        self.family.note(end.synchronize_unless(waiter))
    }

    /// Waits only for the work that has reached the device, and not for the backlog.
    pub fn synchronize_device_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        if !self.is_clear.load(SeqCst) {
            let doubts = self.state.lock().doubts.clone();
            for Doubt { end, .. } in doubts {
                if !self.family.note(end.synchronize_unless(waiter))? {
                    return Ok(false);
                }
            }
        }
        self.family.note(
            self.in_place
                .observe(|| self.queue.synchronize_unless(waiter)),
        )
    }
}
