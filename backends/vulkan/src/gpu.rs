//! The logical device and its queues.

use crate::describe;
use crate::memory::Kind;
use crate::support::Support;
use ash::prelude::VkResult;
use ash::vk;
use backend_api::{Error, Result, exit};
use parking_lot::Mutex;
use ptx_abi::services::Fault;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const PULSE: Duration = Duration::from_millis(100);
/// So many queues always stay for streams to share.
const LEAST_SHARED: usize = 2;
const LOST: Error = Error::Fault(Fault::IllegalAddress);

/// For all logical devices, since they stand for one.
static IS_LOST: AtomicBool = AtomicBool::new(false);

/// One of Vulkan's queues. The streams that share it hold it.
pub type Channel = Arc<Mutex<vk::Queue>>;

/// It lasts until the process ends.
pub struct Gpu {
    pub support: &'static Support,
    pub device: ash::Device,
    /// All pipelines have this one, with push constants and nothing else.
    pub layout: vk::PipelineLayout,
    /// Whether other processes can open its allocations, and its virtual memory.
    pub shares_memory: bool,
    pub shares_sparse_memory: bool,
    channels: Mutex<Vec<Channel>>,
    /// Half of the queues are kept for polling kernels.
    spare_channels: Mutex<Vec<Channel>>,
    all_channels: Vec<Weak<Mutex<vk::Queue>>>,
    has_new_pipeline: AtomicBool,
    last_pulse: Mutex<Instant>,
}

