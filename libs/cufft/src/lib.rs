//! cuFFT, on top of the driver API.
//!
//! `api` names the function behind each export. `shapes` has the many ways to ask for a transform, and `request`
//! checks them all. A `plan` holds the result, which `execution` hands to `library_operations`.
#![allow(nonstandard_style)]

mod api;
mod arguments;
mod execution;
mod plan;
mod refusals;
mod request;
mod shapes;
mod status;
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
                // SAFETY: the program passes what cuFFT's header asks for.
                crate::status::guard(stringify!($name), || unsafe {
                    c_edge::Routine::<_, _, crate::arguments::Cufft>::run(crate::api::$name, ($($argument,)*))?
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
