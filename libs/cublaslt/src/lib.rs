//! cuBLASLt, on top of the driver API.
//!
//! `api` names the function behind each export. A program's `descriptors` are plain data. `problem` checks
//! what they say of a product, and `matmul` adds the pointers and hands it to `library_operations`.
#![allow(nonstandard_style)]

mod algorithms;
mod api;
mod arguments;
mod attributes;
mod descriptors;
mod epilogue;
mod handle;
mod layout;
mod log;
mod matmul;
mod problem;
#[path = "../../cublas/src/status.rs"]
mod status;
mod transform;
#[doc(hidden)]
pub mod version;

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
                crate::guard(stringify!($name), || {
                    crate::log::call(stringify!($name), &[$((stringify!($argument), &$argument)),*]);
                    // SAFETY: the program passes what cuBLASLt's header asks for.
                    crate::api::$name($(unsafe { crate::arguments::Argument::wrap($argument) }),*)
                })
            }
        )*
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

use generated::types;
use library_operations::{Error, Result, require};

/// Keeps a panic from reaching the program.
fn guard(function: &'static str, body: impl FnOnce() -> Result) -> types::cublasStatus_t {
    library_runtime::guard(function, body, || Err(Error::Panic)).map_err(|error| {
        error.report(function);
        log::write(log::Level::Error, function, || error.cause());
        status::of(error)
    })
}

/// Like `require`, for what is valid but can't be done.
fn support(holds: bool, what: &'static str) -> Result {
    holds.then_some(()).ok_or(Error::Unsupported(what))
}
