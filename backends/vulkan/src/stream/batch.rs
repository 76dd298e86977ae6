//! Commands that are submitted together, since a submission costs as much as several launches.

use super::pace::{Pace, QUICK};
use crate::event::Stamp;
use crate::gpu::Gpu;
use crate::memory::Located;
use crate::timeline::Point;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};
use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

const MOST_COMMANDS: u32 = 64;
/// Systems reset a GPU whose submission takes seconds, so large launches are not put together.
const MOST_THREADS: u64 = 1 << 24;
/// Under a watchdog, nor are quick ones that add up to this.
const WATCHED_MILLISECONDS: u32 = 100;

const SLIGHT_THREADS: u64 = 1 << 14;
const SLIGHT_COMMANDS: u32 = 4;
/// A recording's submissions may take as long as a batch of the slowest quick kernels.
const MOST_MILLISECONDS: u32 = MOST_COMMANDS * QUICK.as_millis() as u32;
/// So many threads fill a GPU, so that more of them take longer even if they overlap.
const RESIDENT_THREADS: u64 = 1 << 17;

/// What runs a command. A barrier that names only what it stands between is cheaper.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Unit {
    stages: Stages,
    reads: Access,
    writes: Access,
}

const fn unit(stages: Stages, reads: Access, writes: Access) -> Unit {
    Unit {
        stages,
        reads,
        writes,
    }
}

const SHADERS: Unit = unit(
    Stages::COMPUTE_SHADER,
    Access::SHADER_READ,
    Access::SHADER_WRITE,
);
const TRANSFERS: Unit = unit(
    Stages::TRANSFER,
    Access::TRANSFER_READ,
    Access::TRANSFER_WRITE,
);
const HOST: Unit = unit(Stages::HOST, Access::HOST_READ, Access::HOST_WRITE);
const EITHER: Unit = SHADERS.and(TRANSFERS);

impl Unit {
    const fn and(self, other: Self) -> Self {
        let Self {
            stages,
            reads,
            writes,
        } = other;
        unit(
            Stages::from_raw(self.stages.as_raw() | stages.as_raw()),
            Access::from_raw(self.reads.as_raw() | reads.as_raw()),
            Access::from_raw(self.writes.as_raw() | writes.as_raw()),
        )
    }
}

pub struct Batch {
    gpu: &'static Gpu,
    pub commands: vk::CommandBuffer,
    pub ticket: u64,
    pub opened: Instant,
    /// Points of other streams that come before all its commands.
    pub waits: Vec<Point>,
    /// What must live until it has run.
    kept: Vec<Arc<dyn Any + Send + Sync>>,
    count: u32,
    threads: u64,
    bound: vk::Pipeline,
    /// Of its last command.
    last: Option<Unit>,
    /// Whether the next command may run beside the one before.
    pub overlaps: bool,
    /// Of its last launches, if they may be long ones.
    untried: Vec<Arc<Pace>>,
    /// A bound on the time of the others.
    milliseconds: u32,
    /// Whether one of its kernels has a loop.
    pub has_loops: bool,
    /// A buffer of a recording, which is submitted in place of its own.
    pub replayed: Option<vk::CommandBuffer>,
}

impl Batch {
    /// The command buffer is recording.
    pub fn new(gpu: &'static Gpu, commands: vk::CommandBuffer, ticket: u64) -> Self {
        Self {
            gpu,
            commands,
            ticket,
            opened: Instant::now(),
            waits: Vec::new(),
            kept: Vec::new(),
            count: 0,
            threads: 0,
            bound: vk::Pipeline::null(),
            last: None,
            overlaps: false,
            untried: Vec::new(),
            milliseconds: 0,
            has_loops: false,
            replayed: None,
        }
    }

