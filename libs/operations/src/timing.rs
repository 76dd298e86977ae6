//! Times work on the device.

use crate::{Queue, Result};
use cuda_types::CUevent;
use library_runtime::{Driver, answer};

struct Event(&'static Driver, CUevent);

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver checks the handle.
        _ = unsafe { self.0.cuEventDestroy_v2(self.1) };
    }
}

impl Queue {
    fn record(&self) -> Result<Event> {
        let driver = self.device.driver;
        // SAFETY: it writes one handle.
        let event = Event(
            driver,
            answer(|event| unsafe { driver.cuEventCreate(event, 0) })?,
        );
        // SAFETY: the driver checks the handles.
        unsafe { driver.cuEventRecord(event.1, self.stream) }?;
        Ok(event)
    }

    /// Waits for what `work` enqueues, and tells how long that took.
    pub fn milliseconds(&self, work: impl FnOnce() -> Result) -> Result<f32> {
        let start = self.record()?;
        work()?;
        let (end, driver) = (self.record()?, self.device.driver);
        // SAFETY: the driver checks the handles, and writes one number.
        unsafe {
            driver.cuEventSynchronize(end.1)?;
            Ok(answer(|time| {
                driver.cuEventElapsedTime(time, start.1, end.1)
            })?)
        }
    }
}
