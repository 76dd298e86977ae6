//! A stream's progress, as a timeline semaphore. Each submitted batch signals its ticket, counted from 1.

use crate::gpu::Gpu;
use crate::stream::stall;
use ash::vk;
use backend_api::{Result, Scheduling, Waiter, wait};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Waking a blocked thread takes some 35 µs, which only a wait this long can hide.
const POLLING: Duration = Duration::from_millis(20);
/// A blocked thread looks this often whether the device was lost or the process is exiting.
const NAP: Duration = Duration::from_millis(50);

pub struct Timeline {
    pub gpu: &'static Gpu,
    pub semaphore: vk::Semaphore,
    /// The last ticket that is known to have ended.
    reached: AtomicU64,
    /// The last ticket with a kernel that has a loop.
    last_with_loops: AtomicU64,
    /// The value at which a wait last found it, and since when it has not been looked into.
    standstill: Mutex<Option<(u64, Instant)>>,
}

#[derive(Clone)]
pub struct Point {
    pub timeline: Arc<Timeline>,
    pub ticket: u64,
}

impl Timeline {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let description = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the description is whole.
        let semaphore = gpu.call("vkCreateSemaphore", |device| unsafe {
            device.create_semaphore(&description, None)
        })?;
        Ok(Self {
            gpu,
            semaphore,
            reached: 0.into(),
            last_with_loops: 0.into(),
            standstill: Mutex::default(),
        })
    }

    /// From the cached value, without asking Vulkan.
    pub fn is_known_past(&self, ticket: u64) -> bool {
        self.reached.load(SeqCst) >= ticket
    }

    pub fn is_past(&self, ticket: u64) -> Result<bool> {
        if self.is_known_past(ticket) {
            return self.gpu.check().map(|()| true);
        }
        // SAFETY: the semaphore is alive.
        let value = self
            .gpu
            .call("vkGetSemaphoreCounterValue", |device| unsafe {
                device.get_semaphore_counter_value(self.semaphore)
            })?;
        // This is how some drivers free the waiters of a lost device.
        if value == u64::MAX {
            return Err(self.gpu.lose());
        }
        if !self.is_known_past(value) {
            crate::memory::reconcile();
        }
        self.reached.fetch_max(value, SeqCst);
        if value < ticket {
            self.gpu.take_pulse()?;
            self.note_standstill(value);
        }
        Ok(value >= ticket)
    }

    fn note_standstill(&self, value: u64) {
        let Some(mut standstill) = self.standstill.try_lock() else {
            return;
        };
        match *standstill {
            Some((known, since)) if known == value && since.elapsed() < stall::SUSPICIOUS => return,
            Some((known, _)) if known == value => stall::look_into(),
            _ => {}
        }
        *standstill = Some((value, Instant::now()));
    }

    pub fn note_loops(self: &Arc<Self>, ticket: u64) {
        stall::admit_loops(self, self.last_with_loops.swap(ticket, SeqCst) == 0);
    }

    pub fn may_run_loops(&self) -> bool {
        self.is_past(self.last_with_loops.load(SeqCst)) != Ok(true)
    }

    pub fn wait(&self, ticket: u64) -> Result<()> {
        self.wait_unless(ticket, &|| false).map(drop)
    }

    pub fn wait_unless(&self, ticket: u64, waiter: &dyn Waiter) -> Result<bool> {
        // A software device needs the core that polling would take.
        let polls = !self.gpu.support.is_software();
        let default = |waited| match polls && waited < POLLING {
            true => Scheduling::Spin,
            false => Scheduling::Block,
        };
        let block = |_| {
            let (semaphores, values) = ([self.semaphore], [ticket]);
            let wait = vk::SemaphoreWaitInfo::default()
                .semaphores(&semaphores)
                .values(&values);
            self.gpu.call("vkWaitSemaphores", |device| {
                // SAFETY: the semaphore is alive.
                match unsafe { device.wait_semaphores(&wait, NAP.as_nanos() as u64) } {
                    Err(vk::Result::TIMEOUT) => Ok(()),
                    result => result,
                }
            })
        };
        wait::poll(waiter, default, |_| self.is_past(ticket), block)
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // SAFETY: each batch that signals it or waits for it holds it until that has ended.
        self.gpu
            .release(|device| unsafe { device.destroy_semaphore(self.semaphore, None) });
    }
}

impl Point {
    pub fn is_past(&self) -> Result<bool> {
        self.timeline.is_past(self.ticket)
    }

    pub fn wait(&self) -> Result<()> {
        self.timeline.wait(self.ticket)
    }
}
