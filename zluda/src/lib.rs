//! The C edge of the driver. An export turns pointers and handles into Rust values and calls the
//! function in [`api`] that its name gives. CUDA's rules are in `zluda_core`.

mod activity;
mod api;
mod arguments;
mod entry;
mod exports;
mod host_work;
#[cfg(windows)]
mod hybrid;
mod image;
mod jit_options;
mod printf;
mod process;
mod runtime;
#[cfg(test)]
mod states;
mod strengths;

/// What every module of [`api`] needs.
mod prelude {
    pub use crate::arguments::{Address, CudaHandle, Give, Given, In, List, Maybe, Out, Text};
    pub use cuda_types::*;
    pub use std::ffi::{c_char, c_void};
    pub use std::sync::Arc;
    pub use zluda_core::context::Context;
    pub use zluda_core::device::Device;
    pub use zluda_core::stream::Stream;
    pub use zluda_core::{Error, Handle, Object, Result, ensure, valid};
}
