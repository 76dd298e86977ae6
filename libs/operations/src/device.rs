//! What a library keeps for a context.

use crate::providers::Providers;
use crate::{Error, Result};
use cuda_types::*;
use library_kernels::Kernel;
use library_kernels::product::Abilities;
use library_runtime::{Driver, Kernels, PerContext, Strengths, answer};
use std::ops::Range;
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
    pub abilities: Abilities,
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
            abilities: abilities(driver, count.into()),
            providers: Providers::find(driver)?,
            kernels: Kernels::default(),
        })
    }

    pub(crate) fn load(&self, kernel: &impl Kernel) -> Result<Loaded> {
        let driver = self.driver;
        Ok(self.kernels.get(driver, kernel, || {
            let text = kernel.text();
            let function = driver.function(driver.load_ptx(&text.ptx)?, kernel.name())?;
            Ok((function, text.fields.into()))
        })?)
    }
}

/// A kernel's function, and the bytes of its arguments that it takes.
type Loaded = (CUfunction, Arc<[Range<usize>]>);

fn abilities(driver: &Driver, multiprocessors: i64) -> Abilities {
    // Any other driver is NVIDIA's.
    let strengths = library_runtime::strengths(driver).unwrap_or(Strengths {
        shared_bytes: 48 << 10,
        has_many_registers: true,
        matrix_units: [true; 4],
        loads_fragments: true,
        repeats_fragments: false,
    });
    Abilities {
        multiprocessors,
        shared_bytes: strengths.shared_bytes.into(),
        has_many_registers: strengths.has_many_registers,
        matrix_units: strengths.matrix_units,
        loads_fragments: strengths.loads_fragments,
        repeats_fragments: strengths.repeats_fragments,
    }
}
