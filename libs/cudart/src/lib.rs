//! The runtime API of CUDA 13, on top of the driver API. On Windows NVIDIA's `cudart64_13.dll` and its static library
//! only pass each call on to `nvcudart_hybrid64.dll` in the driver, and this is that file.
//!
//! `cargo xtask bindgen` writes the exports. One calls the function of its name in `api`, if there is one; else the
//! driver's twin, if that takes the same arguments; else it refuses.
#![allow(nonstandard_style)]
#![allow(clippy::too_many_arguments, reason = "a function takes its export's")]
#![allow(
    clippy::missing_safety_doc,
    reason = "each needs what the runtime API asks for"
)]

mod api;
mod context;
mod entry;
mod formats;
mod properties;
mod registry;
mod transfer;

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

mod prelude {
    pub use crate::context::{ready, started};
    pub use crate::entry::{Out, Result, code, read, valid};
    pub use crate::generated::types::*;
    pub use cuda_types::*;
    pub use library_runtime::{Driver, answer};
    pub use std::ffi::{c_char, c_void};
    pub use std::ptr::null_mut;
}
