//! The CUDA driver, opened at run time as NVIDIA's library does.

use crate::{Error, Result};
use cuda_types::*;
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

const NAME: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// Declares a table of a library's functions, and how to fill it.
macro_rules! functions {
    ($table:ident -> $result:ty: $($name:ident($($type:ty),*);)*) => {
        pub struct $table {
            $(pub $name: unsafe extern "system" fn($($type),*) -> $result,)*
        }

        impl $table {
            /// The library stays loaded for good.
            fn load(library: libloading::Library) -> Option<Self> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the signatures are those of the library's header.
                Some(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }.ok()?,)* })
            }
        }
    };
}
pub(crate) use functions;

functions! {
    Driver -> CUresult:
    cuInit(u32);
    cuGetExportTable(*mut *const c_void, *const [u8; 16]);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetId(CUcontext, *mut u64);
    cuModuleLoadData(*mut CUmodule, *const c_char);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *const *const c_void, *const *const c_void);
    cuStreamSynchronize(CUstream);
    cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *const u64);
    cuMemAllocFromPoolAsync(*mut u64, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(u64, CUstream);
    cuMemcpyAsync(u64, u64, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
}

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| {
            // SAFETY: the driver's initialisers ask nothing of the process.
            let driver = Driver::load(unsafe { Library::new(NAME) }.ok()?)?;
            // SAFETY: it takes only flags.
            unsafe { (driver.cuInit)(0) }.ok().map(|()| driver)
        });
        DRIVER.as_ref().ok_or(Error::NotInitialised(
            "the CUDA driver is missing or has no device",
        ))
    }

    /// The id of the thread's context. If it has none it gets `usual`, or else a primary context, as in the runtime.
    pub fn bind_context(&self, usual: Option<CUcontext>) -> Result<(CUcontext, u64)> {
        // SAFETY: each call gets handles, which the driver checks, and a place for its answer.
        unsafe {
            let identify = |context| Ok((context, self.id_of(context)?));
            let current = answer(|context| (self.cuCtxGetCurrent)(context))?;
            identify(current).or_else(|_: Error| {
                let context = match usual {
                    Some(context) => context,
                    None => {
                        let device = answer(|device| (self.cuCtxGetDevice)(device)).unwrap_or(0);
                        answer(|context| (self.cuDevicePrimaryCtxRetain)(context, device))?
                    }
                };
                (self.cuCtxSetCurrent)(context)?;
                identify(context)
            })
        }
    }

    /// A context gets a new one when it is reset.
    pub fn id_of(&self, context: CUcontext) -> Result<u64> {
        // SAFETY: the driver checks the handle, and writes one number.
        answer(|id| unsafe { (self.cuCtxGetId)(context, id) })
    }

    /// Freeing memory waits for a context's streams. Unlike `cuCtxSynchronize`, it spoils no capture.
    pub fn wait_for(&self, context: CUcontext) -> Result {
        // SAFETY: each call gets a handle or an address, which the driver checks, or a place for its answer.
        unsafe {
            (self.cuCtxPushCurrent_v2)(context)?;
            let waited = self.unobserved(|| {
                let address = answer(|address| (self.cuMemAlloc_v2)(address, 1))?;
                Ok((self.cuMemFree_v2)(address)?)
            });
            answer(|context| (self.cuCtxPopCurrent_v2)(context)).and(waited)
        }
    }

    /// Does set-up that no stream's capture should take for the program's own work.
    pub fn unobserved<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it exchanges one value.
        let mut exchange = || unsafe { (self.cuThreadExchangeStreamCaptureMode)(&raw mut mode) };
        exchange()?;
        let result = work();
        exchange()?;
        result
    }
}

/// What a call writes to the place that it is given.
pub fn answer<T: Default>(call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}
