//! Any GPU, through its Vulkan driver. `docs/backend-internals.md` explains the design.

mod choice;
#[cfg(target_os = "linux")]
mod crash;
mod describe;
mod device;
mod event;
#[cfg(target_os = "linux")]
mod exit;
mod gpu;
mod kernel;
mod lacks;
mod matrices;
mod memory;
mod messages;
mod pipeline;
mod probe;
#[cfg(unix)]
mod semaphore;
mod stream;
mod support;
mod timeline;

use backend_api::{Device, Unavailable};
use device::VulkanDevice;
use once_cell::sync::OnceCell;
use std::sync::Arc;

pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    open_chosen(false)
}

/// The same, for a user who has named this back end: a software device will do too.
pub fn open_any() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    open_chosen(true)
}

fn open_chosen(software: bool) -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    static OPENED: OnceCell<Vec<Arc<dyn Device>>> = OnceCell::new();
    let chosen = choice::chosen(software)?;
    let start = |place: usize| {
        let support = chosen[place];
        let repeats = chosen[..place]
            .iter()
            .filter(|it| it.handle == support.handle)
            .count();
        match VulkanDevice::new(support, place, repeats as u8) {
            Ok(device) => Ok(Arc::new(device) as Arc<dyn Device>),
            Err(error) => Err(Unavailable(format!(
                "{} does not start: {error}",
                support.name
            ))),
        }
    };
    let opened = OPENED.get_or_try_init(|| {
        let others = (1..chosen.len())
            .filter_map(|place| start(place).inspect_err(|why| log::warn!("{why}")).ok());
        Ok([start(0)?].into_iter().chain(others).collect())
    });
    opened.cloned()
}
