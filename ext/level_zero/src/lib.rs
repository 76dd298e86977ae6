//! A safe interface to Level Zero, the interface of Intel's GPU drivers.
//!
//! [`Driver::all`] opens the loader. Every object borrows its [`Context`] and frees itself. A
//! [`CommandList`] borrows what its commands use, and a [`FenceGuard`] borrows the list until the
//! device is done with it. `examples/saxpy` shows them together.
//!
//! Starting work is unsafe, since a kernel can write anywhere. So is `from_ffi`, which takes over
//! a raw handle; `as_ffi` lends one, and `into_ffi` gives one up.

mod buffer;
mod command;
mod context;
mod device;
mod driver;
mod error;
mod event;
mod handle;
mod kernel;
mod list;
mod module;
mod queue;
mod sharing;
mod virtual_memory;

pub use buffer::{Buffer, Placement};
pub use bytemuck::Pod;
pub use command::{Command, Pitched};
pub use context::Context;
pub use device::Device;
pub use driver::{Driver, Version};
pub use error::{Error, Result};
pub use event::{Event, EventPool};
pub use kernel::Kernel;
pub use level_zero_sys as sys;
pub use list::{CommandList, ImmediateList};
pub use module::Module;
pub use queue::{FenceGuard, Priority, Queue};
pub use virtual_memory::{PhysicalMemory, Reservation};

use std::sync::OnceLock;

/// Level Zero's own functions, for what this crate does not wrap.
pub fn loader() -> Result<&'static sys::Loader> {
    static LOADER: OnceLock<Result<sys::Loader>> = OnceLock::new();
    let open = || {
        // SAFETY: the name is that of Level Zero's loader, which is made to be opened like this.
        unsafe {
            let library = libloading::Library::new(sys::LOADER_FILE);
            let library = library.map_err(|error| Error::NoLoader(error.to_string()))?;
            // Drivers run threads that outlive any owner.
            Ok(sys::Loader::new(Box::leak(Box::new(library))))
        }
    };
    LOADER.get_or_init(open).as_ref().map_err(Error::clone)
}
