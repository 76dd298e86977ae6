use crate::entry::{self, call, per_thread};
use crate::prelude::*;
use crate::registry;
use std::cell::RefCell;

type Arguments = *mut *mut c_void;

thread_local! {
    /// What stood between `<<<` and `>>>`. An argument of a launch may make a launch itself.
    static CONFIGURATIONS: RefCell<Vec<(dim3, dim3, usize, CUstream)>> = const { RefCell::new(Vec::new()) };
}

/// The driver takes a kernel in place of a function, which saves a look-up.
fn launchable(kernel: *const c_void) -> Result<CUfunction> {
    Ok(CUfunction(registry::kernel(kernel)?.0))
}

fn shared_bytes(bytes: usize) -> Result<u32> {
    bytes.try_into().map_err(|_| CUerror::INVALID_VALUE)
}

pub unsafe fn cudaLaunchKernel(
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Arguments,
    shared: usize,
    stream: CUstream,
) -> Result {
    let (dim3 { x, y, z }, shared, stream) = (grid, shared_bytes(shared)?, entry::stream(stream));
    ready()?.cuLaunchKernel(
        launchable(kernel)?,
        x,
        y,
        z,
        block.x,
        block.y,
        block.z,
        shared,
        stream,
        arguments,
        null_mut(),
    )
}

pub unsafe fn cudaLaunchCooperativeKernel(
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Arguments,
    shared: usize,
    stream: CUstream,
) -> Result {
    let (dim3 { x, y, z }, shared, stream) = (grid, shared_bytes(shared)?, entry::stream(stream));
    ready()?.cuLaunchCooperativeKernel(
        launchable(kernel)?,
        x,
        y,
        z,
        block.x,
        block.y,
        block.z,
        shared,
        stream,
        arguments,
    )
}

unsafe fn configuration(given: *const cudaLaunchConfig_t) -> Result<CUlaunchConfig> {
    let given = read(given)?;
    Ok(CUlaunchConfig {
        gridDimX: given.gridDim.x,
        gridDimY: given.gridDim.y,
        gridDimZ: given.gridDim.z,
        blockDimX: given.blockDim.x,
        blockDimY: given.blockDim.y,
        blockDimZ: given.blockDim.z,
        sharedMemBytes: shared_bytes(given.dynamicSmemBytes)?,
        hStream: entry::stream(given.stream),
        attrs: given.attrs.cast(),
        numAttrs: given.numAttrs,
    })
}

pub unsafe fn cudaLaunchKernelExC(
    given: *const cudaLaunchConfig_t,
    kernel: *const c_void,
    arguments: Arguments,
) -> Result {
    ready()?.cuLaunchKernelEx(
        &configuration(given)?,
        launchable(kernel)?,
        arguments,
        null_mut(),
    )
}

pub unsafe fn cudaOccupancyMaxPotentialClusterSize(
    size: *mut i32,
    kernel: *const c_void,
    given: *const cudaLaunchConfig_t,
) -> Result {
    ready()?.cuOccupancyMaxPotentialClusterSize(
        size,
        registry::function(kernel)?,
        &configuration(given)?,
    )
}

pub unsafe fn cudaOccupancyMaxActiveClusters(
    count: *mut i32,
    kernel: *const c_void,
    given: *const cudaLaunchConfig_t,
) -> Result {
    ready()?.cuOccupancyMaxActiveClusters(
        count,
        registry::function(kernel)?,
        &configuration(given)?,
    )
}

pub unsafe fn cudaFuncGetAttributes(
    place: *mut cudaFuncAttributes,
    kernel: *const c_void,
) -> Result {
    let (driver, function) = (ready()?, registry::function(kernel)?);
    macro_rules! gather {
        ($($field:ident = $which:ident,)*) => {
            cudaFuncAttributes {
                $($field: answer(|it| driver.cuFuncGetAttribute(it, CUfunction_attribute::$which, function))? as _,)*
                ..Default::default()
            }
        };
    }
    Out::new(place).set(gather! {
        sharedSizeBytes = CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
        constSizeBytes = CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
        localSizeBytes = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
        maxThreadsPerBlock = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        numRegs = CU_FUNC_ATTRIBUTE_NUM_REGS,
        ptxVersion = CU_FUNC_ATTRIBUTE_PTX_VERSION,
        binaryVersion = CU_FUNC_ATTRIBUTE_BINARY_VERSION,
        cacheModeCA = CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
        maxDynamicSharedSizeBytes = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        preferredShmemCarveout = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        clusterDimMustBeSet = CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET,
        requiredClusterWidth = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        requiredClusterHeight = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        requiredClusterDepth = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        clusterSchedulingPolicyPreference = CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        nonPortableClusterSizeAllowed = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    })
}

pub unsafe fn cudaKernelSetAttributeForDevice(
    kernel: CUkernel,
    which: cudaFuncAttribute,
    value: i32,
    device: i32,
) -> Result {
    started()?.cuKernelSetAttribute(CUfunction_attribute(which.0), value, kernel, device)
}

pub unsafe fn cudaGetFuncBySymbol(function: *mut CUfunction, stub: *const c_void) -> Result {
    Out::new(function).set(registry::function(stub)?)
}

pub unsafe fn cudaGetKernel(kernel: *mut CUkernel, stub: *const c_void) -> Result {
    Out::new(kernel).set(registry::kernel(stub)?)
}

/// A stub asks once and keeps the answer. Its own address makes each launch report why the kernel is missing.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaGetKernel(kernel: *mut CUkernel, stub: *mut c_void) -> Result {
    call(|| Out::new(kernel).set(registry::kernel(stub).unwrap_or(CUkernel(stub))))
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaLaunchKernel(
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Arguments,
    shared: usize,
    stream: CUstream,
) -> Result {
    call(|| cudaLaunchKernel(kernel, grid, block, arguments, shared, stream))
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaLaunchKernel_ptsz(
    kernel: *const c_void,
    grid: dim3,
    block: dim3,
    arguments: Arguments,
    shared: usize,
    stream: CUstream,
) -> Result {
    per_thread(|| __cudaLaunchKernel(kernel, grid, block, arguments, shared, stream))
}

#[unsafe(no_mangle)]
pub extern "system" fn __cudaPushCallConfiguration(
    grid: dim3,
    block: dim3,
    shared: usize,
    stream: CUstream,
) -> Result {
    let push = |all: &RefCell<Vec<_>>| all.borrow_mut().push((grid, block, shared, stream));
    call(|| {
        CONFIGURATIONS
            .try_with(push)
            .map_err(|_| CUerror::DEINITIALIZED)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaPopCallConfiguration(
    grid: *mut dim3,
    block: *mut dim3,
    shared: *mut usize,
    stream: *mut CUstream,
) -> Result {
    call(|| {
        let last = CONFIGURATIONS
            .try_with(|all| all.borrow_mut().pop())
            .ok()
            .flatten();
        let last = last.ok_or(code(cudaError::cudaErrorMissingConfiguration))?;
        Out::new(grid).set(last.0)?;
        Out::new(block).set(last.1)?;
        Out::new(shared).set(last.2)?;
        Out::new(stream).set(last.3)
    })
}
