//! Runs operations: takes an [`Operation`] and a stream, and queues the back end's work for it, or adds a
//! node if the stream is capturing.
//!
//! A call in a stream and a node of a graph go through the same code. This is the top of the crate, so
//! no other module imports it.

mod children;
mod compared;
mod environment;
mod executable;
mod graph;
mod kernel;
mod memory;
mod records;
mod replay;
mod script;
mod slices;
mod snapshot;
mod staged;
mod watches;

pub use executable::Executable;
pub use memory::free_in_order;
pub use replay::Replayer;

use crate::event::Event;
use crate::line::timed;
use crate::operation::{HostCall, LibraryWork, Operation};
use crate::stream::Stream;
use crate::{Error, Result, ensure};
use std::sync::Arc;

impl Operation {
    /// Graphs within it are left to the caller.
    fn run(&self, stream: &Stream) -> Result {
        match self {
            Self::Empty | Self::Child(_) | Self::Conditional(_) => Ok(()),
            Self::Kernel(launch) => launch.run(stream, None),
            Self::Library(work) => work.run(stream),
            Self::Copy(copy) => copy.run_as_node(stream),
            Self::Fill(fill) => fill.run(stream),
            Self::Values(batch) => batch.run(stream),
            Self::Host(HostCall { call, .. }) => {
                let call = call.clone();
                stream.call(move |status| status.map_or((), |()| call()))
            }
            Self::Record(event) => event.record_now(stream),
            Self::Wait(event) => event.hold_back_now(stream),
            Self::Allocate(node) => node.allocation.begin(stream),
            Self::Free(allocation) => allocation.end_in(stream),
        }
    }

    /// Runs it in a stream, or adds it to the stream's capture.
    pub fn submit(self, stream: &Stream) -> Result {
        if stream.is_capturing() {
            stream.capture(self)
        } else {
            self.run(stream)
        }
    }
}

impl LibraryWork {
    fn run(&self, stream: &Stream) -> Result {
        let (work, watch) = (self.work.clone(), self.watch(stream)?);
        stream.enqueue(|line| line.add(timed(watch, |queue| queue.host_work(work))))?;
        log::trace!(target: "launch", "the work of a library on {}", self.context.device.info().name);
        stream.finish_if_launches_block()
    }
}

impl Event {
    /// `CU_EVENT_RECORD_EXTERNAL`: the record becomes a node of the stream's capture.
    pub fn capture_record(self: Arc<Self>, stream: &Stream) -> Result {
        ensure(self.context.id == stream.context.id, Error::INVALID_HANDLE)?;
        ensure(stream.is_capturing(), Error::ILLEGAL_STATE)?;
        stream.capture(Operation::Record(self))
    }

    /// `CU_EVENT_WAIT_EXTERNAL`: the wait becomes a node of the stream's capture.
    pub fn capture_wait(self: Arc<Self>, stream: &Stream) -> Result {
        ensure(stream.is_capturing(), Error::ILLEGAL_STATE)?;
        stream.capture(Operation::Wait(self))
    }
}
