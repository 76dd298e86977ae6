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

/// The best GPU. There is only ever one, since pinned memory can have one address on just one.
pub fn open() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    open_best(false)
}

/// The same, for a user who has named this back end: a software device will do too.
pub fn open_any() -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    open_best(true)
}

fn open_best(software: bool) -> Result<Vec<Arc<dyn Device>>, Unavailable> {
    static OPENED: OnceCell<Arc<dyn Device>> = OnceCell::new();
    let support = choice::best(software)?;
    let device = OPENED.get_or_try_init(|| match VulkanDevice::new(support) {
        Ok(device) => Ok(Arc::new(device) as Arc<dyn Device>),
        Err(error) => Err(Unavailable(format!(
            "{} does not start: {error}",
            support.name
        ))),
    })?;
    Ok(vec![device.clone()])
}
