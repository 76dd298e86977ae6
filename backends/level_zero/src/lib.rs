//! Intel GPUs, through Level Zero. It needs version 1.3 of the interface.
//!
//! A queue is an immediate command list in which each command waits for the event of the one
//! before.

mod device;
mod engine;
mod error;
mod event;
#[cfg(target_os = "linux")]
mod host_pages;
mod kernel;
mod kernel_driver;
mod memory;
mod occupancy;
mod peers;
mod physical;
mod platform;
mod program;
mod properties;
mod queue;
mod registration;
#[cfg(target_os = "linux")]
mod sharing;
mod signal;
mod transfer;
mod virtual_memory;

use backend_api::{Device, Unavailable};
use device::Gpu;
use level_zero::{Driver, Error};
use platform::Platform;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

const REMEDY: &str = if cfg!(windows) {
    "install Intel's graphics driver"
} else {
    "install the Level Zero loader and Intel's GPU driver for it (libze1 and libze-intel-gpu1 on Debian and Ubuntu)"
};

pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    static GPUS: OnceLock<Result<Vec<&Gpu>, Unavailable>> = OnceLock::new();
    let gpus = GPUS.get_or_init(find).clone()?;
    Ok(gpus.into_iter().map(|gpu| Arc::new(gpu) as _).collect())
}

/// The version of the interface that the first driver has, if one starts.
pub fn api_version() -> Option<level_zero::Version> {
    Driver::all().ok()?.first()?.api_version().ok()
}

/// The GPUs of the first driver that has any, since only one driver's devices can share memory.
fn find() -> Result<Vec<&'static Gpu>, Unavailable> {
    let drivers = Driver::all().map_err(|error| match error {
        Error::NoLoader(_) => Unavailable(format!("{error}; for an Intel GPU, {REMEDY}")),
        _ => Unavailable(format!(
            "Level Zero finds no GPU ({error}); for an Intel GPU, {REMEDY}"
        )),
    })?;
    let mut reason = "Level Zero finds no GPU".to_owned();
    for driver in drivers {
        match gpus_of(driver, &mut reason) {
            Ok(gpus) if gpus.is_empty() => {}
            Ok(gpus) => return Ok(gpus),
            Err(error) => reason = error.to_string(),
        }
    }
    Err(Unavailable(reason))
}

fn gpus_of(driver: Driver, reason: &mut String) -> level_zero::Result<Vec<&'static Gpu>> {
    let platform = Box::leak(Box::new(Platform::new(driver)?));
    let mut gpus: Vec<&Gpu> = Vec::new();
    for device in driver.devices()? {
        match properties::lack(device)? {
            Some(lack) => *reason = format!("{} lacks {lack}", device.name()?),
            None => gpus.push(Box::leak(Box::new(Gpu::new(platform, device)?))),
        }
    }
    gpus.sort_by_key(|gpu| {
        let speed = u64::from(gpu.info.multiprocessors) * u64::from(gpu.info.clock_khz);
        (gpu.info.abilities.integrated, Reverse(speed))
    });
    Ok(gpus)
}
