//! A safe interface to the HSA runtime, the layer below HIP.
//!
//! Everything borrows the [`System`] and frees itself. Only running a kernel is unsafe, since a kernel
//! can write anywhere.

mod agent;
mod executable;
mod query;
mod queue;
mod region;
mod signal;
mod system;

pub use agent::{Agent, DeviceKind, Isa};
pub use executable::{Executable, Kernel};
pub use queue::{Grid, Queue};
pub use region::{Buffer, Region, Segment};
pub use signal::Signal;
pub use system::System;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the HSA runtime ({0}): install ROCm, or set ROCM_PATH to its folder")]
    NoRuntime(libloading::Error),
    #[error("the HSA runtime lacks {0}")]
    Missing(&'static str),
    #[error("the HSA runtime reports {0:?}")]
    Status(hsa_sys::hsa_error_t),
    #[error("{0}")]
    Unsuitable(&'static str),
    #[error("the kernel did not finish in time")]
    TimedOut,
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<hsa_sys::Missing> for Error {
    fn from(missing: hsa_sys::Missing) -> Self {
        Self::Missing(missing.0)
    }
}

impl From<hsa_sys::hsa_error_t> for Error {
    fn from(status: hsa_sys::hsa_error_t) -> Self {
        Self::Status(status)
    }
}
