//! The few calls of the driver API that the self-test makes, as any program would.

use anyhow::{Context, Result, bail};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

/// A CUDA driver is never unloaded: it has threads of its own.
pub struct Driver(ManuallyDrop<Library>);

macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        let function = $driver.0.get::<unsafe extern "system" fn($($type),*) -> c_uint>(name.as_bytes())?;
        $driver.check(name, function($($argument),*))
    }};
}

impl Driver {
    /// Makes the device's primary context current on this thread.
    pub fn open(library: &Path, device: u16) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the library is our own driver, and the signatures are those of `cuda.h`.
        unsafe {
            let driver = Self(ManuallyDrop::new(Library::new(library)?));
            call!(driver, cuInit(0 => c_uint))?;
            call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device.into() => c_int))
                .with_context(|| format!("device {device}"))?;
            call!(driver, cuCtxSetCurrent(context => Handle))?;
            Ok(driver)
        }
    }

    /// Launches `test(out, in)`. `out` is zeroed and twice as long as `in`; its first half comes back.
    pub fn run(&self, ptx: &str, blocks: usize, threads: usize, input: &[u32]) -> Result<Vec<u32>> {
        let (ptx, bytes) = (CString::new(ptx)?, size_of_val(input));
        let (mut module, mut kernel, mut memory) = (null_mut(), null_mut(), 0);
        let mut output = vec![0_u32; input.len()];
        // SAFETY: the signatures are those of `cuda.h`, and each buffer holds the bytes stated.
        unsafe {
            call!(self, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr() => *const c_char))?;
            call!(self, cuModuleGetFunction(&mut kernel => *mut Handle, module => Handle, c"test".as_ptr() => *const c_char))?;
            call!(self, cuMemAlloc_v2(&mut memory => *mut u64, 3 * bytes => usize))?;
            let out = memory + bytes as u64;
            call!(self, cuMemcpyHtoD_v2(memory => u64, input.as_ptr() => *const u32, bytes => usize))?;
            call!(self, cuMemsetD8_v2(out => u64, 0 => u8, 2 * bytes => usize))?;
            let arguments = [&raw const out, &raw const memory];
            call!(self, cuLaunchKernel(
                kernel => Handle,
                blocks as c_uint => c_uint, 1 => c_uint, 1 => c_uint,
                threads as c_uint => c_uint, 1 => c_uint, 1 => c_uint,
                0 => c_uint, null_mut() => Handle,
                arguments.as_ptr() => *const *const u64, null() => *const c_void
            ))?;
            call!(self, cuMemcpyDtoH_v2(output.as_mut_ptr() => *mut u32, out => u64, bytes => usize))?;
            call!(self, cuMemFree_v2(memory => u64))?;
            call!(self, cuModuleUnload(module => Handle))?;
        }
        Ok(output)
    }

    fn check(&self, function: &str, status: c_uint) -> Result<()> {
        type GetName = unsafe extern "system" fn(c_uint, *mut *const c_char) -> c_uint;
        if status == 0 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: the signature is that of `cuda.h`. On success it gives a static string.
        let name = unsafe {
            let known = self.0.get::<GetName>(b"cuGetErrorName")?(status, &mut name) == 0;
            if known {
                CStr::from_ptr(name)
            } else {
                c"an unknown error"
            }
        };
        bail!("{function} gave {} ({status})", name.to_string_lossy())
    }
}
