//! CUPTI's activity records and callbacks, on top of the driver's [`cuda_private::activity`].
//!
//! `api` names the function behind each export. `session` knows what the program has asked for, and hears from
//! the driver. It passes calls to `calls` and work to `records`, which writes to the program's `buffers`.
#![allow(nonstandard_style)]

#[macro_use]
mod api;
mod attributes;
mod buffers;
mod calls;
mod clock;
mod correlation;
mod ids;
mod records;
mod session;
mod status;
mod subscriber;

// `zluda run` preloads this library, and the system's libgcc_s would stand in for a program's newer one.
#[cfg(target_os = "linux")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

macro_rules! exports {
    (unsafe extern "system" {$(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> CUptiResult;
    )*}) => {
        use super::types::*;

        $(export!($name($($argument: $type),*));)*
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unused_unsafe, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod calls;
    pub mod functions;
    pub mod types;
}

use generated::types::{self, CUptiError as Error};

pub use types::{CUPTI_API_VERSION as NEWEST_VERSION, CUptiResult};

type Result<T = ()> = std::result::Result<T, Error>;

/// Exports what differs between the library's versions.
#[macro_export]
macro_rules! export_version {
    ($version:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "system" fn cuptiGetVersion(place: *mut u32) -> $crate::CUptiResult {
            // SAFETY: the program passes a place for the answer.
            unsafe { $crate::give_version($version, place) }
        }
    };
}

/// # Safety
/// `place` is null or a place for the answer.
pub unsafe fn give_version(version: u32, place: *mut u32) -> CUptiResult {
    // SAFETY: the caller's promise.
    status::guard(|| unsafe { api::Out::new(place) }.set(version))
}
