//! NCCL, on top of the driver API and UCX.
//!
//! `api` names the function behind each export. `creation` makes a `communicator`. `calls` checks an
//! `operation`, a `group` collects those, and `launch` puts them in a stream as one host function. That runs the
//! communicator's `engine`, which cuts collectives into messages and applies each `reduction`. On AMD's GPUs,
//! `rccl` takes their place if it can.
#![cfg(target_os = "linux")]
#![allow(nonstandard_style)]

mod api;
mod arguments;
mod calls;
mod communicator;
mod creation;
mod engine;
mod group;
mod launch;
mod operation;
mod rccl;
mod reduction;
mod refusals;
mod resources;
mod staging;
mod status;

// `zluda run` preloads this library, and the system's libgcc_s would stand in for a program's newer one.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

macro_rules! exports {
    (unsafe extern "system" {$(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> ncclResult_t;
    )*}) => {
        use super::types::*;

        /// What `api` falls back on.
        pub mod unsupported {
            use super::*;
            $(pub fn $name($(_: $type),*) -> crate::status::Result {
                Err(crate::refusals::unsupported("this function"))
            })*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($argument: $type),*) -> ncclResult_t {
                // SAFETY: the program passes what NCCL's header asks for.
                crate::status::guard(stringify!($name), || unsafe {
                    c_edge::Routine::<_, _, crate::arguments::Nccl>::run(crate::api::$name, ($($argument,)*))?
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
