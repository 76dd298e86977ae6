//! An export's C arguments as values that safe code can use.

use crate::types::*;
use crate::{Error, Result};
use library_kernels::element::Element;
use library_kernels::scalar::Scalar;
use std::ffi::c_void;

pub struct CublasLt;

impl c_edge::Api for CublasLt {
    type Error = Error;
    const NULL: Error = Error::Invalid("a pointer to a descriptor, a value or an answer is null");
}

/// Any pointer that the program passes.
pub type List<T> = c_edge::List<T, CublasLt>;
/// One to the device's memory, or to bytes whose type other arguments give.
pub type Untyped = List<c_void>;

pub trait Argument {
    type Wrapped;

    /// # Safety
    /// A pointer is null, or valid for what cuBLASLt's header says of it.
    unsafe fn wrap(self) -> Self::Wrapped;
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T> Argument for $pointer {
            type Wrapped = List<T>;

            unsafe fn wrap(self) -> List<T> {
                // SAFETY: the caller's promise.
                unsafe { List::new(self) }
            }
        }
    )*};
}
pointers!(*const T, *mut T);

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            type Wrapped = Self;

            unsafe fn wrap(self) -> Self {
                self
            }
        }
    )*};
}
values! {
    i32, i64, u64, usize, cudaDataType, cudaStream_t, cublasComputeType_t, cublasLtHandle_t,
    cublasLtLoggerCallback_t, cublasLtEmulationDescAttributes_t, cublasLtMatmulAlgoCapAttributes_t,
    cublasLtMatmulAlgoConfigAttributes_t, cublasLtMatmulDescAttributes_t, cublasLtMatmulPreferenceAttributes_t,
    cublasLtMatrixLayoutAttribute_t, cublasLtMatrixTransformDescAttributes_t
}

pub fn address(pointer: &Untyped) -> u64 {
    pointer.as_ptr() as u64
}

/// Alpha or beta.
pub fn scalar(pointer: &Untyped, element: Element, is_on_device: bool) -> Result<Scalar> {
    crate::require(!pointer.is_null(), "a pointer to a scalar is null")?;
    let mut scalar = Scalar::constant(0.0, element);
    if is_on_device {
        (scalar.element, scalar.address) = (element, address(pointer));
    } else {
        // SAFETY: the promise of `wrap`: in this mode the program passes a scalar in the host's memory.
        scalar.value = unsafe { element.read(address(pointer)) };
    }
    Ok(scalar)
}
