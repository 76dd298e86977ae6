use crate::{
    Alarm, Error, Event, ExternalMemory, ExternalSemaphore, IpcHandle, Kernel, Memory, MemoryKind,
    MemoryUsage, Queue, Result, SemaphoreKind, VirtualMemory,
};
use ptx_abi::texture::{Descriptor, Native};
use ptx_abi::{CompiledKernel, Target};
use std::any::Any;
use std::fs::File;
use std::sync::Arc;

pub trait Device: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn memory_usage(&self) -> Result<MemoryUsage>;

    /// At least 1 byte, aligned to 256, with any contents. More than the device has is
    /// [`Error::OutOfMemory`].
    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>>;

    /// Pins the program's own memory, at any alignment, and makes it visible to kernels.
    fn register(&self, host_address: u64, bytes: u64) -> Result<Box<dyn Memory>>;

    /// `priority` is from 0 to [`Limits::highest_priority`]. Only a device that
    /// [`stops_at_fault`](Abilities::stops_at_fault) has to look at the alarm.
    fn create_queue(&self, priority: u32, alarm: &Arc<Alarm>) -> Result<Box<dyn Queue>>;

    /// One of the [`Limits::polling_queues`], whose work holds up no other queue. It is given one
    /// launch at a time, with a wait before it and an untimed event after it, and is never dropped.
    fn create_polling_queue(&self, _index: u32) -> Result<Box<dyn Queue>> {
        Err(Error::Unsupported("queues for polling kernels"))
    }

    /// Fails if a fault has stopped the whole device.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn create_event(&self, timed: bool) -> Result<Box<dyn Event>>;

    /// Loads code that was compiled for [`DeviceInfo::target`].
    fn load(&self, kernel: &CompiledKernel) -> Result<Box<dyn Kernel>>;

    /// What [`Queue::host_work`] can use.
    fn platform(&self) -> crate::Platform {
        crate::Platform::None
    }

    /// What this device's queues can use of the back end's other devices.
    fn neighbours(&self) -> Neighbours {
        Neighbours::Close
    }

    /// Whether [`set_peer_access`](Self::set_peer_access) would work. Copies between devices work
    /// without it.
    fn can_access_peer(&self, _peer: &dyn Device) -> bool {
        false
    }

    /// Lets this device's kernels reach all of the peer's memory, or says that they no longer need to. Calls alternate.
    fn set_peer_access(&self, _peer: &dyn Device, _enabled: bool) -> Result<()> {
        Err(Error::Unsupported("peer access"))
    }

    /// Maps memory that another process gave out with [`Memory::export`].
    fn import(&self, _handle: &IpcHandle) -> Result<Box<dyn Memory>> {
        Err(Error::Unsupported("sharing memory between processes"))
    }

    /// Takes memory that Vulkan has exported as an opaque file descriptor. It is `dedicated` if it
    /// was made for one buffer or image.
    fn import_external(
        &self,
        _file: File,
        _bytes: u64,
        _dedicated: bool,
    ) -> Result<Box<dyn ExternalMemory>> {
        Err(Error::Unsupported("external memory"))
    }

    fn can_import_semaphores(&self, _kind: SemaphoreKind) -> bool {
        false
    }

    /// Takes a semaphore that Vulkan has exported as an opaque file descriptor.
    fn import_semaphore(
        &self,
        _file: &File,
        _kind: SemaphoreKind,
    ) -> Result<Box<dyn ExternalSemaphore>> {
        Err(Error::Unsupported("external semaphores"))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        None
    }

    /// Present exactly if the target's kernels sample textures with instructions of their own.
    fn texture_unit(&self) -> Option<&dyn TextureUnit> {
        None
    }

    /// The rate of the clock that kernels read, if the target leaves that to the driver. It is not 0.
    fn timer_khz(&self) -> u32 {
        1_000_000
    }
}

/// Where a queue can't reach, the driver copies through the host, and waits there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbours {
    /// All memory, in copies, and events.
    Close,
    /// Events, and memory that the host can reach.
    ShareHost,
    /// Nothing, whatever the other traits say of "every device".
    Apart,
}

pub trait TextureUnit {
    /// What the bytes between an array's rows should be a multiple of.
    fn row_alignment(&self) -> u64;

    /// `None` for a texture that has to be sampled in software.
    fn describe(&self, texture: &Descriptor) -> Option<Native>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    pub name: String,
    /// The same from run to run, and different for each device of a machine.
    pub uuid: [u8; 16],
    pub pci: PciAddress,
    pub target: Target,
    pub total_memory: u64,
    pub multiprocessors: u32,
    pub clock_khz: u32,
    pub memory_clock_khz: u32,
    pub memory_bus_bits: u32,
    pub l2_cache_bytes: u32,
    pub limits: Limits,
    pub abilities: Abilities,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
}

/// As Linux names a device's first function.
impl std::fmt::Display for PciAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:04x}:{:02x}:{:02x}.0",
            self.domain, self.bus, self.device
        )
    }
}

/// What varies between devices. All of them take CUDA's grid sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// As the target's abilities have it. The driver folds a larger block into one of this size.
    pub threads_per_block: u32,
    /// The most shared memory that a launch may ask of the device. The driver keeps any more in a buffer.
    pub shared_bytes_per_block: u32,
    /// The most threads along one axis of a launch, blocks times block size: at least 2^26.
    pub threads_per_grid_axis: u64,
    /// The highest stack limit that the device's own stack serves.
    pub stack_bytes: u32,
    /// 0 if all queues are equal.
    pub highest_priority: u32,
    /// Where queues share the hardware, a kernel that polls for another queue's work could wait for
    /// ever. This many can run apart. `None` if every queue runs independently.
    pub polling_queues: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    /// Kernels run faster when compiled with `CompileOptions::block`. The driver makes a few such
    /// variants of a kernel, then falls back to the general one.
    pub specialise_on_block: bool,
    /// The same for `CompileOptions::least_dynamic_shared`.
    pub specialise_on_shared: bool,
    /// `CompileOptions::draft` saves much time, and its kernels have the resources of the general ones.
    pub drafts: bool,
    /// The device's memory is the host's.
    pub integrated: bool,
    /// [`MemoryKind::Managed`] works.
    pub managed_memory: bool,
    /// The host may touch managed memory while kernels run.
    pub concurrent_managed_access: bool,
    /// Kernels can reach any host memory, pinned or not.
    pub pageable_memory_access: bool,
    /// Registered memory has the same address on the host and on the device.
    pub registered_memory_keeps_address: bool,
    /// [`crate::Launch::cooperative`] works.
    pub cooperative_launch: bool,
    /// [`Memory::export`] and [`Device::import`] work.
    pub ipc_memory: bool,
    /// Queues raise their [`Alarm`] when work fails, and start no work once it is raised.
    pub stops_at_fault: bool,
    /// The system resets the GPU if a kernel runs for too long.
    pub has_time_limit: bool,
}
