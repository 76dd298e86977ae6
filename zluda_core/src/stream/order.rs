//! The order between the legacy stream and blocking streams, and waiting.
//!
//! Queues know nothing of each other, so a stream waits on an event of the other side whenever that
//! side has had work since it last looked. A program that keeps to one side pays two counters.
//! A counter moves only after the work or the wait is in its queue, so a race at worst waits twice.

use super::{Kind, Stream, capture};
use crate::context::Context;
use crate::error::OrCuda;
use crate::{Error, Result, ensure};
use backend_api::{Event, Queue};
use once_cell::sync::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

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
    marker: OnceCell<Box<dyn Event>>,
}

impl Stream {
    /// Adds work to the queue. The stream is not capturing.
    #[inline]
    pub(crate) fn enqueue(
        &self,
        work: impl FnOnce(&dyn Queue) -> backend_api::Result<()>,
    ) -> Result {
        let streams = &self.context.streams;
        let own_side = match self.kind {
            Kind::NonBlocking => None,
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
        let result = work(&*self.queue);
        self.progress.submitted.fetch_add(1, SeqCst);
        if let Some(counter) = own_side {
            counter.fetch_add(1, SeqCst);
        }
        self.context.outcome(result)
    }

    fn catch_up(&self, other_side: &AtomicU64, wait: impl FnOnce() -> Result) -> Result {
        let work = other_side.load(SeqCst);
        if self.progress.seen.load(SeqCst) != work {
            wait()?;
            self.progress.seen.fetch_max(work, SeqCst);
        }
        Ok(())
    }

    fn follow_blocking_streams(&self) -> Result {
        for stream in self
            .context
            .busy_streams(|stream| stream.kind == Kind::Blocking)
        {
            let work = stream.progress.submitted.load(SeqCst);
            if stream.progress.joined.load(SeqCst) != work {
                self.follow(&stream)?;
                stream.progress.joined.fetch_max(work, SeqCst);
            }
        }
        Ok(())
    }

    /// Later work of this stream waits for the work that another has now.
    pub(crate) fn follow(&self, leader: &Self) -> Result {
        if !leader.may_be_busy() {
            return Ok(());
        }
        let create = || leader.context.device.backend.create_event(false);
        let marker = &**leader.progress.marker.get_or_try_init(create).or_cuda()?;
        leader.context.outcome(leader.queue.record(marker))?;
        let result = self.queue.wait(marker);
        self.progress.submitted.fetch_add(1, SeqCst);
        self.context.outcome(result)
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

    pub(crate) fn note_printing(&self) {
        self.progress
            .printed
            .fetch_max(self.progress.submitted.load(SeqCst), SeqCst);
    }

    pub(super) fn may_be_printing(&self) -> bool {
        self.progress.finished.load(SeqCst) < self.progress.printed.load(SeqCst)
    }

    /// Asks the queue whether all has ended. A fault has ended it too, and sticks to the context.
    fn settle(&self, ask: impl FnOnce(&dyn Queue) -> backend_api::Result<bool>) -> Result<bool> {
        if !self.may_be_busy() {
            return Ok(true);
        }
        let work = self.progress.submitted.load(SeqCst);
        let idle = ask(&*self.queue);
        if matches!(idle, Ok(true) | Err(backend_api::Error::Fault(_))) {
            self.progress.finished.fetch_max(work, SeqCst);
        }
        self.context.outcome(idle)
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        self.settle(|queue| queue.is_idle())
    }

    /// Waits for this stream's own queue.
    pub(crate) fn drain(&self) -> Result {
        self.settle(|queue| queue.synchronize().map(|()| true))
            .map(drop)
    }

    /// Waits, and reports what the work did.
    pub(crate) fn finish(&self) -> Result {
        let result = self.drain();
        self.context.after_wait().and(result)
    }

    /// Waits for all that the stream's next piece of work would come after.
    pub(crate) fn finish_in_order(&self) -> Result {
        self.enqueue(|_| Ok(()))?;
        self.finish()
    }

    /// Runs a test on this stream, and on those that it stands for as the legacy stream.
    fn observe(&self, test: impl Fn(&Self) -> Result) -> Result {
        self.refuse_capture()?;
        capture::refuse_unsafe_call()?;
        let mut result = Ok(());
        if self.kind == Kind::Legacy {
            capture::refuse_implicit(&self.context)?;
            let blocking = self
                .context
                .busy_streams(|stream| stream.kind == Kind::Blocking);
            result = blocking.iter().try_for_each(|stream| test(stream));
        }
        let result = result.and_then(|()| test(self));
        self.context.after_wait().and(result)
    }

    pub fn synchronize(&self) -> Result {
        self.observe(Self::drain)?;
        self.context.trim_pools_if_idle();
        Ok(())
    }

    pub fn query(&self) -> Result {
        self.observe(|stream| ensure(stream.is_idle()?, Error::NOT_READY))
    }
}
