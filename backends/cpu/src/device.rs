use crate::event::CpuEvent;
use crate::kernel::CpuKernel;
use crate::memory::{Allocation, Registered};
use crate::pool::Pool;
use crate::queue::CpuQueue;
use crate::twins;
use crate::virtual_memory::AddressSpace;
use crate::{host, system};
use backend_api::{
    Abilities, Alarm, Budget, Device, DeviceInfo, Event, Kernel, Limits, Memory, MemoryKind,
    MemoryUsage, PciAddress, Queue, Result, Unavailable, VirtualMemory,
};
use ptx_abi::{CompiledKernel, Target};
use std::sync::Arc;

struct Cpu {
    info: DeviceInfo,
    pool: Arc<Pool>,
    budget: Arc<Budget>,
    /// The budget is what was available at the start, which leaves out what others held then.
    first_held_by_others: u64,
    addresses: AddressSpace,
}

pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    let (cores, (total_memory, free)) = (host::cores(), system::memory());
    let info = DeviceInfo {
        name: system::processor_name().unwrap_or_else(|| "CPU".into()),
        uuid: *b"zluda-cpu-device",
        pci: PciAddress::default(),
        target: Target::Cpu(host::target()?),
        total_memory,
        multiprocessors: cores as u32,
        // `Clock` counts nanoseconds.
        clock_khz: 1_000_000,
        memory_clock_khz: 1_600_000,
        memory_bus_bits: 128,
        l2_cache_bytes: system::cache_bytes().unwrap_or(1 << 20),
        limits: Limits {
            threads_per_block: 1024,
            shared_bytes_per_block: u32::MAX,
            threads_per_grid_axis: u64::MAX,
            stack_bytes: u32::MAX,
            highest_priority: 5,
            polling_queues: None,
        },
        abilities: Abilities {
            specialise_on_block: true,
            specialise_on_shared: false,
            drafts: true,
            integrated: true,
            managed_memory: true,
            concurrent_managed_access: true,
            // Most GPUs can't, and `memcheck` holds programs to that.
            pageable_memory_access: !sanitizer::tools().memcheck,
            registered_memory_keeps_address: true,
            cooperative_launch: true,
            has_time_limit: false,
            ipc_memory: cfg!(unix),
            stops_at_fault: true,
        },
    };
    // The devices share the workers, so that any one of them can use all cores.
    let (count, pool) = (twins::count()?, Pool::new(cores));
    let device = |index| -> Arc<dyn Device> {
        let info = twins::describe(&info, index, count);
        let budget = Budget::new(&info.uuid, free / u64::from(count));
        Arc::new(Cpu {
            info,
            pool: pool.clone(),
            addresses: AddressSpace(budget.clone()),
            first_held_by_others: budget.held_by_others(),
            budget,
        })
    };
    Ok((0..count).map(device).collect())
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        let (total, others) = (self.info.total_memory, self.budget.held_by_others());
        let free = (self.budget.left() + self.first_held_by_others).saturating_sub(others);
        let free = free.min(total);
        Ok(MemoryUsage { free, total })
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation::new(kind, bytes, &self.budget)?))
    }

    fn register(&self, host_address: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Registered::new(host_address, bytes)?))
    }

    fn create_queue(&self, priority: u32, alarm: &Arc<Alarm>) -> Result<Box<dyn Queue>> {
        let (pool, alarm) = (self.pool.clone(), alarm.clone());
        Ok(Box::new(CpuQueue::new(pool, priority, alarm)))
    }

    fn create_event(&self, _timed: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(CpuEvent::default()))
    }

    fn load(&self, kernel: &CompiledKernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(CpuKernel::load(kernel)?))
    }

    fn platform(&self) -> backend_api::Platform {
        backend_api::Platform::Processor
    }

    fn can_access_peer(&self, _peer: &dyn Device) -> bool {
        true
    }

    /// Kernels reach all of the process's memory anyway.
    fn set_peer_access(&self, _peer: &dyn Device, _enabled: bool) -> Result<()> {
        Ok(())
    }

    #[cfg(unix)]
    fn import_external(
        &self,
        file: std::fs::File,
        bytes: u64,
        _dedicated: bool,
    ) -> Result<Box<dyn backend_api::ExternalMemory>> {
        Ok(Box::new(crate::external::SoftwareMemory::new(file, bytes)?))
    }

    #[cfg(unix)]
    fn import(&self, handle: &backend_api::IpcHandle) -> Result<Box<dyn Memory>> {
        Ok(Box::new(crate::ipc::Imported::new(handle)?))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(&self.addresses)
    }
}
