use crate::error::{ask, call};
use crate::event::HipEvent;
use crate::images::Images;
use crate::kernel::{HipKernel, Stack};
use crate::memory::HipMemory;
use crate::queue::HipQueue;
use crate::virtual_memory::HipVirtualMemory;
use crate::{Gpu, gate, probes, properties};
use backend_api::{
    Alarm, Budget, Device, DeviceInfo, Event, GpuName, IpcHandle, Kernel, Memory, MemoryKind,
    MemoryUsage, Platform, Queue, Result, TextureUnit, VirtualMemory, downcast,
};
use ptx_abi::amdgpu::{self, Generation};
use ptx_abi::{CompiledKernel, Target};
use std::sync::{Arc, OnceLock};

pub struct HipDevice {
    gpu: Gpu,
    info: DeviceInfo,
    stack: Arc<Stack>,
    /// HIP sets the limit. This only tells monitors what we hold.
    budget: Arc<Budget>,
    /// Testing it takes a stream, so that waits until somebody asks.
    virtual_memory: OnceLock<Option<HipVirtualMemory>>,
    images: Option<Images>,
    timer_khz: u32,
}

impl HipDevice {
    pub fn ordinal(&self) -> i32 {
        self.gpu.ordinal
    }

    pub fn new(gpu: Gpu) -> Result<Self> {
        let info = properties::describe(gpu)?;
        let mut device = Self {
            gpu,
            budget: Budget::new(&info.uuid, u64::MAX),
            info,
            stack: Arc::new(Stack::new(gpu)),
            virtual_memory: OnceLock::new(),
            images: None,
            timer_khz: properties::timer_khz(gpu),
        };
        let generation = Generation::of(device.target());
        device.images = generation.filter(|it| it.samples_textures()).map(Images);
        Ok(device)
    }

    pub fn target(&self) -> &str {
        match &self.info.target {
            Target::Amdgpu(name) => name,
            _ => "",
        }
    }
}

impl Device for HipDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two numbers.
        unsafe {
            call!(
                self.gpu.select()?,
                hipMemGetInfo(&raw mut free, &raw mut total)
            )
        }?;
        Ok(MemoryUsage {
            free: free as u64,
            total: total as u64,
        })
    }

    fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>> {
        let mut memory = HipMemory::allocate(self.gpu, kind, bytes)?;
        if matches!(kind, MemoryKind::Device) {
            memory.share = Some(self.budget.take(bytes)?);
        }
        Ok(Box::new(memory))
    }

    fn register(&self, host_address: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HipMemory::register(
            self.gpu,
            host_address,
            bytes,
        )?))
    }

    fn create_queue(&self, priority: u32, _: &Arc<Alarm>) -> Result<Box<dyn Queue>> {
        Ok(Box::new(HipQueue::new(self.gpu, priority)?))
    }

    fn create_polling_queue(&self, _index: u32) -> Result<Box<dyn Queue>> {
        let multiprocessors = self.info.multiprocessors;
        Ok(Box::new(HipQueue::apart(self.gpu, multiprocessors)?))
    }

    fn check(&self) -> Result<()> {
        gate::pass(|| ())
    }

    fn create_event(&self, timed: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(HipEvent::new(self.gpu, timed)?))
    }

    fn load(&self, kernel: &CompiledKernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(HipKernel::load(self.gpu, kernel, &self.stack)?))
    }

    fn platform(&self) -> Platform {
        Platform::Hip {
            major: self.gpu.hip.version.0.cast_unsigned(),
            gpu: GpuName::new(amdgpu::processor(self.target())),
        }
    }

    fn can_access_peer(&self, peer: &dyn Device) -> bool {
        let answer = downcast::<Self>(peer).and_then(|peer| {
            // SAFETY: it writes one number.
            unsafe {
                ask!(
                    self.gpu.hip,
                    hipDeviceCanAccessPeer(self.gpu.ordinal, peer.gpu.ordinal)
                )
            }
        });
        answer.is_ok_and(|can| can != 0)
    }

    fn set_peer_access(&self, peer: &dyn Device, enabled: bool) -> Result<()> {
        let (hip, peer) = (self.gpu.select()?, downcast::<Self>(peer)?.gpu.ordinal);
        // RCCL turns it on too, and HIP does not count its users. So it stays on.
        if !enabled {
            return Ok(());
        }
        // SAFETY: it takes only numbers, which HIP checks.
        match crate::gate::pass(|| unsafe { hip.runtime.hipDeviceEnablePeerAccess(peer, 0) })? {
            Err(hip_runtime_sys::hipErrorCode_t::PeerAccessAlreadyEnabled) => Ok(()),
            result => result.map_err(|code| crate::error::map("hipDeviceEnablePeerAccess", code)),
        }
    }

    #[cfg(unix)]
    fn import_external(
        &self,
        file: std::fs::File,
        bytes: u64,
        dedicated: bool,
    ) -> Result<Box<dyn backend_api::ExternalMemory>> {
        Ok(Box::new(crate::external::Exported::new(
            self.gpu, file, bytes, dedicated,
        )?))
    }

    fn import(&self, handle: &IpcHandle) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HipMemory::import(self.gpu, handle)?))
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        let tested = self.virtual_memory.get_or_init(|| {
            HipVirtualMemory::new(
                self.gpu,
                self.info.pci,
                self.budget.clone(),
                Generation::of(self.target())?,
            )
            .filter(|memory| probes::virtual_memory_works(self.gpu, memory))
        });
        Some(tested.as_ref()?)
    }

    fn texture_unit(&self) -> Option<&dyn TextureUnit> {
        Some(self.images.as_ref()?)
    }

    fn timer_khz(&self) -> u32 {
        self.timer_khz
    }
}
