//! What the library keeps for a context. It outlives handles, since graphs and queued work use it.

use crate::Result;
use crate::driver::{Driver, answer};
use crate::kernels::{ENTRY, Kernel};
use crate::native::Native;
use cuda_types::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// So much scratch memory is kept between calls.
const KEPT_BYTES: u64 = 32 << 20;

pub struct Device {
    pub driver: &'static Driver,
    context: CUcontext,
    pub ordinal: CUdevice,
    pub multiprocessors: i64,
    pub native: Option<Native>,
    functions: Mutex<FxHashMap<Kernel, CUfunction>>,
}

impl Device {
    /// That of the thread's context, with the context. See [`Driver::bind_context`] for `usual`.
    pub fn current(usual: Option<CUcontext>) -> Result<(CUcontext, Arc<Self>)> {
        static BY_CONTEXT: Mutex<BTreeMap<u64, Arc<Device>>> = Mutex::new(BTreeMap::new());
        let driver = Driver::get()?;
        let (context, id) = driver.bind_context(usual)?;
        let mut known = BY_CONTEXT.lock();
        let device = match known.get(&id) {
            Some(device) => device.clone(),
            None => {
                known.retain(|&id, device| driver.id_of(device.context) == Ok(id));
                let device = Arc::new(driver.unobserved(|| Self::new(driver, context))?);
                known.entry(id).or_insert(device).clone()
            }
        };
        Ok((context, device))
    }

    fn new(driver: &'static Driver, context: CUcontext) -> Result<Self> {
        const COUNT: CUdevice_attribute =
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        // SAFETY: each call writes one number.
        let (ordinal, multiprocessors) = unsafe {
            let ordinal = answer(|ordinal| (driver.cuCtxGetDevice)(ordinal))?;
            (
                ordinal,
                answer(|count| (driver.cuDeviceGetAttribute)(count, COUNT, ordinal))?,
            )
        };
        Ok(Self {
            driver,
            context,
            ordinal,
            multiprocessors: multiprocessors.into(),
            native: Native::find(driver)?,
            functions: Mutex::default(),
        })
    }

    pub fn function(&self, kernel: &Kernel) -> Result<CUfunction> {
        let mut functions = self.functions.lock();
        if let Some(&function) = functions.get(kernel) {
            return Ok(function);
        }
        let function = self.driver.unobserved(|| {
            let module = load_module(self.driver, kernel.ptx())?;
            // SAFETY: the name ends in a NUL.
            answer(|found| unsafe {
                (self.driver.cuModuleGetFunction)(found, module, ENTRY.as_ptr())
            })
        })?;
        functions.insert(*kernel, function);
        Ok(function)
    }

    /// Our own, so that the program's pools keep their settings and figures. It outlives contexts.
    pub fn pool(&self) -> Result<CUmemoryPool> {
        static POOLS: Mutex<BTreeMap<CUdevice, CUmemoryPool>> = Mutex::new(BTreeMap::new());
        let mut pools = POOLS.lock();
        if let Some(&pool) = pools.get(&self.ordinal) {
            return Ok(pool);
        }
        let mut properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            ..Default::default()
        };
        properties.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.id = self.ordinal;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pointers are to values of the types that the calls expect.
        let created = self.driver.unobserved(|| unsafe {
            let pool = answer(|pool| (self.driver.cuMemPoolCreate)(pool, &properties))?;
            (self.driver.cuMemPoolSetAttribute)(pool, threshold, &KEPT_BYTES)?;
            Ok(pool)
        })?;
        Ok(*pools.entry(self.ordinal).or_insert(created))
    }
}

pub fn load_module(driver: &Driver, mut ptx: String) -> Result<CUmodule> {
    ptx.push('\0');
    // SAFETY: the text ends in a NUL.
    answer(|module| unsafe { (driver.cuModuleLoadData)(module, ptx.as_ptr().cast()) })
}