    /// How many commands it has.
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count >= MOST_COMMANDS || self.is_long() || !self.untried.is_empty()
    }

    fn is_long(&self) -> bool {
        let most = match self.gpu.support.has_time_limit() {
            true => WATCHED_MILLISECONDS,
            false => MOST_MILLISECONDS,
        };
        self.threads >= MOST_THREADS || self.milliseconds >= most
    }

    /// Whether the device would be through with it sooner than a submission takes.
    pub fn is_slight(&self) -> bool {
        self.threads <= SLIGHT_THREADS && self.count <= SLIGHT_COMMANDS
    }

    /// Whether a recording's next command belongs in a new submission.
    pub fn ends_segment(&self, overlaps: bool) -> bool {
        let adds_time =
            !overlaps || self.threads >= RESIDENT_THREADS || self.gpu.support.has_time_limit();
        !self.untried.is_empty() && adds_time || self.is_long()
    }

    pub fn has_proved_quick(&self) -> bool {
        self.untried
            .iter()
            .any(|pace| pace.milliseconds().is_some())
    }

    /// Makes an empty batch stand for a segment of a recording.
    pub fn replay(&mut self, segment: &Self) {
        (self.replayed, self.has_loops) = (Some(segment.commands), segment.has_loops);
        self.untried.clone_from(&segment.untried);
    }

    pub fn keep(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.kept.push(object);
    }

    /// Counts work towards the batch's limit.
    pub fn weigh(&mut self, threads: u64) {
        self.threads = self.threads.saturating_add(threads);
    }

    /// Makes a launch the batch's last, unless it is known to be quick.
    pub fn heed(&mut self, pace: &Arc<Pace>) {
        self.has_loops |= pace.has_loops;
        match pace.milliseconds() {
            None => self.untried.push(pace.clone()),
            Some(bound) => self.milliseconds += bound,
        }
    }

    /// For a batch that has ended. Gives its buffer.
    pub fn retire(self) -> vk::CommandBuffer {
        for pace in &self.untried {
            pace.note(self.opened.elapsed());
        }
        self.commands
    }

    /// Earlier barriers have made all other writes available, so this one makes those visible too.
    fn barrier(&self, before: Unit, after: Unit) {
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(before.writes)
            .dst_access_mask(after.reads | after.writes)];
        let (device, from, to, flags) = (
            &self.gpu.device,
            before.stages,
            after.stages,
            Default::default(),
        );
        // SAFETY: the buffer is recording.
        unsafe { device.cmd_pipeline_barrier(self.commands, from, to, flags, &memory, &[], &[]) };
    }

    /// Orders the next command after the others.
    fn next(&mut self, unit: Unit) -> &'static ash::Device {
        let overlaps = std::mem::take(&mut self.overlaps);
        if let Some(last) = self
            .last
            .replace(unit)
            .filter(|&last| !overlaps || last != unit)
        {
            self.barrier(last, unit);
        }
        self.count += 1;
        &self.gpu.device
    }

    pub fn admit_host_writes(&mut self) {
        self.next(SHADERS);
        self.barrier(HOST, SHADERS);
    }

    /// Orders the host and later batches after this one.
    pub fn end(&self) -> ash::prelude::VkResult<()> {
        self.last
            .inspect(|&last| self.barrier(last, EITHER.and(HOST)));
        // SAFETY: the buffer is recording.
        unsafe { self.gpu.device.end_command_buffer(self.commands) }
    }

    pub fn dispatch(&mut self, pipeline: vk::Pipeline, constants: &[u8], [x, y, z]: [u32; 3]) {
        let (device, stage) = (self.next(SHADERS), vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the buffer is recording, and the constants and the grid are within the limits.
        unsafe {
            if std::mem::replace(&mut self.bound, pipeline) != pipeline {
                device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            }
            device.cmd_push_constants(self.commands, self.gpu.layout, stage, 0, constants);
            device.cmd_dispatch(self.commands, x, y, z);
        }
    }

    pub fn copy(&mut self, from: Located, to: Located, bytes: u64) {
        let region = [vk::BufferCopy {
            src_offset: from.offset,
            dst_offset: to.offset,
            size: bytes,
        }];
        self.weigh(bytes / 16);
        // SAFETY: the buffer is recording, and both ranges lie in their buffers.
        unsafe {
            (self.next(TRANSFERS)).cmd_copy_buffer(self.commands, from.buffer, to.buffer, &region)
        };
    }

    /// The offset and the size are multiples of 4.
    pub fn fill(&mut self, to: Located, bytes: u64, word: u32) {
        self.weigh(bytes / 16);
        // SAFETY: the buffer is recording, and the range lies in its buffer.
        unsafe {
            (self.next(TRANSFERS)).cmd_fill_buffer(self.commands, to.buffer, to.offset, bytes, word)
        };
    }

    /// The offset and the size are multiples of 4, and the size is at most 64 KiB.
    pub fn write(&mut self, to: Located, data: &[u8]) {
        // SAFETY: the buffer is recording, and the range lies in its buffer.
        unsafe {
            (self.next(TRANSFERS)).cmd_update_buffer(self.commands, to.buffer, to.offset, data)
        };
    }

    pub fn stamp(&mut self, stamp: Arc<Stamp>) {
        let (device, Stamp { pool, index, .. }) = (self.next(EITHER), &*stamp);
        // SAFETY: the buffer is recording, and no other work uses the query.
        unsafe {
            device.cmd_reset_query_pool(self.commands, *pool, *index, 1);
            device.cmd_write_timestamp(self.commands, Stages::BOTTOM_OF_PIPE, *pool, *index);
        }
        self.keep(stamp);
    }
}
