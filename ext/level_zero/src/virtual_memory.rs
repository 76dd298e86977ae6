//! Addresses and memory as separate things. Sizes and addresses are multiples of the page size.

use crate::handle::{Extension, call, output, tagged};
use crate::sys::{
    ze_external_memory_type_flag_t as FileKind, ze_memory_access_attribute_t as Access,
    ze_physical_mem_flag_t as Flag, ze_physical_mem_handle_t, ze_structure_type_t as Tag,
};
use crate::{Context, Device, Error, Result};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;

/// Addresses with no memory behind them, until [`Context::map`].
#[derive(Debug)]
pub struct Reservation<'c> {
    context: &'c Context,
    addresses: Range<usize>,
}

impl<'c> Reservation<'c> {
    /// `hint` is a wished-for address, or 0.
    pub fn new(context: &'c Context, bytes: usize, hint: usize) -> Result<Self> {
        // SAFETY: the context is live.
        let start = output(|start: &mut *mut c_void| unsafe {
            call!(zeVirtualMemReserve(
                context.as_ffi(),
                hint as _,
                bytes,
                start
            ))
        })? as usize;
        let addresses = start..start + bytes;
        Ok(Self { context, addresses })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let (start, bytes) = (self.addresses.start as _, self.addresses.len());
        // SAFETY: the addresses are ours, and whoever mapped memory there has unmapped it.
        let _ = unsafe { call!(zeVirtualMemFree(self.context.as_ffi(), start, bytes)) };
    }
}

/// Memory without an address.
#[derive(Debug)]
pub struct PhysicalMemory<'c> {
    context: &'c Context,
    raw: ze_physical_mem_handle_t,
}

/// Names memory by a file descriptor.
fn file_extension(tag: Tag, file: i32) -> Extension<[i32; 2]> {
    let kind = FileKind::ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD;
    Extension::new(tag, [kind.0 as i32, file])
}

impl<'c> PhysicalMemory<'c> {
    pub fn new(context: &'c Context, device: Device, bytes: usize) -> Result<Self> {
        Self::create(context, device, bytes, 0, None)
    }

    /// It needs version 1.11 of the interface. An older driver may ignore the flag.
    pub fn on_host(context: &'c Context, device: Device, bytes: usize) -> Result<Self> {
        let flags = Flag::ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST.0;
        Self::create(context, device, bytes, flags, None)
    }

    /// Another handle to the same memory. Intel's driver maps each handle only once.
    ///
    /// It frees nothing, since that driver gives up the memory with the first handle that is destroyed.
    ///
    /// # Safety
    /// `device` and `bytes` are this memory's. The result is not used once this is dropped.
    pub unsafe fn alias(&self, device: Device, bytes: usize) -> Result<ManuallyDrop<Self>> {
        Self::create(self.context, device, bytes, 0, Some(self.file()?)).map(ManuallyDrop::new)
    }

    /// Opens what [`file`](Self::file) gave in another process.
    ///
    /// # Safety
    /// `device` and `bytes` are that memory's.
    pub unsafe fn open(
        context: &'c Context,
        device: Device,
        bytes: usize,
        file: i32,
    ) -> Result<Self> {
        Self::create(context, device, bytes, 0, Some(file))
    }

    /// The file stays the driver's.
    pub fn file(&self) -> Result<i32> {
        let mut exported = file_extension(Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, -1);
        let mut properties = tagged!(
            ze_physical_mem_properties_t,
            ZE_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES,
            pNext: (&raw mut exported).cast(),
        );
        let context = self.context.as_ffi();
        // SAFETY: the handles are live, and both structures have their tags. The file stays the driver's.
        unsafe {
            call!(zePhysicalMemGetProperties(
                context,
                self.raw,
                &mut properties
            ))
        }?;
        match exported.fields {
            [_, ..0] => Err(Error::Invalid("the driver cannot export physical memory")),
            [_, file] => Ok(file),
        }
    }

    fn create(
        context: &'c Context,
        device: Device,
        bytes: usize,
        flags: u32,
        file: Option<i32>,
    ) -> Result<Self> {
        let imported =
            file.map(|it| file_extension(Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, it));
        let mut description = tagged!(
            ze_physical_mem_desc_t,
            ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC,
            pNext: imported.as_ref().map_or(ptr::null(), ptr::from_ref).cast(),
            size: bytes,
        );
        description.flags = flags;
        // SAFETY: the context and the device are live, and the descriptions outlive the call.
        let raw = output(|raw| unsafe {
            call!(zePhysicalMemCreate(
                context.as_ffi(),
                device.as_ffi(),
                &mut description,
                raw
            ))
        })?;
        Ok(Self { context, raw })
    }

    /// The handle, which stays this object's.
    pub fn as_ffi(&self) -> ze_physical_mem_handle_t {
        self.raw
    }
}

impl Drop for PhysicalMemory<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and whoever mapped it has unmapped it.
        let _ = unsafe { call!(zePhysicalMemDestroy(self.context.as_ffi(), self.raw)) };
    }
}

impl Context {
    /// The page size for physical memory of about this many bytes.
    pub fn page_size(&self, device: Device, bytes: usize) -> Result<usize> {
        // SAFETY: the context and the device are live.
        output(|size| unsafe {
            call!(zeVirtualMemQueryPageSize(
                self.as_ffi(),
                device.as_ffi(),
                bytes,
                size
            ))
        })
    }

    /// Puts the start of the memory at these addresses.
    ///
    /// # Safety
    /// They are an unused part of a reservation, and are unmapped before it or the memory is dropped.
    pub unsafe fn map(
        &self,
        at: Range<usize>,
        memory: &PhysicalMemory<'_>,
        access: Access,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(zeVirtualMemMap(
                self.as_ffi(),
                at.start as _,
                at.len(),
                memory.raw,
                0,
                access
            ))
        }
    }

    /// # Safety
    /// The addresses are one whole mapping, which no running command uses.
    pub unsafe fn unmap(&self, at: Range<usize>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(zeVirtualMemUnmap(self.as_ffi(), at.start as _, at.len())) }
    }

    /// # Safety
    /// The addresses are one whole mapping, to which no running command needs more access.
    pub unsafe fn set_access(&self, at: Range<usize>, access: Access) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(zeVirtualMemSetAccessAttribute(
                self.as_ffi(),
                at.start as _,
                at.len(),
                access
            ))
        }
    }
}
