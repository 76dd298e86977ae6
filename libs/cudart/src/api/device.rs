use crate::context::{self, DEFAULT_DEVICE, live_primary, primary};
use crate::entry::PER_THREAD;
use crate::prelude::*;
use crate::properties;

/// Memory is always mapped, so the driver needs no such flag.
const MAP_HOST: u32 = CUctx_flags::CU_CTX_MAP_HOST.0;
const FLAGS_ARE_VALID: u32 = 1;

pub unsafe fn cudaDriverGetVersion(version: *mut i32) -> Result {
    // It has an answer even where there is no device.
    let _ = started();
    match Driver::of_this_process() {
        Some(driver) => driver.cuDriverGetVersion(version),
        None => Out::new(version).set(0),
    }
}

pub unsafe fn cudaGetDeviceCount(count: *mut i32) -> Result {
    Out::new(count).set(0)?;
    started()?.cuDeviceGetCount(count)
}

pub unsafe fn cudaGetDeviceProperties(place: *mut cudaDeviceProp, device: i32) -> Result {
    Out::new(place).set(properties::of(device)?)
}

/// The first device with the capability and the memory that are asked for, or else the first of all.
pub unsafe fn cudaChooseDevice(device: *mut i32, wish: *const cudaDeviceProp) -> Result {
    let (wish, count) = (read(wish)?, answer(|count| cudaGetDeviceCount(count))?);
    let fits = |it: cudaDeviceProp| {
        (it.major, it.minor) >= (wish.major, wish.minor) && it.totalGlobalMem >= wish.totalGlobalMem
    };
    Out::new(device).set(
        (0..count)
            .find(|&it| properties::of(it).is_ok_and(fits))
            .unwrap_or(0),
    )
}

pub unsafe fn cudaSetValidDevices(devices: *mut i32, count: i32) -> Result {
    valid(count >= 0)?;
    let each =
        |at| read(devices.wrapping_add(at)).and_then(|device| primary(device).map(|_| device));
    let devices: Result<Vec<_>> = (0..count as usize).map(each).collect();
    DEFAULT_DEVICE.set(devices?.first().copied().unwrap_or(0));
    Ok(())
}

pub unsafe fn cudaGetDevice(device: *mut i32) -> Result {
    Out::new(device).set(context::device()?)
}

pub unsafe fn cudaSetDevice(device: i32) -> Result {
    started()?.cuCtxSetCurrent(primary(device)?)?;
    DEFAULT_DEVICE.set(device);
    ready().map(drop)
}

pub unsafe fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) -> Result {
    valid(flags <= FLAGS_ARE_VALID)?;
    if flags == FLAGS_ARE_VALID {
        started()?.cuDevicePrimaryCtxSetFlags_v2(device, device_flags & !MAP_HOST)?;
    }
    live_primary(device).map(drop)
}

pub unsafe fn cudaSetDeviceFlags(flags: u32) -> Result {
    started()?.cuDevicePrimaryCtxSetFlags_v2(context::device()?, flags & !MAP_HOST)
}

pub unsafe fn cudaGetDeviceFlags(flags: *mut u32) -> Result {
    let (driver, device) = (started()?, context::device()?);
    let of_primary = |_| answer(|flags| driver.cuDevicePrimaryCtxGetState(device, flags, &mut 0));
    Out::new(flags).set(answer(|flags| driver.cuCtxGetFlags(flags)).or_else(of_primary)? | MAP_HOST)
}

pub unsafe fn cudaDeviceReset() -> Result {
    started()?.cuDevicePrimaryCtxReset_v2(context::device()?)
}

pub unsafe fn cudaDeviceEnablePeerAccess(peer: i32, flags: u32) -> Result {
    ready()?.cuCtxEnablePeerAccess(live_primary(peer)?, flags)
}

pub unsafe fn cudaDeviceDisablePeerAccess(peer: i32) -> Result {
    ready()?.cuCtxDisablePeerAccess(live_primary(peer)?)
}

/// Any device serves OpenGL, so this only chooses one.
pub unsafe fn cudaGLSetGLDevice(device: i32) -> Result {
    cudaSetDevice(device)
}

pub unsafe fn cudaStreamCreate(stream: *mut CUstream) -> Result {
    ready()?.cuStreamCreate(stream, 0)
}

pub unsafe fn cudaEventCreate(event: *mut CUevent) -> Result {
    ready()?.cuEventCreate(event, 0)
}

pub unsafe fn cudaGetDriverEntryPointByVersion(
    name: *const c_char,
    function: *mut *mut c_void,
    version: u32,
    flags: u64,
    status: *mut cudaDriverEntryPointQueryResult,
) -> Result {
    let per_thread = CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    let flags = if flags == 0 && PER_THREAD.get() {
        per_thread.0.into()
    } else {
        flags
    };
    started()?.cuGetProcAddress_v2(name, function, version as i32, flags, status.cast())
}

pub unsafe fn cudaGetDriverEntryPoint(
    name: *const c_char,
    function: *mut *mut c_void,
    flags: u64,
    status: *mut cudaDriverEntryPointQueryResult,
) -> Result {
    cudaGetDriverEntryPointByVersion(name, function, CUDA_VERSION, flags, status)
}
