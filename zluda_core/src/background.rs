//! Threads for what must happen later, but not on a thread that a stream waits for.

use crate::Result;
use crate::error::OrCuda;
use crate::stream::Stream;
use backend_api::Event;
use once_cell::sync::OnceCell;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

type Job = Box<dyn FnOnce() + Send>;

/// Its thread starts with its first job.
pub(crate) struct Worker {
    name: &'static str,
    jobs: OnceCell<Sender<Job>>,
}

impl Worker {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            jobs: OnceCell::new(),
        }
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) -> Result {
        let jobs = self.jobs.get_or_try_init(|| {
            let (sender, receiver) = channel::<Job>();
            let serve = move || receiver.into_iter().for_each(|job| job());
            std::thread::Builder::new()
                .name(self.name.into())
                .spawn(serve)
                .map(|_| sender)
        });
        jobs.or_cuda()?
            .send(Box::new(job))
            .map_err(|_| crate::Error::UNKNOWN)
    }
}

/// Drops something that queued work uses, once an event is complete.
pub(crate) fn keep_until(event: Arc<dyn Event>, kept: impl Send + 'static) -> Result {
    static RELEASER: Worker = Worker::new("zluda-release");
    if event.is_complete() != Ok(false) {
        return Ok(());
    }
    RELEASER.run(move || {
        // A fault has ended the work too.
        let _ = event.synchronize();
        if crate::driver::get().is_err() {
            std::mem::forget((event, kept));
        }
    })
}

impl Stream {
    /// A new event that stands for the work so far.
    pub(crate) fn mark(&self) -> Result<Arc<dyn Event>> {
        let event = self.context.device.backend.create_event(false).or_cuda()?;
        self.enqueue(|queue| queue.record(&*event))
            .map(|()| event.into())
    }

    pub(crate) fn keep_until_done(&self, kept: impl Send + 'static) -> Result {
        keep_until(self.mark()?, kept)
    }
}
