//! The host's processor as a device. It exists on Linux, for x86-64 and AArch64, and on Windows.
//!
//! A `queue` hands its work, one item at a time, to the `pool` of worker threads, which share out a
//! kernel's blocks or the pieces of a large copy. A kernel is a shared object, called as
//! `ptx_abi::cpu` describes, under a `guard` that turns its crashes into errors.
//!
//! What differs on Windows is in the folder `windows`.

#[macro_use(kernel_fn)]
extern crate ptx_abi;

mod checked;
mod copy;
mod device;
mod event;
#[cfg(unix)]
mod external;
mod guard;
mod held;
mod host;
mod host_work;
mod image;
#[cfg(unix)]
mod ipc;
mod jobs;
mod kernel;
mod launch;
#[cfg(unix)]
mod linked;
#[cfg_attr(windows, path = "windows/mapping.rs")]
mod mapping;
mod memory;
mod meter;
mod pool;
mod queue;
mod services;
mod spin;
#[cfg_attr(windows, path = "windows/system.rs")]
mod system;
mod twins;
#[cfg_attr(windows, path = "windows/virtual_memory.rs")]
mod virtual_memory;

pub use device::open;
pub use host::target;
