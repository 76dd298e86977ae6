//! The implicit synchronization between the legacy default stream and blocking streams, and host waits.
//!
//! Back-end queues are independent. So a context counts the work of each side (legacy, blocking), and a
//! stream waits for an event of the other side only if that count has moved since it last did. A program
//! that uses one side pays for two counters. A count moves after its work is queued, so a race at worst
//! waits twice.

use super::roster::List;
use super::{Horizon, Kind, Stream, capture};
use crate::context::Context;
use crate::handle::unique_id;
use crate::line::{Line, Marker};
use crate::settings::SETTINGS;
use crate::{Error, Object, Result, ensure};
use backend_api::{Recording, Scheduled, Task, Waiter};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

#[derive(Default)]
pub(super) struct Progress {
    submitted: AtomicU64,
    /// How much of `submitted` is known to have ended.
    finished: AtomicU64,
    /// How much of `submitted` the legacy stream has waited for.
    joined: AtomicU64,
    /// `submitted` after the last kernel that prints.
    printed: AtomicU64,
    /// How much of the other side's work this stream has waited for.
    seen: AtomicU64,
    marker: Marker,
}

/// The work that a stream had at some time. Unlike an event, it costs the device nothing.
#[derive(Clone)]
pub(crate) struct Position {
    /// The context keeps a destroyed stream until its work has ended.
    stream: Weak<Stream>,
    submitted: u64,
}

impl Position {
    /// The stream, unless a wait or a query has found that work complete.
    pub fn unfinished(&self) -> Option<Arc<Stream>> {
        (self.stream.upgrade())
            .filter(|stream| stream.progress.finished.load(SeqCst) < self.submitted)
    }
}

impl Stream {
    pub(crate) fn position(&self) -> Result<Position> {
        Ok(Position {
            stream: Arc::downgrade(&Self::find(self.handle)?),
            submitted: self.progress.submitted.load(SeqCst),
        })
    }

    /// Adds work to the line. The stream is not capturing.
    #[inline]
    pub(crate) fn enqueue(
        &self,
        work: impl FnOnce(&Arc<Line>) -> backend_api::Result<()>,
    ) -> Result {
        let streams = &self.context.streams;
        let own_side = match self.kind {
            Kind::NonBlocking | Kind::Steered => None,
            Kind::Blocking => {
                self.catch_up(&streams.legacy_work, || {
                    self.follow(&*self.context.legacy_stream()?)
                })?;
                Some(&streams.blocking_work)
            }
            Kind::Legacy => {
                capture::refuse_implicit(&self.context)?;
                self.catch_up(&streams.blocking_work, || self.follow_blocking_streams())?;
                Some(&streams.legacy_work)
            }
        };
        let result = work(&self.line);
        self.note_work();
        if let Some(counter) = own_side {
            counter.fetch_add(1, SeqCst);
        }
        self.context.outcome(result)
    }

    pub(crate) fn make_recording(&self, tasks: &[Task]) -> backend_api::Result<Arc<dyn Recording>> {
        self.line.make_recording(tasks)
    }

    fn catch_up(&self, other_side: &AtomicU64, wait: impl FnOnce() -> Result) -> Result {
        let work = other_side.load(SeqCst);
        if self.progress.seen.load(SeqCst) != work {
            wait()?;
            self.progress.seen.fetch_max(work, SeqCst);
        }
        Ok(())
    }

    /// Counts work that is now in the line.
    #[inline]
    fn note_work(&self) {
        self.progress.submitted.fetch_add(1, SeqCst);
        self.enlist(List::Busy);
        if self.kind == Kind::Blocking {
            self.enlist(List::Unjoined);
        }
    }

    fn follow_blocking_streams(&self) -> Result {
        for stream in self.context.streams.roster.list(List::Unjoined) {
            let work = stream.progress.submitted.load(SeqCst);
            self.follow(&stream)?;
            stream.progress.joined.fetch_max(work, SeqCst);
        }
        Ok(())
    }

    /// Later work of this stream waits for the work that another has now.
    pub(crate) fn follow(&self, leader: &Self) -> Result {
        if !leader.may_be_busy() {
            return Ok(());
        }
        let (marker, horizon) = (&leader.progress.marker, leader.horizon());
        leader.context.outcome(leader.line.record(marker))?;
        let result = self.line.wait(marker);
        self.note_work();
        self.context.outcome(result).map(|()| self.learn(&horizon))
    }

