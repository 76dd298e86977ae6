//! The statuses of cuBLAS. cuBLASLt has the same, and compiles this file with its own generated types.

use crate::types::{cublasError_t as Status, cublasStatus_t};
use cuda_types::CUerror;
use library_operations::Error;
use std::ffi::{CStr, c_char};

pub fn of(error: Error) -> Status {
    match error {
        Error::NotInitialised(_) => Status::NOT_INITIALIZED,
        Error::Invalid(_) => Status::INVALID_VALUE,
        Error::Unsupported(_) | Error::Driver(CUerror::NOT_SUPPORTED) => Status::NOT_SUPPORTED,
        Error::Driver(CUerror::OUT_OF_MEMORY) => Status::ALLOC_FAILED,
        Error::Driver(_) => Status::EXECUTION_FAILED,
        Error::Copy(_) => Status::MAPPING_ERROR,
        Error::Panic => Status::INTERNAL_ERROR,
    }
}

pub fn name(status: cublasStatus_t) -> *const c_char {
    let name = status.map_or_else(Status::name, |()| Some(c"CUBLAS_STATUS_SUCCESS"));
    name.unwrap_or(UNKNOWN).as_ptr()
}

const UNKNOWN: &CStr = c"unrecognized status";

pub fn text(status: cublasStatus_t) -> *const c_char {
    let text = match status {
        Ok(()) => c"success",
        Err(Status::NOT_INITIALIZED) => c"the library was not initialized",
        Err(Status::ALLOC_FAILED) => c"the resource allocation failed",
        Err(Status::INVALID_VALUE) => {
            c"an unsupported value or parameter was passed to the function"
        }
        Err(Status::ARCH_MISMATCH) => {
            c"the function requires an architectural feature absent from the device"
        }
        Err(Status::MAPPING_ERROR) => c"an access to GPU memory space failed",
        Err(Status::EXECUTION_FAILED) => c"the function failed to launch on the GPU",
        Err(Status::INTERNAL_ERROR) => c"an internal operation failed",
        Err(Status::NOT_SUPPORTED) => c"the requested functionality is not supported",
        Err(Status::LICENSE_ERROR) => c"the license check failed",
        Err(_) => UNKNOWN,
    };
    text.as_ptr()
}
