//! Converts an export's C arguments into those of its function.

use crate::types::*;
use crate::{Error, Result};
use c_edge::{Routine, conversions};
use cuda_types::CUstream;
use library_kernels::element::Real;
use std::ffi::c_void;

pub struct Cudnn;

impl c_edge::Api for Cudnn {
    type Error = Error;
    const NULL: Error = Error::invalid("a pointer to an array, a scalar or an answer is null");
}

/// `List` and `Out` point to host memory.
pub type List<T> = c_edge::List<T, Cudnn>;
pub type Out<T> = c_edge::Out<T, Cudnn>;

/// An address in the device's memory, or 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address(pub u64);

/// Alpha or beta, in the host's memory.
pub struct Scale(List<c_void>);

impl Scale {
    /// It has double precision for tensors of that type, and else single.
    pub fn value(&self, tensors: Real) -> Result<f64> {
        match tensors {
            Real::F64 => self.0.cast().get(0),
            _ => self.0.cast::<f32>().get(0).map(f64::from),
        }
    }
}

conversions! {
    for Cudnn;
    <> i32 => i64: |size| Ok(size.into());
    <> cudaStream_t => CUstream: |stream| Ok(CUstream(stream.0));
    <> *const c_void => Address: |pointer| Ok(Address(pointer as u64));
    <> *mut c_void => Address: |pointer| Ok(Address(pointer as u64));
    // SAFETY: the promise of `from_c`.
    <> *const c_void => Scale: |pointer| Ok(Scale(unsafe { List::new(pointer) }));
    // SAFETY: as above.
    <T> *mut T => Out<T>: |pointer| unsafe { Out::new(pointer) }.non_null();
    // SAFETY: as above.
    <T> *mut T => Option<Out<T>>: |pointer| Ok(unsafe { Out::new(pointer) }.non_null().ok());
    // SAFETY: as above.
    <T> *const T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
    // SAFETY: as above.
    <T> *mut T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
}

/// # Safety
/// A pointer is null, or valid for what cuDNN's header says of it until the call returns.
pub unsafe fn run<C, Converted>(
    routine: impl Routine<C, Converted, Cudnn, Output = Result>,
    arguments: C,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { routine.run(arguments) }?
}

pub fn numbers(list: &List<i32>, count: usize) -> Result<Vec<i64>> {
    list.map(count, |number| Ok(number.into()))
}

/// Writes the first numbers, which a program once gave as `int`s.
pub fn write_numbers(list: &List<i32>, room: usize, numbers: &[i64]) -> Result {
    list.fill(numbers.iter().take(room).map(|&number| number as i32))
}

const ELEMENTS: [(cudnnDataType_t, Real); 7] = [
    (cudnnDataType_t::CUDNN_DATA_FLOAT, Real::F32),
    (cudnnDataType_t::CUDNN_DATA_DOUBLE, Real::F64),
    (cudnnDataType_t::CUDNN_DATA_HALF, Real::F16),
    (cudnnDataType_t::CUDNN_DATA_BFLOAT16, Real::Bf16),
    (cudnnDataType_t::CUDNN_DATA_INT8, Real::I8),
    (cudnnDataType_t::CUDNN_DATA_INT32, Real::I32),
    (cudnnDataType_t::CUDNN_DATA_INT64, Real::I64),
];

impl cudnnDataType_t {
    pub fn element(self) -> Result<Real> {
        let known = ELEMENTS.iter().find(|(name, _)| *name == self);
        known.map(|it| it.1).ok_or(match self.0 {
            ..=21 => Error::unsupported("this data type"),
            _ => Error::invalid("the data type is invalid"),
        })
    }

    pub fn of(element: Real) -> Self {
        let known = ELEMENTS.iter().find(|it| it.1 == element);
        known.map_or(Self::CUDNN_DATA_FLOAT, |it| it.0)
    }
}
