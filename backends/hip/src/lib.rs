//! AMD GPUs, through the HIP runtime. `docs/hip.md` lists what this crate assumes about HIP.

mod device;
mod error;
mod event;
mod fill;
mod gate;
mod hsa;
mod kernel;
mod library;
mod mappings;
mod memory;
mod properties;
mod queue;
mod staging;
#[cfg(target_os = "linux")]
mod teardown;
mod transfer;
mod virtual_memory;
mod wait;

pub use library::Hip;

use backend_api::{Device, Unavailable};
use device::HipDevice;
use std::cmp::Reverse;
use std::sync::Arc;

/// The GPUs that HIP shows: discrete ones first, then by size.
pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    let hip = Hip::get()?;
    let mut devices = (0..hip.device_count)
        .map(|ordinal| Ok(Arc::new(HipDevice::new(Gpu { hip, ordinal })?) as Arc<dyn Device>))
        .collect::<backend_api::Result<Vec<_>>>()
        .map_err(|error| Unavailable(format!("HIP cannot describe its GPUs: {error}")))?;
    devices.sort_by_key(|device| {
        let info = device.info();
        (info.abilities.integrated, Reverse(info.multiprocessors))
    });
    Ok(devices)
}

/// One of HIP's devices.
#[derive(Clone, Copy)]
struct Gpu {
    hip: &'static Hip,
    ordinal: i32,
}

impl Gpu {
    /// Makes this the thread's device in HIP, for the calls that take no stream and no ordinal.
    fn select(self) -> backend_api::Result<&'static Hip> {
        // SAFETY: it takes only a number, which HIP checks.
        unsafe { error::call!(self.hip, hipSetDevice(self.ordinal)) }?;
        Ok(self.hip)
    }
}