impl Gpu {
    pub fn new(support: &'static Support) -> Result<&'static Self> {
        let priorities = vec![0.5; support.queue_count() as usize];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(support.family_index)
            .queue_priorities(&priorities)];
        let names: Vec<_> = support.extensions.iter().map(|it| it.as_ptr()).collect();
        let mut features = support.features_to_enable();
        let device = features.chained(&support.extensions, |chain| {
            let description = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names)
                .push_next(chain);
            let instance = &support.loader.instance;
            // SAFETY: it asks only for what the device offers.
            let create = || unsafe { instance.create_device(support.handle, &description, None) };
            #[cfg(target_os = "linux")]
            if support.is_lavapipe() {
                return crate::crash::marking_threads(create);
            }
            create()
        });
        let device = device.map_err(|code| failure("vkCreateDevice", code))?;
        let range = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(describe::push_constant_bytes(support))];
        let description = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&range);
        // SAFETY: the range is within the device's limit.
        let layout = unsafe { device.create_pipeline_layout(&description, None) };
        let channel = |index| {
            // SAFETY: the device was made with this queue.
            let queue = unsafe { device.get_device_queue(support.family_index, index) };
            Arc::new(Mutex::new(queue))
        };
        let mut channels = Vec::from_iter((0..support.queue_count()).map(channel));
        let all_channels = channels.iter().map(Arc::downgrade).collect();
        let spare = channels.split_off(channels.len().div_ceil(2));
        let gpu = Box::leak(Box::new(Self {
            support,
            layout: layout.map_err(|code| failure("vkCreatePipelineLayout", code))?,
            shares_memory: Kind::External.can_be_shared(support),
            shares_sparse_memory: support.has_sparse_buffers()
                && Kind::Sparse.can_be_shared(support),
            channels: Mutex::new(channels),
            spare_channels: Mutex::new(spare),
            all_channels,
            has_new_pipeline: false.into(),
            device,
            last_pulse: Mutex::new(Instant::now()),
        }));
        #[cfg(target_os = "linux")]
        {
            crate::exit::watch(gpu);
            if support.is_lavapipe() {
                crate::crash::watch();
            }
        }
        Ok(gpu)
    }

    /// Makes calls of Vulkan, unless the device is lost or the process is exiting.
    pub fn call<T>(&self, name: &str, call: impl FnOnce(&ash::Device) -> VkResult<T>) -> Result<T> {
        self.check()?;
        let _pass = exit::pass()?;
        call(&self.device).map_err(|code| match code {
            vk::Result::ERROR_DEVICE_LOST => self.lose(),
            code => failure(name, code),
        })
    }

    /// Destroys objects, which works on a lost GPU too.
    pub fn release(&self, destroy: impl FnOnce(&ash::Device)) {
        // After a crash, a software device would wait for the work that never ends.
        if self.support.is_software() && self.check().is_err() {
            return;
        }
        if let Ok(_pass) = exit::pass() {
            destroy(&self.device);
        }
    }

    pub fn check(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        if crate::crash::has_happened() {
            return Err(self.lose());
        }
        if IS_LOST.load(Relaxed) {
            Err(LOST)
        } else {
            Ok(())
        }
    }

    /// Called while work is unfinished. NVIDIA's driver reports a lost device only to a submission:
    /// waiting for its semaphores would never end.
    pub fn take_pulse(&self) -> Result<()> {
        let due = self.last_pulse.try_lock().filter(|at| at.elapsed() > PULSE);
        let Some(mut last) = due else { return Ok(()) };
        *last = Instant::now();
        // SAFETY: the queue is locked.
        self.call("vkQueueSubmit", |device| unsafe {
            device.queue_submit(*self.channel().lock(), &[], vk::Fence::null())
        })
    }

    /// Makes all later calls fail. Vulkan doesn't say why a device was lost.
    pub fn lose(&self) -> Error {
        if !IS_LOST.swap(true, Relaxed) {
            log::error!(
                "{} was lost: a kernel used a bad address, or ran for longer than the system allows",
                self.support.name
            );
        }
        LOST
    }

    pub fn note_new_pipeline(&self) {
        self.has_new_pipeline.store(true, Relaxed);
    }

    /// Whether a pipeline has been built since the last time that it said so.
    pub fn take_news_of_pipelines(&self) -> bool {
        self.has_new_pipeline.load(Relaxed) && self.has_new_pipeline.swap(false, Relaxed)
    }

    pub fn all_channels(&self) -> Vec<Channel> {
        self.all_channels.iter().filter_map(Weak::upgrade).collect()
    }

    /// The queue that the fewest streams have.
    pub fn channel(&self) -> Channel {
        let channels = self.channels.lock();
        let least = channels.iter().min_by_key(|it| Arc::strong_count(it));
        least.expect("a device has a queue").clone()
    }

    /// The queue that is least likely to have work ahead: the last that a polling kernel would get.
    pub fn quietest_channel(&self) -> Channel {
        let spare = self.spare_channels.lock().first().cloned();
        spare.unwrap_or_else(|| self.channel())
    }

    /// Gives this queue to no further stream, if only the caller has it. Says whether it did.
    pub fn claim(&self, channel: &Channel) -> bool {
        let mut channels = self.channels.lock();
        let is_free = channels.len() > LEAST_SHARED && Arc::strong_count(channel) == 2;
        channels.retain(|it| !is_free || !Arc::ptr_eq(it, channel));
        is_free
    }

    pub fn give_back(&self, claimed: Channel) {
        self.channels.lock().push(claimed);
    }

    /// A queue that nobody else gets.
    pub fn spare_channel(&self) -> Result<Channel> {
        self.spare_channels
            .lock()
            .pop()
            .ok_or(Error::OutOfResources)
    }

    /// Lets submitted work end: a software device runs it in code that is about to be unloaded.
    #[cfg(target_os = "linux")]
    pub fn settle(&self, deadline: Instant) {
        let channels = self.channels.lock().clone();
        let busy = channels.iter().filter(|_| self.support.is_software());
        for queue in busy.filter_map(|channel| channel.try_lock_until(deadline)) {
            let left = deadline.saturating_duration_since(Instant::now());
            // SAFETY: the queue is locked, and the fence is new.
            let _ = unsafe {
                let fence = self.device.create_fence(&Default::default(), None);
                fence.and_then(|fence| {
                    self.device.queue_submit(*queue, &[], fence)?;
                    self.device
                        .wait_for_fences(&[fence], true, left.as_nanos() as u64)
                })
            };
        }
    }
}

fn failure(name: &str, code: vk::Result) -> Error {
    match code {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => Error::OutOfMemory,
        vk::Result::ERROR_INVALID_EXTERNAL_HANDLE => Error::InvalidValue,
        code => Error::Failed(format!("Vulkan's {name} failed with {code:?}")),
    }
}
