use crate::error::unless_exiting;
use crate::event::GpuEvent;
use crate::kernel::GpuKernel;
use crate::kernel_driver::KernelDriver;
use crate::memory::Allocation;
use crate::occupancy::Core;
use crate::peers::Visitors;
use crate::platform::Platform;
use crate::properties;
use crate::queue::GpuQueue;
use crate::registration::Registration;
use backend_api::{
    Alarm, Budget, Device, DeviceInfo, Event, Kernel, Memory, MemoryKind, MemoryUsage, Neighbours,
    Queue, Result, VirtualMemory, downcast,
};
use level_zero::Priority;
use level_zero::sys::ze_device_properties_t;
use ptx_abi::CompiledKernel;
use std::sync::Arc;
use std::time::Duration;

/// NVIDIA's granularity, which a device's pages divide.
const USUAL_GRANULARITY: usize = 2 << 20;

pub struct Gpu {
    pub platform: &'static Platform,
    pub device: level_zero::Device,
    pub info: DeviceInfo,
    pub timer: Timer,
    pub core: Core,
    pub has_large_registers: bool,
    pub has_aliases: bool,
    /// `None` without virtual memory.
    pub granularity: Option<u64>,
    /// Intel's driver would promise more than there is, and Level Zero's core does not say what is free.
    pub budget: Arc<Budget>,
    pub visitors: Visitors,
}

impl Gpu {
    pub fn new(
        platform: &'static Platform,
        device: level_zero::Device,
    ) -> level_zero::Result<Self> {
        let page = platform.context.page_size(device, USUAL_GRANULARITY);
        let (general, compute) = (device.properties()?, device.compute_properties()?);
        let kernel_driver = KernelDriver::of("/sys".as_ref(), properties::pci_address(device));
        let info = properties::describe(device, platform.driver_version, kernel_driver)?;
        log::debug!(
            "{}: its driver is build {}",
            info.name,
            platform.driver_version & 0xffff
        );
        Ok(Self {
            budget: Budget::new(&info.uuid, info.total_memory),
            visitors: Visitors::new(&platform.context),
            platform,
            device,
            info,
            timer: Timer::new(&general),
            core: Core {
                hardware_threads: general.numEUsPerSubslice * general.numThreadsPerEU,
                shared_bytes: compute.maxSharedLocalMemory,
            },
            // Xe-LP, whose engines have seven threads, can't join the registers of two.
            has_large_registers: general.numThreadsPerEU >= 8,
            has_aliases: kernel_driver.has_aliases,
            granularity: page.ok().map(|page| page.max(USUAL_GRANULARITY) as u64),
        })
    }
}

/// The counter behind timestamps, which wraps.
#[derive(Clone, Copy)]
pub struct Timer {
    ticks_a_second: u64,
    mask: u64,
}

impl Timer {
    fn new(properties: &ze_device_properties_t) -> Self {
        Self {
            ticks_a_second: properties.timerResolution.max(1),
            mask: u64::MAX >> (64 - properties.timestampValidBits.clamp(1, 64)),
        }
    }

    /// Zero if the start came later.
    pub fn between(self, start: u64, end: u64) -> Duration {
        match end.wrapping_sub(start) & self.mask {
            ticks if ticks > self.mask / 2 => Duration::ZERO,
            ticks => Duration::from_secs_f64(ticks as f64 / self.ticks_a_second as f64),
        }
    }
}

impl Device for &'static Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        let (free, total) = (self.budget.free(), self.info.total_memory);
        Ok(MemoryUsage { free, total })
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation::new(self, kind, bytes)?))
    }

    fn register(&self, host_address: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Registration::new(self, host_address, bytes)?))
    }

    #[cfg(target_os = "linux")]
    fn import(&self, handle: &backend_api::IpcHandle) -> Result<Box<dyn Memory>> {
        Ok(Box::new(crate::sharing::Opened::new(self, handle)?))
    }

    fn create_queue(&self, priority: u32, _: &Arc<Alarm>) -> Result<Box<dyn Queue>> {
        let priority = match priority {
            0 => Priority::Normal,
            _ => Priority::High,
        };
        Ok(Box::new(GpuQueue::new(self, priority, 0)?))
    }

    /// Lists of one priority take turns on an engine, but those of a higher one interrupt them.
    fn create_polling_queue(&self, index: u32) -> Result<Box<dyn Queue>> {
        Ok(Box::new(GpuQueue::new(self, Priority::Low, index)?))
    }

    /// Level Zero copies between two devices only if they have peer access.
    fn neighbours(&self) -> Neighbours {
        Neighbours::ShareHost
    }

    fn can_access_peer(&self, peer: &dyn Device) -> bool {
        downcast::<Self>(peer).is_ok_and(|peer| self.device.can_access(peer.device) == Ok(true))
    }

    fn set_peer_access(&self, peer: &dyn Device, enabled: bool) -> Result<()> {
        let visitors = &downcast::<Self>(peer)?.visitors;
        if enabled {
            return visitors.admit(self.device);
        }
        visitors.dismiss(self.device);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        unless_exiting(|| self.device.status())
    }

    fn create_event(&self, timed: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(GpuEvent::new(timed.then_some(self.timer))))
    }

    fn load(&self, kernel: &CompiledKernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(GpuKernel::new(self, kernel)?))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        self.granularity.map(|_| self as _)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_may_wrap_between_two_events() {
        let timer = Timer::new(&ze_device_properties_t {
            timerResolution: 1000,
            timestampValidBits: 36,
            ..Default::default()
        });
        assert_eq!(timer.between((1 << 36) - 500, 1500), Duration::from_secs(2));
        assert_eq!(timer.between(1500, 1000), Duration::ZERO);
    }
}
