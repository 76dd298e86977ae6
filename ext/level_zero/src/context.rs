use crate::handle::{call, output, owns, tagged};
use crate::sys::ze_context_handle_t;
use crate::{Device, Driver, Result};
use std::marker::PhantomData;
use std::ops::Range;

/// The scope in which all of a driver's devices share memory and events.
#[derive(Debug)]
pub struct Context {
    raw: ze_context_handle_t,
    borrows: PhantomData<()>,
}
owns!(Context, ze_context_handle_t, zeContextDestroy);

impl Context {
    pub fn new(driver: Driver) -> Result<Self> {
        let description = tagged!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        // SAFETY: the driver is live, and the new handle is ours.
        unsafe {
            output(|raw| call!(zeContextCreate(driver.as_ffi(), &description, raw)))
                .map(|raw| Self::from_ffi(raw))
        }
    }

    /// Lets a device's kernels reach an allocation that is not among their arguments, until it is freed.
    ///
    /// # Safety
    /// The addresses are one whole allocation or mapping.
    pub unsafe fn make_resident(&self, device: Device, at: Range<usize>) -> Result<()> {
        let (device, start, bytes) = (device.as_ffi(), at.start as _, at.len());
        // SAFETY: the caller's promise.
        unsafe { call!(zeContextMakeMemoryResident(self.raw, device, start, bytes)) }
    }
}
