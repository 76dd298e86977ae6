//! Statuses, and how one reaches the program.

use crate::status;
use crate::types::{cublasError_t as Status, cublasStatus_t};
pub use library_operations::{Error, Result, require};
use std::ffi::c_char;

/// An error, with the status that the program gets for it.
pub struct Failure(Error, Status);

pub type Outcome = std::result::Result<(), Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error, status::of(error))
    }
}

impl Failure {
    /// For the few mistakes of a program that NVIDIA's library reports as its own.
    pub fn internal(error: Error) -> Self {
        Self(error, Status::INTERNAL_ERROR)
    }
}

/// Keeps a panic from reaching the program.
pub fn guard(function: &'static str, body: impl FnOnce() -> Outcome) -> cublasStatus_t {
    let outcome = library_runtime::guard(function, body, || Err(Error::Panic.into()));
    outcome.map_err(|Failure(error, status)| {
        error.report(function);
        status
    })
}

#[unsafe(no_mangle)]
extern "system" fn cublasGetStatusName(status: cublasStatus_t) -> *const c_char {
    status::name(status)
}

#[unsafe(no_mangle)]
extern "system" fn cublasGetStatusString(status: cublasStatus_t) -> *const c_char {
    status::text(status)
}
