//! Streams. Any number of them share a few of Vulkan's queues.

mod batch;
mod launch;
mod line;
mod movers;
mod transfer;

pub use batch::Pace;
pub use movers::Movers;

use crate::device::Shared;
use crate::event::VulkanEvent;
use crate::kernel::VulkanKernel;
use crate::memory::Allocation;
use crate::timeline::Point;
use backend_api::{
    Event, Fill, HostFunction, Kernel, Launch, Queue, Result, Transfer, WaitValue, downcast,
};
use batch::Batch;
use line::Line;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

const VALUE_POLLING: Duration = Duration::from_micros(50);

pub struct VulkanQueue {
    shared: &'static Shared,
    line: Arc<Line>,
    /// Device memory for a launch's arguments and spilled shared memory. Launches take turns.
    workspace: Mutex<Option<Arc<Allocation>>>,
    /// The ends of the latest large copies from pageable memory.
    staged: Mutex<VecDeque<Point>>,
}

impl VulkanQueue {
    pub fn new(shared: &'static Shared) -> Result<Self> {
        Ok(Self {
            shared,
            line: Line::new(shared.gpu)?,
            workspace: Mutex::default(),
            staged: Mutex::default(),
        })
    }

    pub fn add(&self, record: impl FnOnce(&mut Batch)) -> Result<()> {
        self.line.add(record)
    }
}

impl Queue for VulkanQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        self.add_launch(downcast::<VulkanKernel>(kernel)?, launch)
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        self.add_transfer(transfer)
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.add_fill(fill)
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let event = downcast::<VulkanEvent>(event)?;
        let stamp = event.timed.then(|| self.shared.stamps.take());
        let stamp = stamp.transpose()?.map(Arc::new);
        if let Some(stamp) = stamp.clone() {
            self.add(|batch| batch.stamp(stamp))?;
        }
        let point = self.line.end()?;
        *event.recorded.lock() = Some((point, stamp));
        Ok(())
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let point = downcast::<VulkanEvent>(event)?.point();
        point.map_or(Ok(()), |point| self.line.follow(point))
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.line.call(function)
    }

    /// A kernel that waited would be reset after some seconds, so the host polls.
    fn wait_value(&self, wait: &WaitValue) -> Result<()> {
        let (wait, reader) = (*wait, Self::new(self.shared)?);
        self.call(Box::new(move || {
            loop {
                match reader.read_word(wait.address, wait.bytes) {
                    Ok(word) if wait.is_met_by(word) => return,
                    Ok(_) => std::thread::sleep(VALUE_POLLING),
                    Err(backend_api::Error::Exiting) => return,
                    Err(_) => return drop(reader.shared.gpu.lose()),
                }
            }
        }))
    }

    fn is_idle(&self) -> Result<bool> {
        self.line.end()?.is_past()
    }

    fn synchronize(&self) -> Result<()> {
        self.line.finish()
    }
}

impl Drop for VulkanQueue {
    fn drop(&mut self) {
        self.line.close();
    }
}
