//! NVML's C interface to what `nvml_inventory` knows.
#![allow(nonstandard_style)]

mod answer;
mod api;
mod identity;
mod memory;
mod sensors;
mod session;

macro_rules! exports {
    (unsafe extern "system" {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> nvmlReturn_t;)*
    }) => {
        use super::types::*;

        /// What `api` falls back on.
        pub mod unsupported {
            use super::*;
            $(pub fn $name($(_: $type),*) -> nvmlReturn_t {
                crate::session::inventory().and(Err(nvmlError_t::NOT_SUPPORTED))
            })*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($argument: $type),*) -> nvmlReturn_t {
                use crate::answer::FromC;
                // SAFETY: the program passes what NVML's header asks for, or null.
                let call = || crate::api::$name($(unsafe { FromC::from_c($argument) }),*);
                c_edge::guard(call, || Err(nvmlError_t::UNKNOWN))
            }
        )*
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

use generated::types::{self, nvmlError_t as Error, nvmlReturn_t};
use std::ffi::c_char;

type Result<T = ()> = std::result::Result<T, Error>;

#[unsafe(no_mangle)]
extern "system" fn nvmlErrorString(result: nvmlReturn_t) -> *const c_char {
    let text = match result {
        Ok(()) => c"Success",
        Err(Error::UNINITIALIZED) => c"Uninitialized",
        Err(Error::INVALID_ARGUMENT) => c"Invalid Argument",
        Err(Error::NOT_SUPPORTED) => c"Not Supported",
        Err(Error::NOT_FOUND) => c"Not Found",
        Err(Error::INSUFFICIENT_SIZE) => c"Insufficient Size",
        Err(Error::DRIVER_NOT_LOADED) => c"Driver Not Loaded",
        Err(other) => other.name().unwrap_or(c"Unknown Error"),
    };
    text.as_ptr()
}
