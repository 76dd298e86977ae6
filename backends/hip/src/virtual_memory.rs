use crate::error::{ask, call};
use crate::memory::pointer;
use crate::transfer::SEAMS;
use crate::{Gpu, Hip, properties};
use backend_api::{
    Access, Budget, Error, PciAddress, Physical, Result, Share, VirtualMemory, downcast,
};
use hip_runtime_sys::*;
use parking_lot::Mutex;
use ptx_abi::amdgpu::Generation;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// The start and the size of each reservation that was made larger to align it, by the aligned address.
static PADDED: Mutex<BTreeMap<u64, (u64, u64)>> = Mutex::new(BTreeMap::new());

pub struct HipVirtualMemory {
    gpu: Gpu,
    pci: PciAddress,
    budget: Arc<Budget>,
    granularity: u64,
    /// How long a new mapping may take to reach the GPU.
    settling: Duration,
    has_host_memory: bool,
}

struct HipPhysical {
    hip: &'static Hip,
    handle: hipMemGenericAllocationHandle_t,
    bytes: u64,
    is_on_host: bool,
    /// Imported memory is on its maker's budget.
    _share: Option<Share>,
}

fn location(gpu: Gpu) -> hipMemLocation {
    hipMemLocation {
        type_: hipMemLocationType::hipMemLocationTypeDevice,
        id: gpu.ordinal,
    }
}

/// HIP knows `hipMemLocationTypeHostNuma` from after 7.2. Its `hipMemLocationTypeHost` is the GPU's memory.
const HOST_NODE: hipMemLocation = hipMemLocation {
    type_: hipMemLocationType(3),
    id: 0,
};

fn allocation(location: hipMemLocation, shareable: bool) -> hipMemAllocationProp {
    hipMemAllocationProp {
        type_: hipMemAllocationType::hipMemAllocationTypePinned,
        requestedHandleType: if shareable {
            FILE
        } else {
            hipMemAllocationHandleType::hipMemHandleTypeNone
        },
        location,
        ..hipMemAllocationProp::default()
    }
}

const FILE: hipMemAllocationHandleType =
    hipMemAllocationHandleType::hipMemHandleTypePosixFileDescriptor;

impl HipVirtualMemory {
    pub fn new(
        gpu: Gpu,
        pci: PciAddress,
        budget: Arc<Budget>,
        generation: Generation,
    ) -> Option<Self> {
        /// NVIDIA's, which programs assume. It also lets the GPU use large pages.
        const LEAST_GRANULARITY: u64 = 2 << 20;
        if !properties::has(
            gpu,
            hipDeviceAttribute_t::hipDeviceAttributeVirtualMemoryManagementSupported,
        ) {
            return None;
        }
        let which = hipMemAllocationGranularity_flags::hipMemAllocationGranularityMinimum;
        // SAFETY: it reads the structure and writes one number.
        let granularity_at = |location| unsafe {
            ask!(
                gpu.hip,
                hipMemGetAllocationGranularity(&allocation(location, false), which)
            )
        };
        let granularity = LEAST_GRANULARITY.max(granularity_at(location(gpu)).ok()? as u64);
        Some(Self {
            gpu,
            pci,
            budget,
            granularity,
            has_host_memory: granularity_at(HOST_NODE).is_ok_and(|it| it as u64 <= granularity),
            // On RDNA4, Linux's driver is reported to return up to 2 ms early, and only now and then.
            settling: match generation {
                Generation::Gfx12 if cfg!(unix) => Duration::from_millis(4),
                _ => Duration::ZERO,
            },
        })
    }

    fn create_at(
        &self,
        location: hipMemLocation,
        bytes: u64,
        shareable: bool,
    ) -> Result<Box<dyn Physical>> {
        let (hip, is_on_host) = (self.gpu.select()?, location.type_ == HOST_NODE.type_);
        // SAFETY: it reads the structure and writes one handle.
        let handle = unsafe {
            ask!(
                hip,
                hipMemCreate(bytes as usize, &allocation(location, shareable), 0)
            )
        }?;
        Ok(Box::new(HipPhysical {
            hip,
            handle,
            bytes,
            is_on_host,
            _share: (!is_on_host)
                .then(|| self.budget.take(bytes).ok())
                .flatten(),
        }))
    }

    /// Takes one whole mapping.
    fn grant(
        &self,
        address: u64,
        bytes: u64,
        location: hipMemLocation,
        flags: hipMemAccessFlags,
    ) -> Result<()> {
        let rights = hipMemAccessDesc { location, flags };
        // SAFETY: HIP checks the range, and reads one structure.
        unsafe {
            call!(
                self.gpu.select()?,
                hipMemSetAccess(pointer(address), bytes as usize, &rights, 1)
            )
        }
    }
}

impl VirtualMemory for HipVirtualMemory {
    fn granularity(&self) -> u64 {
        self.granularity
    }

    fn is_shareable(&self) -> bool {
        cfg!(unix)
    }

    fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64> {
        let (hip, alignment) = (self.gpu.select()?, alignment.max(self.granularity));
        let reserve = |bytes: u64| {
            // SAFETY: it writes one pointer, and never replaces what is at the hint.
            unsafe {
                ask!(
                    hip,
                    hipMemAddressReserve(bytes as usize, alignment as usize, pointer(hint), 0)
                )
            }
            .map(|start| start as u64)
        };
        let start = reserve(bytes)?;
        if start.is_multiple_of(alignment) {
            return Ok(start);
        }
        // HIP 6 ignores the alignment.
        self.release(start, bytes)?;
        let bytes = bytes.checked_add(alignment).ok_or(Error::OutOfMemory)?;
        let start = reserve(bytes)?;
        let aligned = start.next_multiple_of(alignment);
        PADDED.lock().insert(aligned, (start, bytes));
        Ok(aligned)
    }

    fn release(&self, address: u64, bytes: u64) -> Result<()> {
        let (start, bytes) = PADDED.lock().remove(&address).unwrap_or((address, bytes));
        // SAFETY: it is a whole reservation, with nothing mapped.
        unsafe {
            call!(
                self.gpu.select()?,
                hipMemAddressFree(pointer(start), bytes as usize)
            )
        }
    }

    fn create(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        self.create_at(location(self.gpu), bytes, shareable)
    }

    fn has_host_memory(&self) -> bool {
        self.has_host_memory
    }

    fn create_on_host(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        backend_api::refuse_sharing_host_memory(shareable)?;
        self.create_at(HOST_NODE, bytes, false)
    }

    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()> {
        let &HipPhysical {
            handle, is_on_host, ..
        } = downcast(memory)?;
        // SAFETY: the range is reserved and free, and the memory is alive.
        unsafe {
            call!(
                self.gpu.select()?,
                hipMemMap(pointer(address), bytes as usize, 0, handle, 0)
            )
        }?;
        SEAMS.add(address + bytes);
        if is_on_host {
            let all = hipMemAccessFlags::hipMemAccessFlagsProtReadWrite;
            (self.grant(address, bytes, HOST_NODE, all))
                .inspect_err(|_| _ = self.unmap(address, bytes))?;
        }
        Ok(())
    }

    fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: it is one whole mapping. HIP 6 would crash on anything else.
        unsafe {
            call!(
                self.gpu.select()?,
                hipMemUnmap(pointer(address), bytes as usize)
            )
        }?;
        SEAMS.remove(address + bytes);
        Ok(())
    }

    fn set_access(&self, address: u64, bytes: u64, access: Access) -> Result<()> {
        let flags = match access {
            Access::None => hipMemAccessFlags::hipMemAccessFlagsProtNone,
            Access::Read => hipMemAccessFlags::hipMemAccessFlagsProtRead,
            Access::ReadWrite => hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
        };
        let result = self.grant(address, bytes, location(self.gpu), flags);
        // HIP 7 compares the size with sums of the reservation's mappings, taken in no fixed order. That
        // refuses a pool that grows in unequal steps.
        match (result, &self.gpu.hip.hsa) {
            (Err(Error::InvalidValue), Some(hsa)) => {
                hsa.set_access(self.pci, address, bytes, flags.0)
            }
            (result, _) => result,
        }?;
        std::thread::sleep(self.settling);
        Ok(())
    }

    #[cfg(unix)]
    fn import(&self, mut file: std::fs::File) -> Result<Box<dyn Physical>> {
        use std::io::{Seek, SeekFrom};
        use std::os::fd::AsRawFd;

        let hip = self.gpu.select()?;
        // HIP does not say how large the memory is, but the kernel does.
        let bytes = file
            .seek(SeekFrom::End(0))
            .map_err(|_| Error::InvalidValue)?;
        let mut descriptor = file.as_raw_fd();
        let argument = if hip.version < (7, 1) {
            (&raw mut descriptor).cast()
        } else {
            pointer(descriptor as u64)
        };
        // SAFETY: it writes one handle, and takes the descriptor in the way of its version.
        let handle = unsafe { ask!(hip, hipMemImportFromShareableHandle(argument, FILE)) }?;
        Ok(Box::new(HipPhysical {
            hip,
            handle,
            bytes,
            is_on_host: false,
            _share: None,
        }))
    }
}

impl Physical for HipPhysical {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    #[cfg(unix)]
    fn export(&self) -> Result<std::fs::File> {
        use std::os::fd::{FromRawFd, RawFd};

        let mut descriptor: RawFd = -1;
        // SAFETY: HIP writes one new descriptor, which is then ours.
        unsafe {
            call!(
                self.hip,
                hipMemExportToShareableHandle((&raw mut descriptor).cast(), self.handle, FILE, 0)
            )?;
            Ok(std::fs::File::from_raw_fd(descriptor))
        }
    }
}

impl Drop for HipPhysical {
    fn drop(&mut self) {
        // SAFETY: this object owns the handle.
        let _ = unsafe { call!(self.hip, hipMemRelease(self.handle)) };
    }
}
