//! Statuses, and how one reaches the program.

use crate::status;
use crate::types::{cuComplex, cuDoubleComplex, cublasStatus_t};
pub use library_operations::{Error, Result, require};
use std::ffi::c_char;

/// What an export returns.
pub trait Outcome {
    fn of(status: cublasStatus_t) -> Self;
}

impl Outcome for cublasStatus_t {
    fn of(status: cublasStatus_t) -> Self {
        status
    }
}

/// The legacy API's functions return no status: `cublasGetError` answers "not supported" on their behalf.
macro_rules! without_status {
    ($($type:ty),*) => {$(
        impl Outcome for $type {
            fn of(_: cublasStatus_t) -> Self {
                Self::default()
            }
        }
    )*};
}
without_status!((), i32, f32, f64, cuComplex, cuDoubleComplex);

/// Keeps a panic from reaching the program.
pub fn guard<T: Outcome>(function: &'static str, body: impl FnOnce() -> Result) -> T {
    let result = c_edge::guard(body, || Err(Error::Panic));
    T::of(result.map_err(|error| {
        error.report(function);
        status::of(error)
    }))
}

#[unsafe(no_mangle)]
extern "system" fn cublasGetStatusName(status: cublasStatus_t) -> *const c_char {
    status::name(status)
}

#[unsafe(no_mangle)]
extern "system" fn cublasGetStatusString(status: cublasStatus_t) -> *const c_char {
    status::text(status)
}
