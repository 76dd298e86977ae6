//! Device memory as a file descriptor, for another process.

use crate::handle::{Extension, call, output, tagged};
use crate::sys::{
    ze_external_memory_type_flag_t as FileKind, ze_relaxed_allocation_limits_exp_flag_t as Relaxed,
    ze_structure_type_t as Tag,
};
use crate::{Buffer, Context, Device, Error, Placement, Result};
use std::ffi::c_void;
use std::ptr;

const KIND: u32 = FileKind::ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF.0;
/// `ZE_MEMORY_COMPRESSION_HINTS_EXT_FLAG_UNCOMPRESSED`.
const UNCOMPRESSED: u32 = 2;

impl Device {
    /// Whether [`Buffer::shareable`] and [`Buffer::open`] work.
    pub fn can_share_memory(self) -> bool {
        let mut found = tagged!(
            ze_device_external_memory_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES
        );
        // SAFETY: the device is live, and the structure has its tag.
        let asked = unsafe {
            call!(zeDeviceGetExternalMemoryProperties(
                self.as_ffi(),
                &mut found
            ))
        };
        asked.is_ok()
            && found.memoryAllocationImportTypes & found.memoryAllocationExportTypes & KIND != 0
    }
}

impl<'c> Buffer<'c, u8> {
    /// Intel's driver would otherwise pool it with others or compress it, of which a file tells nothing.
    pub fn shareable(context: &'c Context, device: Device, bytes: usize) -> Result<Self> {
        let plain = Extension::new(
            Tag::ZE_STRUCTURE_TYPE_MEMORY_COMPRESSION_HINTS_EXT_DESC,
            UNCOMPRESSED,
        );
        let export = crate::sys::ze_external_memory_export_desc_t {
            stype: Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
            pNext: ptr::from_ref(&plain).cast(),
            flags: KIND,
        };
        // SAFETY: it is a chain of tagged structures.
        unsafe { Self::extended(context, device, bytes, ptr::from_ref(&export).cast()) }
    }

    /// The file of a [`shareable`](Self::shareable) buffer, which stays the driver's.
    pub fn file(&self, context: &Context) -> Result<i32> {
        let mut export = Extension::new(
            Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
            [KIND as i32, -1],
        );
        let mut properties = tagged!(
            ze_memory_allocation_properties_t,
            ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
            pNext: (&raw mut export).cast(),
        );
        // SAFETY: the handles are live, and both structures have their tags.
        unsafe {
            call!(zeMemGetAllocProperties(
                context.as_ffi(),
                self.as_ffi().cast(),
                &mut properties,
                ptr::null_mut()
            ))
        }?;
        Some(export.fields[1])
            .filter(|&file| file >= 0)
            .ok_or(Error::Invalid("the driver cannot export memory"))
    }

    /// Some drivers close the file, and some don't.
    ///
    /// # Safety
    /// The file is that of a buffer of this size, on this device.
    pub unsafe fn open(
        context: &'c Context,
        device: Device,
        file: i32,
        bytes: usize,
    ) -> Result<Self> {
        let import = Extension::new(
            Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
            [KIND as i32, file],
        );
        // SAFETY: it is a tagged structure.
        unsafe { Self::extended(context, device, bytes, ptr::from_ref(&import).cast()) }
    }

    unsafe fn extended(
        context: &'c Context,
        device: Device,
        bytes: usize,
        extensions: *const c_void,
    ) -> Result<Self> {
        let relaxed = crate::sys::ze_relaxed_allocation_limits_exp_desc_t {
            stype: Tag::ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            pNext: extensions,
            flags: Relaxed::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
        };
        let description = tagged!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: ptr::from_ref(&relaxed).cast());
        // SAFETY: the handles are live, the descriptions outlive the call, and the memory is ours.
        unsafe {
            let start = output(|start: &mut *mut c_void| {
                call!(zeMemAllocDevice(
                    context.as_ffi(),
                    &description,
                    bytes,
                    crate::buffer::ALIGNMENT,
                    device.as_ffi(),
                    start
                ))
            })?;
            Self::from_ffi(context, Placement::Device(device), start.cast(), bytes)
        }
    }
}
