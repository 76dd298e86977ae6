use crate::handle::{call, output, owns, tagged};
use crate::sys::ze_context_handle_t;
use crate::{Driver, Result};
use std::marker::PhantomData;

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
}
