//! cuDNN, on top of the driver API.
//!
//! An export's arguments become Rust values (`arguments`, `descriptor`), and `api` names the function that gets
//! them. That makes NVIDIA's checks, and hands an operation to `library_operations`.
#![allow(nonstandard_style)]
#![allow(clippy::too_many_arguments, reason = "a function takes its export's")]

#[macro_use]
mod api;
mod activation_descriptor;
mod arguments;
mod backend;
mod convolution;
mod descriptor;
mod error;
mod filter;
mod handle;
mod layers;
mod tensor;
mod version;

// `zluda run` preloads this library, and the system's libgcc_s would stand in for a program's newer one.
#[cfg(target_os = "linux")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

macro_rules! exports {
    (unsafe extern "system" {$(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;
    )*}) => {
        use super::types::*;

        $(
            #[unsafe(no_mangle)]
            pub unsafe extern "system" fn $name($($argument: $type),*) -> $result {
                // SAFETY: the program passes what cuDNN's header asks for.
                crate::error::guard(stringify!($name), || unsafe { routine!($name, ($($argument,)*)) })
            }
        )*
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unused_unsafe, unused_variables, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

use error::{Error, Result, require, support};
use generated::types;
