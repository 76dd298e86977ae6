//! cublasXt's handles. Its routines are those of level 3, whose [`Call`] then works in [tiles](crate::tiling).

use crate::arguments::{Cublas, List, Out, Untyped};
use crate::call::Call;
use crate::error::{Failure, Outcome, require};
use crate::handle::UNKNOWN;
use crate::tiling::Tiling;
use crate::types::*;
use crate::{Error, Result};
use c_edge::conversions;
use cuda_types::{CUcontext, CUdevice};
use library_operations::driver;
use library_runtime::Registry;
use library_runtime::answer;
use parking_lot::Mutex;
use std::sync::Arc;

pub struct Settings {
    /// The chosen devices, whose primary contexts are retained.
    devices: Vec<(CUdevice, CUcontext)>,
    tile: i32,
    /// Stored just for the getter.
    pinning: cublasXtPinnedMemMode_t,
}

impl Drop for Settings {
    fn drop(&mut self) {
        for &(device, _) in &self.devices {
            // SAFETY: it takes only a number.
            _ = driver().map(|driver| unsafe { driver.cuDevicePrimaryCtxRelease_v2(device) });
        }
    }
}

type Handle = Arc<Mutex<Settings>>;

static HANDLES: Registry<Handle> = Registry::new();

conversions! {
    for Cublas;
    <> cublasXtHandle_t => Handle: |handle| HANDLES.find(handle.0).ok_or(UNKNOWN);
    <> cublasXtHandle_t => Call: |handle| call(&HANDLES.find(handle.0).ok_or(UNKNOWN)?.lock());
    <> usize => i64: |size| size.try_into().or(Err(Error::Invalid("a size is too large")));
}

fn call(settings: &Settings) -> Result<Call> {
    if settings.devices.is_empty() {
        return Err(Error::NotInitialised("no device has been selected"));
    }
    Call::tiled(Tiling {
        contexts: settings.devices.iter().map(|device| device.1).collect(),
        tile: settings.tile.into(),
    })
}

pub fn create(handle: Out<cublasXtHandle_t>) -> Result {
    let settings = Settings {
        devices: Vec::new(),
        tile: 1024,
        pinning: cublasXtPinnedMemMode_t::CUBLASXT_PINNING_DISABLED,
    };
    handle.set(cublasXtHandle_t(HANDLES.add(Arc::new(settings.into()))))
}

pub fn destroy(handle: cublasXtHandle_t) -> Result {
    HANDLES.remove(handle.0).ok_or(UNKNOWN).map(drop)
}

pub fn select(handle: Handle, count: i32, ordinals: *mut i32) -> Outcome {
    let (driver, mut settings) = (driver()?, handle.lock());
    require(count > 0, "no device is named")?;
    require(
        settings.devices.is_empty(),
        "devices have been selected already",
    )?;
    // SAFETY: the program passes so many numbers.
    let ordinals = unsafe { List::new(ordinals) };
    let devices = ordinals.map(count as usize, |ordinal| {
        // SAFETY: it writes one number.
        Ok(answer(|device| unsafe {
            driver.cuDeviceGet(device, ordinal)
        })?)
    });
    for device in devices.map_err(Failure::internal)? {
        // SAFETY: it writes one handle.
        let context = answer(|context| unsafe { driver.cuDevicePrimaryCtxRetain(context, device) });
        settings
            .devices
            .push((device, context.map_err(Error::Driver)?));
    }
    Ok(())
}

/// No device here shares its board with another.
pub fn boards(devices: i32, _ordinals: *mut i32, boards: Out<i32>) -> Result {
    require(devices >= 0, "a size is negative")?;
    boards.set(devices)
}

pub fn all_boards(boards: Out<i32>) -> Result {
    let driver = driver()?;
    // SAFETY: it writes one number.
    boards.set(answer(|count| unsafe { driver.cuDeviceGetCount(count) })?)
}

pub fn tile(handle: Handle, tile: Out<i32>) -> Result {
    tile.set(handle.lock().tile)
}

pub fn set_tile(handle: Handle, tile: i32) -> Result {
    require(tile > 0, "the size of a block is not positive")?;
    handle.lock().tile = tile;
    Ok(())
}

pub fn pinning(handle: Handle, mode: Out<cublasXtPinnedMemMode_t>) -> Result {
    mode.set(handle.lock().pinning)
}

pub fn set_pinning(handle: Handle, mode: cublasXtPinnedMemMode_t) -> Result {
    require(mode.0 < 2, "there is no such setting")?;
    handle.lock().pinning = mode;
    Ok(())
}

/// A program may offer to do a share of the work with its own BLAS. The devices do all of it anyway.
fn offer_help(operation: cublasXtBlasOp_t, precision: cublasXtOpType_t) -> Result {
    require(precision.0 < 4, "there is no such type")?;
    (operation == cublasXtBlasOp_t::CUBLASXT_GEMM)
        .then_some(())
        .ok_or(Error::Unsupported("sharing any routine but gemm"))
}

pub fn set_cpu_routine(
    _: Handle,
    operation: cublasXtBlasOp_t,
    precision: cublasXtOpType_t,
    _routine: Untyped,
) -> Result {
    offer_help(operation, precision)
}

pub fn set_cpu_ratio(
    _: Handle,
    operation: cublasXtBlasOp_t,
    precision: cublasXtOpType_t,
    _ratio: f32,
) -> Result {
    offer_help(operation, precision)
}
