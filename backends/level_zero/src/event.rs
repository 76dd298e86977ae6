use crate::device::Timer;
use crate::error::OrBackend;
use crate::signal::Signal;
use backend_api::{Event, Result, downcast};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The end of a queue's last command, if there is one, or the queue's error.
pub type Point = Result<Option<Arc<Signal>>>;

/// A point in a queue. It is set when all before it has been given to the device.
pub type Mark = OnceLock<Point>;

pub fn is_reached(point: &Point) -> Result<bool> {
    match point.as_ref().map_err(Clone::clone)? {
        Some(signal) => signal.event().is_signalled().or_backend(),
        None => Ok(true),
    }
}

pub fn reach(point: &Point) -> Result<()> {
    match point.as_ref().map_err(Clone::clone)? {
        Some(signal) => signal.event().wait().or_backend(),
        None => Ok(()),
    }
}

pub struct GpuEvent {
    pub timer: Option<Timer>,
    /// The one that was recorded last.
    pub mark: Mutex<Option<Arc<Mark>>>,
}

impl GpuEvent {
    pub fn new(timer: Option<Timer>) -> Self {
        let mark = Mutex::default();
        Self { timer, mark }
    }

    pub fn last(&self) -> Option<Arc<Mark>> {
        self.mark.lock().clone()
    }

    fn time(&self) -> Option<u64> {
        Some(self.last()?.get()?.as_ref().ok()?.as_ref()?.time())
    }
}

impl Event for GpuEvent {
    fn is_complete(&self) -> Result<bool> {
        self.last()
            .map_or(Ok(true), |mark| mark.get().map_or(Ok(false), is_reached))
    }

    fn synchronize(&self) -> Result<()> {
        self.last().map_or(Ok(()), |mark| reach(mark.wait()))
    }

    fn since(&self, start: &dyn Event) -> Result<Duration> {
        Ok(
            match (self.timer, downcast::<Self>(start)?.time(), self.time()) {
                (Some(timer), Some(start), Some(end)) => timer.between(start, end),
                _ => Duration::ZERO,
            },
        )
    }
}
