//! A Level Zero driver for tests, which the real loader opens through `ZE_ENABLE_ALT_DRIVERS`.
//! Intel's OpenCL runtime for CPUs runs its kernels.
//!
//! It is strict: it ends the process for what a GPU would get wrong and a processor would let pass.
//! The loader's validation layer has checked pointers for null before they become references here.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(nonstandard_style)]

mod commands;
mod device;
mod event;
mod fault;
mod handle;
mod kernel;
mod list;
mod memory;
mod module;
mod opencl;
mod peers;
mod sharing;
mod spirv;
mod tables;
mod virtual_memory;

#[rustfmt::skip]
#[allow(dead_code, clippy::all)]
mod generated {
    pub mod tables;
}

use level_zero_sys::{ze_error_t as Error, ze_result_t as Status};

type Result<T> = std::result::Result<T, Error>;

/// A caller could ignore an error code, so a broken rule ends the process.
fn require(holds: bool, rule: &str) {
    if !holds {
        eprintln!("simulated Level Zero device: {rule}");
        std::process::abort();
    }
}
