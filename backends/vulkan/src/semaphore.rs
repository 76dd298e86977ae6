//! A semaphore that the program's own Vulkan device has exported as a file descriptor.

use crate::gpu::Gpu;
use crate::support::Support;
use crate::timeline::Timeline;
use ash::{khr, vk};
use backend_api::{Error, ExternalSemaphore, LentFile, Result, SemaphoreKind};
use parking_lot::Mutex;
use std::fs::File;

const OPAQUE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

fn describe(kind: SemaphoreKind) -> vk::SemaphoreTypeCreateInfo<'static> {
    vk::SemaphoreTypeCreateInfo::default().semaphore_type(match kind {
        SemaphoreKind::Binary => vk::SemaphoreType::BINARY,
        SemaphoreKind::Timeline => vk::SemaphoreType::TIMELINE,
    })
}

pub fn can_import(support: &Support, kind: SemaphoreKind) -> bool {
    let (mut kind, mut found) = (describe(kind), Default::default());
    let which = vk::PhysicalDeviceExternalSemaphoreInfo::default()
        .handle_type(OPAQUE)
        .push_next(&mut kind);
    let instance = &support.loader.instance;
    // SAFETY: it fills one structure.
    unsafe {
        instance.get_physical_device_external_semaphore_properties(
            support.handle,
            &which,
            &mut found,
        )
    };
    support
        .extensions
        .contains(&khr::external_semaphore_fd::NAME)
        && (found.external_semaphore_features)
            .contains(vk::ExternalSemaphoreFeatureFlags::IMPORTABLE)
}

pub struct Shared {
    gpu: &'static Gpu,
    handle: vk::Semaphore,
    /// Only a queue can use a binary semaphore. This counts the submissions that have ended, and
    /// those that were made.
    submissions: Option<(Timeline, Mutex<u64>)>,
}

impl Shared {
    pub fn import(gpu: &'static Gpu, file: &File, kind: SemaphoreKind) -> Result<Self> {
        if !can_import(gpu.support, kind) {
            return Err(Error::Unsupported("external semaphores"));
        }
        let submissions = match kind {
            SemaphoreKind::Binary => Some((Timeline::new(gpu)?, Mutex::new(0))),
            SemaphoreKind::Timeline => None,
        };
        let mut kind = describe(kind);
        let description = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the description is whole.
        let handle = gpu.call("vkCreateSemaphore", |device| unsafe {
            device.create_semaphore(&description, None)
        })?;
        let (shared, lent) = (
            Self {
                gpu,
                handle,
                submissions,
            },
            LentFile::new(file)?,
        );
        let import = vk::ImportSemaphoreFdInfoKHR::default()
            .semaphore(handle)
            .handle_type(OPAQUE)
            .fd(lent.descriptor());
        gpu.call("vkImportSemaphoreFdKHR", |device| {
            let extension =
                khr::external_semaphore_fd::Device::new(&gpu.support.loader.instance, device);
            // SAFETY: the extension is enabled, and nothing uses the semaphore yet.
            unsafe { extension.import_semaphore_fd(&import) }
        })?;
        lent.give_away();
        Ok(shared)
    }

    fn counter(&self, timeline: vk::Semaphore) -> Result<u64> {
        // SAFETY: the semaphore is alive.
        self.gpu
            .call("vkGetSemaphoreCounterValue", |device| unsafe {
                device.get_semaphore_counter_value(timeline)
            })
    }

    /// Submits no work but a wait or a signal, and gives its ticket.
    fn submit(&self, is_wait: bool) -> Result<u64> {
        let (ended, made) = self.submissions.as_ref().ok_or(Error::InvalidValue)?;
        let mut made = made.lock();
        // Each follows the last, which may be in another queue.
        let (both, count) = ([ended.semaphore, self.handle], usize::from(is_wait));
        let (waits, signals) = (..1 + count, ..2 - count);
        let (before, after) = ([*made, 0], [*made + 1, 0]);
        let stages = [vk::PipelineStageFlags::ALL_COMMANDS; 2];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&before[waits])
            .signal_semaphore_values(&after[signals]);
        let batch = [vk::SubmitInfo::default()
            .wait_semaphores(&both[waits])
            .wait_dst_stage_mask(&stages[waits])
            .signal_semaphores(&both[signals])
            .push_next(&mut values)];
        let channel = self.gpu.channel();
        // SAFETY: the queue is locked, and dropping this waits for the submission.
        self.gpu.call("vkQueueSubmit", |device| unsafe {
            device.queue_submit(*channel.lock(), &batch, vk::Fence::null())
        })?;
        *made += 1;
        Ok(*made)
    }
}

impl ExternalSemaphore for Shared {
    fn signal(&self, value: u64) -> Result<()> {
        if self.submissions.is_some() {
            return self.submit(false).map(drop);
        }
        // Vulkan forbids a value that does not rise, and whoever waits for one is already free.
        if value <= self.counter(self.handle)? {
            return Ok(());
        }
        let signal = vk::SemaphoreSignalInfo::default()
            .semaphore(self.handle)
            .value(value);
        // SAFETY: the semaphore is alive, and the value rises.
        self.gpu.call("vkSignalSemaphore", |device| unsafe {
            device.signal_semaphore(&signal)
        })
    }

    fn begin_wait(&self, value: u64) -> Result<u64> {
        match self.submissions {
            Some(_) => self.submit(true),
            None => Ok(value),
        }
    }

    fn is_over(&self, ticket: u64) -> Result<bool> {
        let timeline =
            (self.submissions.as_ref()).map_or(self.handle, |(ended, _)| ended.semaphore);
        Ok(self.counter(timeline)? >= ticket)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some((ended, made)) = &self.submissions {
            // It fails only on a lost device, which uses nothing any more.
            let _ = ended.wait(*made.lock());
        }
        // SAFETY: its submissions have ended.
        self.gpu
            .release(|device| unsafe { device.destroy_semaphore(self.handle, None) });
    }
}
