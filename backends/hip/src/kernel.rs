use crate::error::{self, ask, call};
use crate::{Gpu, gate};
use backend_api::{Error, Kernel, KernelResources, Launch, Result};
use hip_runtime_sys::hipFunction_attribute as Attribute;
use hip_runtime_sys::*;
use parking_lot::Mutex;
use ptx_abi::CompiledKernel;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

pub struct HipKernel {
    module: Module,
    pub function: hipFunction_t,
    resources: KernelResources,
    /// The shared memory that the code object reserves. HIP adds what a launch asks for.
    reserved_shared: u32,
    /// Only for a kernel whose depth of calls is not known.
    stack: Option<Arc<Stack>>,
}

struct Module {
    gpu: Gpu,
    handle: hipModule_t,
    /// HIP keeps pointers into the image.
    _image: Vec<u8>,
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Ok(hip) = self.gpu.select() {
            // SAFETY: this object owns the module, and its launches have ended.
            let _ = unsafe { call!(hip, hipModuleUnload(self.handle)) };
        }
    }
}

impl HipKernel {
    pub fn load(gpu: Gpu, kernel: &CompiledKernel, stack: &Arc<Stack>) -> Result<Self> {
        let hip = gpu.select()?;
        let symbol = CString::new(kernel.info.symbol.as_str()).map_err(|_| Error::InvalidValue)?;
        let image = kernel.code.clone();
        // SAFETY: the image is a whole code object, and outlives the module.
        let handle = unsafe { ask!(hip, hipModuleLoadData(image.as_ptr().cast())) }?;
        let module = Module {
            gpu,
            handle,
            _image: image,
        };
        // SAFETY: the module is alive, and the name ends in a NUL.
        let function = unsafe { ask!(hip, hipModuleGetFunction(handle, symbol.as_ptr())) }?;
        let attribute = |name| {
            // SAFETY: it writes one number, and the function is alive.
            unsafe { ask!(hip, hipFuncGetAttribute(name, function)) }.map(i32::cast_unsigned)
        };
        let resources = KernelResources {
            registers: attribute(Attribute::HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
            local_bytes: attribute(Attribute::HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            max_threads: attribute(Attribute::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        };
        let stack = (kernel.info.dynamic_stack && !kernel.info.in_slices).then(|| stack.clone());
        Ok(Self {
            module,
            function,
            resources,
            reserved_shared: attribute(Attribute::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            stack,
        })
    }

    #[inline]
    pub fn launch(&self, stream: hipStream_t, launch: &Launch<'_>) -> Result<()> {
        self.prepare(launch)?;
        let mut result = gate::pass(|| self.enqueue(stream, launch))?;
        // HIP 7 wants the stream's device to be the thread's. It nearly always is already.
        if result == Err(hipErrorCode_t::InvalidHandle) {
            self.module.gpu.select()?;
            result = gate::pass(|| self.enqueue(stream, launch))?;
        }
        result.map_err(|code| error::map("hipModuleLaunchKernel", code))
    }

    pub fn added_shared_bytes(&self, launch: &Launch<'_>) -> u32 {
        launch.shared_bytes.saturating_sub(self.reserved_shared)
    }

    fn enqueue(&self, stream: hipStream_t, launch: &Launch<'_>) -> hipError_t {
        let (hip, f, shared) = (
            &self.module.gpu.hip.runtime,
            self.function,
            self.added_shared_bytes(launch),
        );
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let mut block = launch.arguments.as_ptr().cast_mut().cast::<c_void>();
        let list = &raw mut block;
        // SAFETY: the argument block is the kernel's only parameter, and HIP copies it at once.
        unsafe {
            if launch.cooperative {
                hip.hipModuleLaunchCooperativeKernel(
                    f, gx, gy, gz, bx, by, bz, shared, stream, list,
                )
            } else {
                hip.hipModuleLaunchKernel(
                    f,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    list,
                    null_mut(),
                )
            }
        }
    }
}

impl Kernel for HipKernel {
    fn resources(&self) -> KernelResources {
        self.resources
    }

    fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32 {
        let shared = shared_bytes.saturating_sub(self.reserved_shared) as usize;
        let threads = threads as i32;
        let blocks = self.module.gpu.select().and_then(|hip| {
            // SAFETY: it writes one number, and the function is alive.
            unsafe {
                ask!(
                    hip,
                    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                        self.function,
                        threads,
                        shared
                    )
                )
            }
        });
        blocks.map_or(0, i32::cast_unsigned)
    }

    #[inline]
    fn prepare(&self, launch: &Launch<'_>) -> Result<()> {
        let provide =
            |stack: &Arc<Stack>| stack.provide(self.resources.local_bytes, launch.stack_bytes);
        self.stack.as_ref().map_or(Ok(()), provide)
    }
}

/// HIP's stack limit for a device. It only grows, since contexts with different limits share it.
pub struct Stack {
    gpu: Gpu,
    bytes: Mutex<u32>,
}

impl Stack {
    /// HIP 6 accepts a larger limit, but cuts it to this when it launches.
    const MOST_IN_HIP_6: u32 = 16 << 10;
    const MOST: u32 = (128 << 10) - 16;
    /// With a higher limit, the driver keeps a kernel's stack in a buffer, and finds its overflow.
    pub const MOST_LIMIT: u32 = 4 << 10;

    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu,
            bytes: Mutex::new(0),
        }
    }

    fn provide(&self, fixed_bytes: u32, limit: u32) -> Result<()> {
        let most = if self.gpu.hip.version.0 == 6 {
            Self::MOST_IN_HIP_6
        } else {
            Self::MOST
        };
        if fixed_bytes.max(limit) > most {
            return Err(Error::OutOfResources);
        }
        // The program chose its limit for NVIDIA's frames, and ours may be larger.
        let wanted = most.min(fixed_bytes + 2 * limit);
        let mut bytes = self.bytes.lock();
        if wanted > *bytes {
            // SAFETY: it takes only numbers, which HIP checks.
            unsafe {
                call!(
                    self.gpu.select()?,
                    hipDeviceSetLimit(hipLimit_t::hipLimitStackSize, wanted as usize)
                )
            }?;
            *bytes = wanted;
        }
        Ok(())
    }
}
