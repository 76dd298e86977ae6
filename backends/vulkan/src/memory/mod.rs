//! Memory. A program sees Vulkan's address less a bias, which puts it where the host can map pages.

mod block;
mod buffer;
#[cfg(unix)]
mod external;
#[cfg_attr(unix, path = "host/unix.rs")]
#[cfg_attr(windows, path = "host/windows.rs")]
mod host;
#[cfg(target_os = "linux")]
mod host_pieces;
#[cfg(target_os = "linux")]
mod mirror;
mod pool;
mod registered;
#[cfg(target_os = "linux")]
mod remap;
mod reservation;
#[cfg(target_os = "linux")]
pub mod sharing;
mod space;
mod stretch;

pub use buffer::Kind;
#[cfg(unix)]
pub use external::Exported;
pub use pool::{Allocation, Pools};
pub use registered::Registered;
pub use reservation::Reservations;
pub use space::{Located, MOST_DEVICES, Space};

/// Shows the host and the device each other's writes, where they have separate copies.
pub fn reconcile() {
    #[cfg(target_os = "linux")]
    mirror::reconcile();
}
