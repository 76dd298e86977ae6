//! Memory. A program sees Vulkan's address less a bias, which puts it where the host can map pages.

mod block;
mod buffer;
#[cfg(unix)]
mod external;
#[cfg_attr(unix, path = "host/unix.rs")]
#[cfg_attr(windows, path = "host/windows.rs")]
mod host;
mod pool;
mod reservation;
mod space;

pub use block::Registered;
#[cfg(unix)]
pub use external::Exported;
pub use pool::{Allocation, Pools};
pub use reservation::Reservations;
pub use space::{Located, Space};
