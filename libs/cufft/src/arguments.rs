//! Converts an export's C arguments into those of its function.

use crate::status::{Failure, Status};
use crate::types::cudaStream_t;
use cuda_types::CUstream;

pub struct Cufft;

impl c_edge::Api for Cufft {
    type Error = Failure;
    const NULL: Failure = Status::INVALID_VALUE.because("a pointer is null");
}

/// A pointer to the host's memory.
pub type List<T> = c_edge::List<T, Cufft>;

/// An address in the device's memory.
pub struct Array(pub u64);

c_edge::conversions! {
    for Cufft;
    <T> *mut T => Array: |pointer| Ok(Array(pointer as u64));
    <> cudaStream_t => CUstream: |stream| Ok(CUstream(stream.0));
    // SAFETY: the promise of `from_c`.
    <T> *const T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
    // SAFETY: as above.
    <T> *mut T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
}
