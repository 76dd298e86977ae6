use crate::handle::{call, output, owns, tagged};
use crate::sys::*;
use crate::{Buffer, Error, Pod, Result};
use std::cell::Cell;
use std::marker::PhantomData;

/// An entry point with its arguments and group size, of which each launch takes a copy.
///
/// It borrows its module, and each buffer that was ever its argument. One thread uses it at a time.
#[derive(Debug)]
pub struct Kernel<'a> {
    raw: ze_kernel_handle_t,
    borrows: PhantomData<Cell<&'a ()>>,
}
owns!(Kernel<'_>, ze_kernel_handle_t, zeKernelDestroy);

impl<'a> Kernel<'a> {
    pub fn set_buffer<T: Pod>(&self, index: u32, buffer: &'a Buffer<'_, T>) -> Result<()> {
        self.set_value(index, buffer.as_ffi() as usize)
    }

    pub fn set_value<T: Pod>(&self, index: u32, value: T) -> Result<()> {
        self.set_bytes(index, bytemuck::bytes_of(&value))
    }

    pub fn set_bytes(&self, index: u32, value: &[u8]) -> Result<()> {
        if value.is_empty() {
            return Err(Error::Invalid("an argument has no bytes"));
        }
        let (bytes, start) = (value.len(), value.as_ptr().cast());
        // SAFETY: the driver copies the bytes before it returns.
        unsafe { call!(zeKernelSetArgumentValue(self.raw, index, bytes, start)) }
    }

    /// Gives each group this much local memory, for an argument that points to some.
    pub fn set_local_memory(&self, index: u32, bytes: usize) -> Result<()> {
        // SAFETY: the kernel is live.
        unsafe {
            call!(zeKernelSetArgumentValue(
                self.raw,
                index,
                bytes,
                std::ptr::null()
            ))
        }
    }

    pub fn set_group_size(&self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is live.
        unsafe { call!(zeKernelSetGroupSize(self.raw, x, y, z)) }
    }

    /// Lets the kernel reach buffers that are not its arguments.
    pub fn allow_indirect_access(&self) -> Result<()> {
        use ze_kernel_indirect_access_flag_t as Flag;
        let all = Flag::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0
            | Flag::ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
            | Flag::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0;
        // SAFETY: the kernel is live.
        unsafe { call!(zeKernelSetIndirectAccess(self.raw, all)) }
    }

    pub fn properties(&self) -> Result<ze_kernel_properties_t> {
        let mut properties = tagged!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        // SAFETY: the kernel is live, and the structure has its tag.
        unsafe { call!(zeKernelGetProperties(self.raw, &mut properties)) }.map(|()| properties)
    }

    /// How many groups the device runs at once, with the size and local memory that are set.
    pub fn max_cooperative_groups(&self) -> Result<u32> {
        // SAFETY: the kernel is live.
        output(|count| unsafe { call!(zeKernelSuggestMaxCooperativeGroupCount(self.raw, count)) })
    }
}