    pub(crate) fn horizon(&self) -> Horizon {
        self.horizon.lock().clone()
    }

    /// The stream now waits for a point with this horizon, so those frees are in its past too.
    pub(crate) fn learn(&self, horizon: &Horizon) {
        self.horizon.lock().merge(horizon);
    }

    /// The point of a stream-ordered free, and its number for horizons.
    pub(crate) fn mark_free(&self) -> Result<(Arc<Marker>, u64)> {
        let (marker, number) = (self.mark()?, unique_id());
        self.horizon.lock().note(self.id, number);
        Ok((marker, number))
    }

    /// Does work that only another context can do, at this point of this stream.
    pub(crate) fn delegate(
        &self,
        context: &Arc<Context>,
        work: impl FnOnce(&Self) -> Result,
    ) -> Result {
        context.check()?;
        let side = context.side_stream()?;
        self.enqueue(|_| Ok(()))?;
        side.follow(self)?;
        work(&side)?;
        self.follow(&side)?;
        // So that streams which are ordered after this one see the wait too.
        self.enqueue(|_| Ok(()))
    }

    pub(super) fn may_be_busy(&self) -> bool {
        self.progress.finished.load(SeqCst) < self.progress.submitted.load(SeqCst)
    }

    pub(super) fn is_joined(&self) -> bool {
        self.progress.joined.load(SeqCst) >= self.progress.submitted.load(SeqCst)
    }

    pub(crate) fn note_printing(&self) {
        self.progress
            .printed
            .fetch_max(self.progress.submitted.load(SeqCst), SeqCst);
        self.enlist(List::Printing);
    }

    pub(super) fn may_be_printing(&self) -> bool {
        self.progress.finished.load(SeqCst) < self.progress.printed.load(SeqCst)
    }

    /// Asks the line whether all has ended. A fault that it reports has ended it too.
    fn settle(&self, ask: impl FnOnce(&Arc<Line>) -> backend_api::Result<bool>) -> Result<bool> {
        if !self.may_be_busy() {
            return Ok(true);
        }
        let work = self.progress.submitted.load(SeqCst);
        let idle = ask(&self.line);
        if matches!(idle, Ok(true) | Err(backend_api::Error::Fault(_))) {
            self.progress.finished.fetch_max(work, SeqCst);
        }
        self.context.outcome(idle)
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        self.settle(|line| line.is_idle())
    }

    /// Waits for this stream's own line, unless the waiter gives up.
    pub(super) fn drain_unless(&self, waiter: &dyn Waiter) -> Result {
        self.settle(|line| line.synchronize_unless(waiter))
            .map(drop)
    }

    /// The program's own waits end with any fault of the context.
    fn drain_unless_failed(&self) -> Result {
        self.drain_unless(&Scheduled(self.scheduling(), || {
            self.context.lines.has_failed()
        }))
    }

    /// Waits, and reports what the work did.
    pub(crate) fn finish(&self) -> Result {
        let result = self.drain_unless_failed();
        self.context.after_wait().and(result)
    }

    #[inline]
    pub(crate) fn finish_if_launches_block(&self) -> Result {
        match SETTINGS.launch_blocking {
            true => self.finish(),
            false => Ok(()),
        }
    }

    /// Waits for all that the stream's next piece of work would come after.
    pub(crate) fn finish_in_order(&self) -> Result {
        self.enqueue(|_| Ok(()))?;
        self.finish()
    }

    /// Queries or waits for this stream. The legacy stream also covers the blocking streams.
    fn observe(&self, test: impl Fn(&Self) -> Result) -> Result {
        self.refuse_capture()?;
        capture::refuse_unsafe_call()?;
        let mut result = Ok(());
        if self.kind == Kind::Legacy {
            capture::refuse_implicit(&self.context)?;
            let mut unjoined = self.context.streams.roster.list(List::Unjoined);
            result = unjoined.try_for_each(|stream| test(&stream));
        }
        let result = result.and_then(|()| test(self));
        self.context.after_wait().and(result)
    }

    pub fn synchronize(&self) -> Result {
        self.observe(Self::drain_unless_failed)?;
        self.context.trim_pools_if_idle();
        Ok(())
    }

    pub fn query(&self) -> Result {
        self.observe(|stream| {
            let is_over = stream.is_idle()? || self.context.lines.has_failed();
            ensure(is_over, Error::NOT_READY)
        })
    }
}
