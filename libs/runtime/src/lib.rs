//! What our replacements for NVIDIA's libraries share. They stand on the public driver API, as NVIDIA's do.

mod contexts;
pub mod host_work;
mod kernels;
pub mod log;
mod messages;
mod registry;
#[cfg(target_os = "linux")]
pub mod rocm;
mod scratch;
mod tables;
mod tracing;

pub use contexts::{PerContext, bind_context, unobserved, wait_for};
pub use cuda_client::{Driver, Result, answer};
pub use kernels::Kernels;
pub use messages::report_once;
pub use registry::Registry;
pub use scratch::Scratch;
pub use tables::{Strengths, strengths, table};
pub use tracing::guard;

use std::sync::LazyLock;

/// The program's driver, started. `None` if it is missing or has no device.
pub fn driver() -> Option<&'static Driver> {
    static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| {
        // Queued work runs our code.
        #[cfg(windows)]
        win32::module::pin(driver as _);
        let driver = Driver::open(cuda_client::NAME).ok()?;
        // SAFETY: it takes only flags.
        unsafe { driver.cuInit(0) }.ok().map(|()| driver)
    });
    DRIVER.as_ref()
}
