//! Streams. Any number of them share a few of Vulkan's queues.

mod batch;
mod commands;
mod launch;
mod line;
mod movers;
mod pace;
mod priming;
mod recording;
mod staging;
pub mod stall;
mod transfer;

pub use movers::Movers;
pub use pace::Paces;

use crate::choice;
use crate::device::Shared;
use crate::event::VulkanEvent;
use crate::gpu::Gpu;
use crate::kernel::VulkanKernel;
use crate::memory::Allocation;
use crate::timeline::Point;
use backend_api::{
    Event, Fill, Kernel, Launch, Memory, MemoryKind, Queue, Recording, Result, Task, Transfer,
    Waiter, downcast,
};
use batch::Batch;
use line::Line;
use parking_lot::Mutex;
use recording::VulkanRecording;
use std::collections::VecDeque;
use std::sync::Arc;

pub struct VulkanQueue {
    shared: &'static Shared,
    line: Arc<Line>,
    /// Device memory for a launch's arguments and spilled shared memory. Launches take turns.
    workspace: Mutex<Option<Arc<Allocation>>>,
    /// The ends of the latest large copies from pageable memory.
    staged: Mutex<VecDeque<Point>>,
}

/// Where commands go: into a stream, or into a recording.
trait Sink {
    fn add(&self, record: impl FnOnce(&mut Batch)) -> Result<()>;

    /// Makes the next command the first of a submission.
    fn start_submission(&self) -> Result<()>;

    /// Device memory that the next command has to itself.
    fn workspace(&self, bytes: u64) -> Result<Arc<Allocation>>;

    /// Memory that holds these arguments from now on, unless a command is to write them to the workspace.
    fn lasting_arguments(&self, arguments: &[u8]) -> Result<Option<Arc<Allocation>>>;
}

/// Turns launches, copies and fills into commands.
struct Encoder<'a, S> {
    shared: &'static Shared,
    /// The logical device that runs them.
    gpu: &'static Gpu,
    sink: &'a S,
}

impl Shared {
    /// The slot's device memory, which is replaced if it is too small.
    fn grow(
        &'static self,
        slot: &mut Option<Arc<Allocation>>,
        bytes: u64,
    ) -> Result<Arc<Allocation>> {
        if let Some(enough) = slot.as_ref().filter(|it| it.bytes() >= bytes) {
            return Ok(enough.clone());
        }
        let larger = self.allocate(MemoryKind::Device, bytes)?;
        Ok(slot.insert(Arc::new(larger)).clone())
    }
}

impl Sink for VulkanQueue {
    fn add(&self, record: impl FnOnce(&mut Batch)) -> Result<()> {
        if self.line.is_for_polling() {
            priming::run_if_due(self.shared)?;
        }
        self.line.add(record)
    }

    fn start_submission(&self) -> Result<()> {
        self.line.submit_commands()
    }

    fn workspace(&self, bytes: u64) -> Result<Arc<Allocation>> {
        self.shared.grow(&mut self.workspace.lock(), bytes)
    }

    /// Another logical device can reach our memory, but its commands can't name our buffers.
    fn lasting_arguments(&self, arguments: &[u8]) -> Result<Option<Arc<Allocation>>> {
        if std::ptr::eq(self.line.gpu, self.shared.gpu) {
            return Ok(None);
        }
        let block = self
            .shared
            .allocate(MemoryKind::Pinned, arguments.len() as u64 + 1)?;
        <dyn Memory>::write(&block, 0, arguments)?;
        Ok(Some(Arc::new(block)))
    }
}

impl VulkanQueue {
    pub fn new(shared: &'static Shared) -> Result<Self> {
        Ok(Self::of(shared, Line::new(shared.gpu)?))
    }

    /// With one of Vulkan's queues to itself. Lavapipe has only one, but its addresses are the host's, so
    /// the queue of another logical device serves for launches.
    pub fn apart(shared: &'static Shared) -> Result<Self> {
        let (gpu, channel) = match shared.gpu.support.is_lavapipe() {
            true => {
                Gpu::new(choice::twin(shared.gpu.support)?).map(|twin| (twin, twin.channel()))?
            }
            false => (shared.gpu, shared.gpu.spare_channel()?),
        };
        Ok(Self::of(shared, Line::apart(gpu, channel, shared.gpu)?))
    }

    fn of(shared: &'static Shared, line: Arc<Line>) -> Self {
        Self {
            shared,
            line,
            workspace: Mutex::default(),
            staged: Mutex::default(),
        }
    }

    fn encoder(&self) -> Encoder<'_, Self> {
        Encoder {
            shared: self.shared,
            gpu: self.line.gpu,
            sink: self,
        }
    }

    pub fn add(&self, record: impl FnOnce(&mut Batch)) -> Result<()> {
        self.line.add(record)
    }
}

impl Queue for VulkanQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        self.encoder()
            .launch(downcast::<VulkanKernel>(kernel)?, launch)
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        self.add_transfer(transfer)
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.encoder().fill(fill)
    }

    fn make_recording(&self, tasks: &[Task]) -> Result<Arc<dyn Recording>> {
        Ok(Arc::new(VulkanRecording::new(self, tasks)?))
    }

    fn replay(&self, recording: &Arc<dyn Recording>) -> Result<()> {
        let mut segments = downcast::<VulkanRecording>(&**recording)?.segments.iter();
        segments.try_for_each(|segment| self.line.replay(segment, recording.clone()))
    }

    fn together(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.line.together(calls)
    }

    fn isolate(&self) -> bool {
        self.line.isolate()
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let event = downcast::<VulkanEvent>(event)?;
        let stamp = event.timed.then(|| self.shared.stamps.take());
        let stamp = stamp.transpose()?.map(Arc::new);
        if let Some(stamp) = stamp.clone() {
            self.add(|batch| batch.stamp(stamp))?;
        }
        let point = self.line.end_soon()?;
        *event.recorded.lock() = Some((point, stamp));
        Ok(())
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let point = downcast::<VulkanEvent>(event)?.point();
        point.map_or(Ok(()), |point| self.line.follow(point))
    }

    fn is_idle(&self) -> Result<bool> {
        self.line.end()?.is_past()
    }

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        self.line.finish(waiter)
    }
}

impl Drop for VulkanQueue {
    fn drop(&mut self) {
        self.line.close();
    }
}
