//! cuBLAS, on top of the driver API.
//!
//! An export's arguments become Rust values (`arguments`), and `api` names the routine that gets them.
//! The `routines` check them and describe their operands as views, for the few operations of
//! `library_operations`.
#![allow(nonstandard_style)]

#[macro_use]
mod api;
mod arguments;
mod call;
mod error;
mod handle;
mod log;
mod routines;
mod status;
mod tiling;
#[doc(hidden)]
pub mod version;

// `zluda run` preloads this library, and the system's libgcc_s would stand in for a program's newer one.
#[cfg(target_os = "linux")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

macro_rules! exports {
    (unsafe extern "system" {$(
        #[routine($routine:ident)]
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;
    )*}) => {
        use super::types::*;

        $(
            #[unsafe(no_mangle)]
            pub unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? {
                if crate::log::is_on() {
                    let returns = <($($result)?) as crate::log::Spelt>::BASE;
                    crate::log::call(returns, stringify!($name), &[$((stringify!($argument), &$argument)),*]);
                }
                // SAFETY: the program passes what cuBLAS's header asks for.
                unsafe { routine!($routine, stringify!($name), ($($argument)*)) }
            }
        )*
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unused_parens, unused_unsafe, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    mod enums;
    pub mod functions;
    pub mod types;
}

use error::{Error, Result};
use generated::types;
