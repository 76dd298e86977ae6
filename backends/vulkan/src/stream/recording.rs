//! A graph as command buffers that are submitted again and again.
//!
//! Tasks are sorted into *levels* by their longest chain of inputs. Barriers stand only between levels, so
//! the tasks of one overlap. There is more than one buffer only where the system's watchdog needs that.

use super::batch::Batch;
use super::{Encoder, Sink, VulkanQueue, commands};
use crate::gpu::Gpu;
use crate::kernel::VulkanKernel;
use crate::memory::Allocation;
use ash::vk;
use backend_api::{
    Memory, MemoryKind, Place, Recording, Result, Side, Task, Transfer, Work, downcast,
};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub struct VulkanRecording {
    gpu: &'static Gpu,
    pool: vk::CommandPool,
    pub segments: Vec<Batch>,
}

/// A recording that is being made.
struct Recorder<'a> {
    queue: &'a VulkanQueue,
    recording: RefCell<VulkanRecording>,
    /// Whether the next command may run beside the one before.
    overlaps: Cell<bool>,
    starts_segment: Cell<bool>,
    workspace: RefCell<Option<Arc<Allocation>>>,
}

fn levels(tasks: &[Task]) -> Vec<usize> {
    let mut levels: Vec<usize> = Vec::with_capacity(tasks.len());
    for task in tasks {
        let after =
            |&input: &usize| levels[input] + usize::from(tasks[input].work != Work::Nothing);
        levels.push(task.inputs.iter().map(after).max().unwrap_or(0));
    }
    levels
}

impl VulkanRecording {
    /// The queue uploads the arguments that don't fit push constants.
    pub fn new(queue: &VulkanQueue, tasks: &[Task]) -> Result<Self> {
        let gpu = queue.shared.gpu;
        let (pool, segments) = (commands::pool(gpu)?, Vec::new());
        let recorder = Recorder {
            queue,
            recording: Self {
                gpu,
                pool,
                segments,
            }
            .into(),
            overlaps: false.into(),
            starts_segment: false.into(),
            workspace: None.into(),
        };
        let encoder = Encoder {
            shared: queue.shared,
            gpu,
            sink: &recorder,
        };
        let mut sorted = Vec::from_iter(levels(tasks).into_iter().zip(tasks));
        sorted.retain(|(_, task)| task.work != Work::Nothing);
        sorted.sort_by_key(|&(level, _)| level);
        let mut previous = None;
        for (level, task) in sorted {
            recorder
                .overlaps
                .set(previous.replace(level) == Some(level));
            match &task.work {
                Work::Nothing => {}
                Work::Launch(launch) => {
                    encoder.launch(downcast::<VulkanKernel>(&*launch.kernel)?, &launch.get())?;
                    recorder.keep(Arc::new(launch.kernel.clone()));
                }
                Work::Transfer(transfer) => encoder.transfer(transfer)?,
                Work::Fill(fill) => encoder.fill(fill)?,
            }
        }
        let recording = recorder.recording.into_inner();
        let end_all = |_: &_| recording.segments.iter().try_for_each(Batch::end);
        gpu.call("vkEndCommandBuffer", end_all)?;
        Ok(recording)
    }
}

impl Recorder<'_> {
    fn keep(&self, object: Arc<dyn std::any::Any + Send + Sync>) {
        if let Some(segment) = self.recording.borrow_mut().segments.last_mut() {
            segment.keep(object);
        }
    }
}

impl Sink for Recorder<'_> {
    fn add(&self, record: impl FnOnce(&mut Batch)) -> Result<()> {
        let VulkanRecording {
            gpu,
            pool,
            segments,
        } = &mut *self.recording.borrow_mut();
        let overlaps = self.overlaps.take();
        if self.starts_segment.take() || segments.last().is_none_or(|it| it.ends_segment(overlaps))
        {
            let usage = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
            segments.push(Batch::new(
                gpu,
                commands::begin(gpu, *pool, None, usage)?,
                0,
            ));
        }
        gpu.call("recording", |_| {
            if let Some(segment) = segments.last_mut() {
                segment.overlaps = overlaps;
                record(segment);
            }
            Ok(())
        })
    }

    fn start_submission(&self) -> Result<()> {
        self.starts_segment.set(true);
        Ok(())
    }

    /// Launches take turns with it, whatever their level.
    fn workspace(&self, bytes: u64) -> Result<Arc<Allocation>> {
        self.overlaps.set(false);
        self.queue
            .shared
            .grow(&mut self.workspace.borrow_mut(), bytes)
    }

    fn lasting_arguments(&self, arguments: &[u8]) -> Result<Option<Arc<Allocation>>> {
        let bytes = (arguments.len() as u64).max(1);
        let block = Arc::new(self.queue.shared.allocate(MemoryKind::Device, bytes)?);
        let side = |place, address| Side {
            place,
            address,
            row_pitch: bytes,
            slice_pitch: bytes,
        };
        self.queue.add_transfer(&Transfer {
            from: side(Place::Pageable, arguments.as_ptr() as u64),
            to: side(Place::Device, block.address()),
            extent: [arguments.len() as u64, 1, 1],
        })?;
        self.queue.line.keep(block.clone());
        Ok(Some(block))
    }
}

impl Recording for VulkanRecording {
    fn is_outdated(&self) -> bool {
        self.segments.iter().any(Batch::has_proved_quick)
    }
}

impl Drop for VulkanRecording {
    fn drop(&mut self) {
        // SAFETY: each batch that replays it holds it until that has ended.
        (self.gpu).release(|device| unsafe { device.destroy_command_pool(self.pool, None) });
    }
}

#[test]
fn a_task_is_one_level_above_its_inputs_that_do_work() {
    let fill = || Work::Fill(backend_api::Fill::words(0, 0, 1));
    let tasks = [
        (fill(), vec![]),
        (fill(), vec![0]),
        (fill(), vec![]),
        (Work::Nothing, vec![1, 2]),
        (fill(), vec![3]),
        (fill(), vec![2]),
    ];
    assert_eq!(
        levels(&tasks.map(|(work, inputs)| Task { work, inputs })),
        [0, 1, 0, 2, 2, 1]
    );
}
