//! A context's streams, taken together.

use super::{Kind, Stream, capture};
use crate::context::Context;
use crate::event::Event;
use crate::{Handle, Object, Result, pool};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[derive(Default)]
pub(crate) struct Streams {
    all: Mutex<Vec<Arc<Stream>>>,
    legacy: OnceCell<Handle>,
    /// Runs this context's nodes of a graph that is launched elsewhere.
    side: OnceCell<Handle>,
    /// Holds what `cuCtxWaitEvent` waited for, which binds streams made later too.
    barrier: OnceCell<Handle>,
    pub(super) legacy_work: AtomicU64,
    pub(super) blocking_work: AtomicU64,
}

impl Context {
    fn built_in_stream(
        self: &Arc<Self>,
        cell: &OnceCell<Handle>,
        kind: Kind,
    ) -> Result<Arc<Stream>> {
        Stream::find(
            *cell.get_or_try_init(|| Stream::new(self, kind, 0).map(|stream| stream.handle))?,
        )
    }

    pub(crate) fn legacy_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        self.built_in_stream(&self.streams.legacy, Kind::Legacy)
    }

    pub(crate) fn side_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        self.built_in_stream(&self.streams.side, Kind::NonBlocking)
    }

    pub(super) fn add_stream(&self, stream: &Arc<Stream>) -> Result {
        self.streams.all.lock().push(stream.clone());
        match self.streams.barrier.get() {
            Some(&barrier) => stream.follow(&*Stream::find(barrier)?),
            None => Ok(()),
        }
    }

    fn streams_where(&self, wanted: impl Fn(&Stream) -> bool) -> SmallVec<[Arc<Stream>; 8]> {
        self.streams
            .all
            .lock()
            .iter()
            .filter(|stream| wanted(stream))
            .cloned()
            .collect()
    }

    pub(super) fn busy_streams(
        &self,
        wanted: impl Fn(&Stream) -> bool,
    ) -> SmallVec<[Arc<Stream>; 8]> {
        self.streams_where(|stream| stream.may_be_busy() && wanted(stream))
    }

    fn any_is_running(&self, wanted: impl Fn(&Stream) -> bool) -> bool {
        self.busy_streams(wanted)
            .iter()
            .any(|stream| stream.is_idle() == Ok(false))
    }

    pub(crate) fn is_idle(&self) -> bool {
        !self.any_is_running(|_| true)
    }

    pub(crate) fn may_be_printing(&self) -> bool {
        self.any_is_running(Stream::may_be_printing)
    }

    /// By what earlier waits have shown.
    pub(crate) fn others_may_be_printing(&self, own: u64) -> bool {
        self.streams
            .all
            .lock()
            .iter()
            .any(|stream| stream.id != own && stream.may_be_printing())
    }

    /// Lets go of destroyed streams whose work has ended.
    pub(super) fn reap_streams(&self) {
        for retired in self.streams_where(|stream| stream.retired.load(SeqCst)) {
            if retired.is_idle() != Ok(false) {
                self.streams
                    .all
                    .lock()
                    .retain(|stream| stream.id != retired.id);
            }
        }
    }

    pub(crate) fn end_streams(&self) {
        let streams = std::mem::take(&mut *self.streams.all.lock());
        for stream in streams {
            // The context's end reports no faults, and the program may have destroyed the stream.
            let _ = (stream.drain(), stream.retire());
        }
    }

    fn try_drain(&self) -> Result {
        let streams = self.busy_streams(|_| true);
        let result = streams
            .iter()
            .map(|stream| stream.drain())
            .fold(Ok(()), Result::and);
        self.after_wait().and(result)
    }

    /// Waits for all work, before something that it may use is freed. A fault shows in the next call.
    pub(crate) fn drain(&self) {
        let _ = self.try_drain();
    }

    /// What follows every wait: kernels' output appears, and so does a fault.
    pub(crate) fn after_wait(&self) -> Result {
        let status = self.notice_fault();
        if status.is_err() && self.may_be_printing() {
            // The message of a failed assertion is only whole when its kernel has ended.
            self.busy_streams(Stream::may_be_printing)
                .iter()
                .for_each(|stream| _ = stream.drain());
        }
        status.and(self.flush_output())
    }

    /// Freeing memory may wait for the whole device, so a wait for one stream must not cause it.
    pub(crate) fn trim_pools_if_idle(&self) {
        if pool::may_hold_excess() && self.is_idle() {
            pool::release_excess(self.device);
        }
    }

    pub fn synchronize(&self) -> Result {
        self.check()?;
        capture::refuse_in_context(self)?;
        self.try_drain()?;
        self.reap_streams();
        self.trim_pools_if_idle();
        Ok(())
    }

    /// The event stands for all the work of the context.
    pub fn record_event(self: &Arc<Self>, event: &Arc<Event>) -> Result {
        capture::refuse_in_context(self)?;
        let leaders = self.busy_streams(|_| true);
        let collector = Stream::new(self, Kind::NonBlocking, 0)?;
        let result = leaders
            .iter()
            .try_for_each(|leader| collector.follow(leader));
        result
            .and_then(|()| event.record(&collector, false))
            .and(collector.retire())
    }

    /// All later work of the context waits for the event.
    pub fn wait_event(self: &Arc<Self>, event: &Arc<Event>) -> Result {
        capture::refuse_in_context(self)?;
        event.refuse_captured(crate::Error::STREAM_CAPTURE_UNSUPPORTED)?;
        let barrier = self.built_in_stream(&self.streams.barrier, Kind::NonBlocking)?;
        event.hold_back(&barrier, false)?;
        let others = self.streams_where(|stream| stream.id != barrier.id);
        others.iter().try_for_each(|stream| stream.follow(&barrier))
    }
}
