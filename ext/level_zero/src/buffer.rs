use crate::handle::{call, output, tagged};
use crate::sys::ze_relaxed_allocation_limits_exp_flag_t as Relaxed;
use crate::{Context, Device, Error, Pod, Result};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// Enough for any vector access, and what CUDA programs count on.
pub(crate) const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Only the device can reach it.
    Device(Device),
    /// It moves between the host and the device as they use it.
    Shared(Device),
    /// Pinned memory of the host, which every device can reach.
    Host,
}

/// An array of plain data that kernels can use. Its first contents are unspecified.
///
/// It cannot be dropped while a list refers to it:
///
/// ```compile_fail,E0505
/// # use level_zero::*;
/// # fn example(context: &Context, device: Device) -> Result<()> {
/// let buffer = Buffer::<u32>::new(context, Placement::Device(device), 64)?;
/// let mut list = CommandList::new(context, device)?;
/// list.fill(&buffer, 7)?;
/// drop(buffer);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Buffer<'c, T: Pod> {
    context: &'c Context,
    start: NonNull<T>,
    len: usize,
    host_visible: bool,
}

// SAFETY: it owns its plain data, which the host changes only through `&mut self`.
unsafe impl<T: Pod> Send for Buffer<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Buffer<'_, T> {}

impl<'c, T: Pod> Buffer<'c, T> {
    /// It may be larger than the device's usual limit for one allocation. Kernels that use more
    /// than 4 GiB of it must be built with `-ze-opt-greater-than-4GB-buffer-required`.
    pub fn new(context: &'c Context, placement: Placement, len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes > 0);
        let bytes = bytes.ok_or(Error::Invalid("a buffer is empty, or too large to address"))?;
        let relaxed = tagged!(
            ze_relaxed_allocation_limits_exp_desc_t,
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            flags: Relaxed::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE.0,
        );
        let extension = ptr::from_ref(&relaxed).cast();
        let on_device = tagged!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: extension);
        let on_host = tagged!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: extension);
        let (raw, align) = (context.as_ffi(), ALIGNMENT.max(align_of::<T>()));
        // SAFETY: the handles are live, the descriptions outlive the call, and the memory is ours.
        unsafe {
            let start = output(|start: &mut *mut c_void| match placement {
                Placement::Device(device) => {
                    call!(zeMemAllocDevice(
                        raw,
                        &on_device,
                        bytes,
                        align,
                        device.as_ffi(),
                        start
                    ))
                }
                Placement::Shared(device) => {
                    call!(zeMemAllocShared(
                        raw,
                        &on_device,
                        &on_host,
                        bytes,
                        align,
                        device.as_ffi(),
                        start
                    ))
                }
                Placement::Host => call!(zeMemAllocHost(raw, &on_host, bytes, align, start)),
            })?;
            Self::from_ffi(context, placement, start.cast(), len)
        }
    }

    /// A copy of the data, in memory that the host can reach.
    pub fn from_slice(context: &'c Context, placement: Placement, data: &[T]) -> Result<Self> {
        let mut buffer = Self::new(context, placement, data.len())?;
        buffer.write(data).map(|()| buffer)
    }

    /// Lets devices reach whole pages of the program's own memory. It needs the extension
    /// `ZE_extension_external_memmap_sysmem`.
    ///
    /// # Safety
    /// The pages stay mapped while the buffer lives, and are in no other buffer.
    pub unsafe fn import(context: &'c Context, start: *mut T, len: usize) -> Result<Self> {
        let bytes = len * size_of::<T>();
        let pages = tagged!(
            ze_external_memmap_sysmem_ext_desc_t,
            ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
            pSystemMemory: start.cast(),
            size: bytes as u64,
        );
        let extension = ptr::from_ref(&pages).cast();
        let on_host = tagged!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: extension);
        // SAFETY: the caller's promise. The descriptions outlive the call.
        let buffer = unsafe {
            let found = output(|found: &mut *mut c_void| {
                call!(zeMemAllocHost(context.as_ffi(), &on_host, bytes, 0, found))
            })?;
            Self::from_ffi(context, Placement::Host, found.cast(), len)?
        };
        // A driver that does not know the extension gives new memory.
        (buffer.as_ffi() == start)
            .then_some(buffer)
            .ok_or(Error::Invalid("the driver cannot import the host's memory"))
    }

    #[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    fn host_pointer(&self) -> Result<*mut T> {
        self.host_visible
            .then_some(self.as_ffi())
            .ok_or(Error::Invalid("the host cannot reach device memory"))
    }

    /// Replaces the whole contents of a host or shared buffer.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        if data.len() != self.len {
            return Err(Error::Invalid("the data and the buffer differ in length"));
        }
        // SAFETY: the memory is the host's to write, and no list has borrowed it.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), self.host_pointer()?, self.len) };
        Ok(())
    }

    /// The contents of a host or shared buffer.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.len];
        // SAFETY: the memory is the host's to read, and any bits are a `T`.
        unsafe { ptr::copy_nonoverlapping(self.host_pointer()?, data.as_mut_ptr(), self.len) };
        Ok(data)
    }

    /// The address, which stays this buffer's.
    pub fn as_ffi(&self) -> *mut T {
        self.start.as_ptr()
    }

    /// The address, which the caller now has to give to `zeMemFree`.
    pub fn into_ffi(self) -> *mut T {
        std::mem::ManuallyDrop::new(self).as_ffi()
    }

    /// # Safety
    /// `start` is an allocation of this context, size and placement that nothing else will free.
    pub unsafe fn from_ffi(
        context: &'c Context,
        placement: Placement,
        start: *mut T,
        len: usize,
    ) -> Result<Self> {
        Ok(Self {
            context,
            start: NonNull::new(start).ok_or(Error::Invalid("a buffer's address is null"))?,
            len,
            host_visible: !matches!(placement, Placement::Device(_)),
        })
    }
}

impl<T: Pod> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and whatever uses it has borrowed this buffer.
        let _ = unsafe { call!(zeMemFree(self.context.as_ffi(), self.as_ffi().cast())) };
    }
}
