//! AMD GPUs, through the HIP runtime. `docs/backend-internals.md` lists what this crate assumes about HIP.

mod device;
mod error;
mod event;
#[cfg(unix)]
mod external;
mod gate;
mod graph;
mod hsa;
mod images;
mod kernel;
mod library;
mod memory;
mod pinning;
mod probes;
mod properties;
mod queue;
mod search;
mod staging;
#[cfg(target_os = "linux")]
mod teardown;
mod temporary;
mod transfer;
mod virtual_memory;
mod wait;

pub use library::Hip;

use backend_api::{Device, Unavailable};
use device::HipDevice;
use ptx_abi::amdgpu::{self, Generation};
use std::cmp::Reverse;
use std::sync::Arc;

/// The GPUs that HIP shows and that we can compile for: discrete ones first, then by size.
pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    let hip = Hip::get()?;
    let all = (0..hip.device_count)
        .map(|ordinal| HipDevice::new(Gpu { hip, ordinal }))
        .collect::<backend_api::Result<Vec<_>>>()
        .map_err(|error| Unavailable(format!("HIP cannot describe its GPUs: {error}")))?;
    let (known, unknown): (Vec<_>, Vec<_>) =
        (all.into_iter()).partition(|it| Generation::of(it.target()).is_some());
    if known.is_empty() {
        let names = Vec::from_iter(unknown.iter().map(|it| amdgpu::processor(it.target())));
        return Err(Unavailable(format!(
            "this version of zluda cannot compile for {}",
            names.join(" or ")
        )));
    }
    let mut devices = Vec::from_iter(known.into_iter().map(|it| Arc::new(it) as Arc<dyn Device>));
    devices.sort_by_key(|device| {
        let info = device.info();
        (info.abilities.integrated, Reverse(info.multiprocessors))
    });
    Ok(devices)
}

/// After [`open`]: why a HIP that is installed was not taken, and if another was, which.
pub fn passed_over() -> Option<String> {
    match (Hip::get(), open()) {
        (Ok(hip), Ok(_)) => hip.passed_over.as_ref().map(|why| {
            let (major, minor) = hip.version;
            format!(
                "using HIP {major}.{minor} at {}, since {why}",
                hip.path.display()
            )
        }),
        (_, opened) => opened
            .err()
            .filter(|_| library::is_installed())
            .map(|why| why.0),
    }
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
