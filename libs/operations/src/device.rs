//! What a library keeps for a context.

use crate::providers::Providers;
use crate::{Error, Result};
use cuda_types::*;
use library_kernels::Kernel;
use library_runtime::{Driver, Kernels, PerContext, answer};
use std::sync::Arc;

pub fn driver() -> Result<&'static Driver> {
    library_runtime::driver().ok_or(Error::NotInitialised(
        "the CUDA driver is missing or has no device",
    ))
}

pub struct Device {
    pub driver: &'static Driver,
    pub ordinal: CUdevice,
    pub multiprocessors: i64,
    pub(crate) providers: Providers,
    kernels: Kernels,
}

impl Device {
    /// The thread's current context and its state. A thread with no context is bound to `usual`.
    pub fn current(usual: Option<CUcontext>) -> Result<(CUcontext, Arc<Self>)> {
        static ALL: PerContext<Device> = PerContext::new();
        let driver = driver()?;
        ALL.current(driver, usual, || Self::new(driver))
    }

    fn new(driver: &'static Driver) -> Result<Self> {
        const COUNT: CUdevice_attribute =
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        // SAFETY: it writes one number.
        let ordinal = answer(|ordinal| unsafe { driver.cuCtxGetDevice(ordinal) })?;
        // SAFETY: as above.
        let count = answer(|count| unsafe { driver.cuDeviceGetAttribute(count, COUNT, ordinal) })?;
        Ok(Self {
            driver,
            ordinal,
            multiprocessors: count.into(),
            providers: Providers::find(driver)?,
            kernels: Kernels::default(),
        })
    }

    pub(crate) fn function(&self, kernel: &impl Kernel) -> Result<CUfunction> {
        Ok(self
            .kernels
            .get(self.driver, kernel, kernel.name(), || kernel.ptx())?)
    }
}
