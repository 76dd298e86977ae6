//! Converts an export's C arguments into those of its function.

use crate::communicator::Communicator;
use crate::reduction::DataType;
use crate::status::{Failure, Status};
use crate::types::{cudaStream_t, ncclComm_t, ncclDataType_t};
use cuda_types::CUstream;
use std::sync::Arc;

pub struct Nccl;

impl c_edge::Api for Nccl {
    type Error = Failure;
    const NULL: Failure = Failure {
        status: Status::InvalidArgument,
        cause: String::new(),
    };
}

pub type Out<T> = c_edge::Out<T, Nccl>;
pub type List<T> = c_edge::List<T, Nccl>;

/// An address in the device's memory.
#[derive(Clone, Copy)]
pub struct Buffer(pub u64);

c_edge::conversions! {
    for Nccl;
    <T> *mut T => Buffer: |pointer| Ok(Buffer(pointer as u64));
    <T> *const T => Buffer: |pointer| Ok(Buffer(pointer as u64));
    <> cudaStream_t => CUstream: |stream| Ok(CUstream(stream.0));
    <> ncclComm_t => Arc<Communicator>: |handle| Communicator::find(handle);
    <> ncclDataType_t => DataType: |number| DataType::new(number);
    // SAFETY: the promise of `from_c`.
    <T> *mut T => Out<T>: |pointer| unsafe { Out::new(pointer) }.non_null();
    // SAFETY: as above.
    <T> *const T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
    // SAFETY: as above.
    <T> *mut T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
}
