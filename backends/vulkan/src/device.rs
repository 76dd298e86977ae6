use crate::event::{Stamps, VulkanEvent};
use crate::gpu::Gpu;
use crate::kernel::VulkanKernel;
use crate::memory::{Allocation, Pools, Registered, Reservations, Space};
use crate::stream::{Movers, VulkanQueue, stall};
use crate::support::Support;
use crate::{describe, probe};
use backend_api::{
    Alarm, Device, DeviceInfo, Event, Kernel, Memory, MemoryKind, MemoryUsage, Neighbours, Queue,
    Result, VirtualMemory,
};
use ptx_abi::CompiledKernel;
use ptx_abi::vulkan::VulkanTarget;
use std::sync::Arc;
use std::time::Instant;

/// Programs that find virtual memory reserve this much and more, and stop if they can't. Without it they
/// use plain allocations.
const USUAL_RESERVATION: u64 = 32 << 30;

/// What all streams of the device use. It lasts until the process ends.
pub struct Shared {
    pub gpu: &'static Gpu,
    pub space: &'static Space,
    pub pools: Pools,
    pub movers: Movers,
    pub stamps: Stamps,
}

impl Shared {
    pub fn allocate(&'static self, kind: MemoryKind, bytes: u64) -> Result<Allocation> {
        self.gpu.check()?;
        self.pools.allocate(kind, bytes)
    }
}

pub struct VulkanDevice {
    shared: &'static Shared,
    info: DeviceInfo,
    target: &'static VulkanTarget,
    reservations: Option<Reservations>,
}

impl VulkanDevice {
    /// `place` counts the process's devices, and `repeats` those before it that are the same GPU.
    pub fn new(support: &'static Support, place: usize, repeats: u8) -> Result<Self> {
        let mut uuid = support.v11.device_uuid;
        uuid[15] ^= repeats;
        let start = Instant::now();
        let gpu = Gpu::new(support)?;
        let created = start.elapsed();
        let space: &Space = Box::leak(Box::new(Space::new(gpu, place, &uuid)?));
        let shared: &Shared = Box::leak(Box::new(Shared {
            gpu,
            space,
            pools: Pools::new(space),
            movers: Movers::new(gpu),
            stamps: Stamps::new(gpu),
        }));
        stall::watch(shared);
        let target = describe::target(support, probe::run(shared)?);
        log::debug!(
            "{} was created in {created:?} and ready in {:?}, with bias {:#x}: {target:?}",
            support.name,
            start.elapsed(),
            space.bias,
        );
        let version = support.v12.driver_info_as_c_str().unwrap_or_default();
        log::debug!("its driver is {}", version.to_string_lossy());
        // A software device is for tests, which reserve little.
        let can_reserve = support.has_sparse_buffers()
            && (support.v13.max_buffer_size > USUAL_RESERVATION || support.is_software());
        let mut info = DeviceInfo {
            uuid,
            ..describe::info(support, target.clone())
        };
        info.abilities.ipc_memory = gpu.shares_memory;
        info.pci.domain += u32::from(repeats);
        Ok(Self {
            shared,
            info,
            target: Box::leak(Box::new(target)),
            reservations: can_reserve.then(|| Reservations::new(shared)),
        })
    }
}

impl Device for VulkanDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        let free = self.shared.space.unallocated()? + self.shared.pools.spare_device_bytes();
        let total = self.info.total_memory;
        let free = free.min(total);
        Ok(MemoryUsage { free, total })
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.shared.allocate(kind, bytes)?))
    }

    fn register(&self, host_address: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        let space = self.shared.space;
        Ok(Box::new(Registered::new(space, host_address, bytes)?))
    }

    #[cfg(target_os = "linux")]
    fn import(&self, handle: &backend_api::IpcHandle) -> Result<Box<dyn Memory>> {
        crate::memory::sharing::open_allocation(self.shared.space, handle)
    }

    #[cfg(unix)]
    fn import_external(
        &self,
        file: std::fs::File,
        bytes: u64,
        dedicated: bool,
    ) -> Result<Box<dyn backend_api::ExternalMemory>> {
        let memory = crate::memory::Exported::new(self.shared.space, file, bytes, dedicated)?;
        Ok(Box::new(memory))
    }

    #[cfg(unix)]
    fn can_import_semaphores(&self, kind: backend_api::SemaphoreKind) -> bool {
        crate::semaphore::can_import(self.shared.gpu.support, kind)
    }

    #[cfg(unix)]
    fn import_semaphore(
        &self,
        file: &std::fs::File,
        kind: backend_api::SemaphoreKind,
    ) -> Result<Box<dyn backend_api::ExternalSemaphore>> {
        Ok(Box::new(crate::semaphore::Shared::import(
            self.shared.gpu,
            file,
            kind,
        )?))
    }

    fn create_queue(&self, _priority: u32, _: &Arc<Alarm>) -> Result<Box<dyn Queue>> {
        Ok(Box::new(VulkanQueue::new(self.shared)?))
    }

    fn create_polling_queue(&self, _index: u32) -> Result<Box<dyn Queue>> {
        Ok(Box::new(VulkanQueue::apart(self.shared)?))
    }

    /// Each logical device picks its own addresses, also for the host's memory.
    fn neighbours(&self) -> Neighbours {
        Neighbours::Apart
    }

    fn check(&self) -> Result<()> {
        self.shared.gpu.take_pulse().and(self.shared.gpu.check())
    }

    fn create_event(&self, timed: bool) -> Result<Box<dyn Event>> {
        let recorded = Default::default();
        Ok(Box::new(VulkanEvent { timed, recorded }))
    }

    fn load(&self, kernel: &CompiledKernel) -> Result<Box<dyn Kernel>> {
        let (gpu, bias) = (self.shared.gpu, self.shared.space.bias);
        Ok(Box::new(VulkanKernel::new(gpu, self.target, bias, kernel)?))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(self.reservations.as_ref()?)
    }
}
