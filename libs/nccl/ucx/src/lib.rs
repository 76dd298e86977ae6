//! Messages between the ranks of a communicator, carried by UCX over shared memory or the network.
//!
//! `library` finds UCX, `worker` owns its objects, and a [`Mesh`] connects one rank to all others.
#![cfg(target_os = "linux")]

mod library;
mod mesh;
mod neighbour;
mod worker;

pub use mesh::{Channel, Mesh, Span, Transfer};
pub use worker::Reach;

macro_rules! functions {
    (unsafe extern "system" {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*
    }) => {
        use super::types::*;

        pub struct Functions {
            $(pub $name: unsafe extern "system" fn($($argument: $type),*) $(-> $result)?,)*
        }

        impl Functions {
            pub unsafe fn find(library: &libloading::os::unix::Library) -> Result<Self, libloading::Error> {
                Ok(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?,)* })
            }
        }
    };
}

#[rustfmt::skip]
#[allow(dead_code, unused_imports, nonstandard_style, unsafe_op_in_unsafe_fn)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    System(String),
    #[error("rank {0} has died, left or become unreachable")]
    Gone(usize),
    #[error("rank {0} sent another number of bytes than this rank expected")]
    Mismatch(usize),
    #[error("the communicator was aborted")]
    Aborted,
}

pub type Result<T = ()> = std::result::Result<T, Error>;
