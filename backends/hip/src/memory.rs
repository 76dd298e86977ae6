use crate::Gpu;
use crate::error::{ask, call};
use backend_api::{Error, IpcHandle, Memory, MemoryKind, Result, Share};
use hip_runtime_sys::*;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

/// HIP rounds sizes up without checking for overflow. No machine has this much.
const TOO_MUCH: u64 = 1 << 47;

pub fn pointer(address: u64) -> *mut c_void {
    address as *mut c_void
}

enum Origin {
    Allocated(MemoryKind),
    Registered { host_address: u64 },
    Imported,
}

pub struct HipMemory {
    gpu: Gpu,
    address: u64,
    bytes: u64,
    origin: Origin,
    pub share: Option<Share>,
}

impl HipMemory {
    pub fn allocate(gpu: Gpu, kind: MemoryKind, bytes: u64) -> Result<Self> {
        const PINNED: u32 = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
        if bytes >= TOO_MUCH {
            return Err(Error::OutOfMemory);
        }
        let (hip, size) = (gpu.select()?, bytes as usize);
        // SAFETY: each writes one pointer.
        let start: *mut c_void = unsafe {
            match kind {
                MemoryKind::Device => ask!(hip, hipMalloc(size)),
                MemoryKind::Pinned => ask!(hip, hipHostMalloc(size, PINNED)),
                MemoryKind::Managed => ask!(hip, hipMallocManaged(size, hipMemAttachGlobal)),
            }
        }?;
        Ok(Self {
            gpu,
            address: start as u64,
            bytes,
            origin: Origin::Allocated(kind),
            share: None,
        })
    }

    pub fn register(gpu: Gpu, host_address: u64, bytes: u64) -> Result<Self> {
        const FLAGS: u32 = hipHostRegisterPortable | hipHostRegisterMapped;
        let (hip, start) = (gpu.select()?, pointer(host_address));
        // SAFETY: HIP only pins the range, and fails if it is not mapped.
        unsafe { call!(hip, hipHostRegister(start, bytes as usize, FLAGS)) }?;
        let mut memory = Self {
            gpu,
            address: 0,
            bytes,
            origin: Origin::Registered { host_address },
            share: None,
        };
        // SAFETY: it writes one pointer.
        memory.address = unsafe { ask!(hip, hipHostGetDevicePointer(start, 0)) }? as u64;
        Ok(memory)
    }

    pub fn import(gpu: Gpu, handle: &IpcHandle) -> Result<Self> {
        let hip = gpu.select()?;
        let handle = hipIpcMemHandle_t {
            reserved: handle.map(|byte| byte as c_char),
        };
        // SAFETY: it writes one pointer, and the kernel's driver checks the handle.
        let start = unsafe {
            ask!(
                hip,
                hipIpcOpenMemHandle(handle, hipIpcMemLazyEnablePeerAccess)
            )
        }?;
        let mut memory = Self {
            gpu,
            address: start as u64,
            bytes: 0,
            origin: Origin::Imported,
            share: None,
        };
        let (mut base, mut size) = (null_mut(), 0);
        // SAFETY: it writes one pointer and one number.
        unsafe {
            call!(
                hip,
                hipMemGetAddressRange(&raw mut base, &raw mut size, start)
            )
        }?;
        memory.bytes = base as u64 + size as u64 - memory.address;
        Ok(memory)
    }
}

// SAFETY: pinned and managed memory is mapped for the host until it is dropped, and the program keeps
// the memory that it registered.
unsafe impl Memory for HipMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        match self.origin {
            Origin::Allocated(MemoryKind::Device) | Origin::Imported => None,
            Origin::Allocated(_) => Some(self.address),
            Origin::Registered { host_address } => Some(host_address),
        }
    }

    fn export(&self) -> Result<IpcHandle> {
        // SAFETY: it writes one handle, for an allocation that is alive.
        let handle: hipIpcMemHandle_t = unsafe {
            ask!(
                self.gpu.select()?,
                hipIpcGetMemHandle(pointer(self.address))
            )
        }?;
        Ok(handle.reserved.map(|byte| byte as u8))
    }
}

impl Drop for HipMemory {
    fn drop(&mut self) {
        let Ok(hip) = self.gpu.select() else { return };
        let start = pointer(self.address);
        // SAFETY: this object owns the memory, and the work that used it has ended.
        let _ = unsafe {
            match self.origin {
                Origin::Allocated(MemoryKind::Pinned) => call!(hip, hipHostFree(start)),
                Origin::Allocated(_) => call!(hip, hipFree(start)),
                Origin::Registered { host_address } => {
                    call!(hip, hipHostUnregister(pointer(host_address)))
                }
                Origin::Imported => call!(hip, hipIpcCloseMemHandle(start)),
            }
        };
    }
}
