//! The host's processor as a device. It exists on Linux, for x86-64 and AArch64.
//!
//! A `queue` hands its work, one item at a time, to the `pool` of worker threads, which share out a
//! kernel's blocks or the pieces of a large copy. A kernel is a shared object, called as
//! `ptx_abi::cpu` describes, under a `guard` that turns its crashes into errors.
#![cfg(target_os = "linux")]

mod copy;
mod device;
mod event;
mod external;
mod guard;
mod held;
mod host;
mod host_work;
mod image;
mod jobs;
mod kernel;
mod launch;
mod mapping;
mod memory;
mod meter;
mod pool;
mod queue;
mod services;
mod spin;
mod twins;
mod virtual_memory;

pub use device::open;
pub use host::target;
