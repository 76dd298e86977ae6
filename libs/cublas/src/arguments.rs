//! Converts an export's C arguments into those of its routine. A pointer carries its element type at run
//! time and all sizes become 64-bit, so one routine serves every precision and the `_64` variants.

use crate::error::{Failure, Outcome};
use crate::types::*;
use crate::{Error, Result};
use c_edge::{Routine, conversions};
use library_kernels::element::{Element, Real};
pub use library_kernels::matrix::{Diagonal, Pointer, Transpose, Triangle};
use std::ffi::c_void;

conversions! {
    for Cublas;
    <> i32 => i64: |size| Ok(size.into());
    <T: Target> *const T => Pointer: |pointer| Ok(Pointer { address: pointer as u64, element: T::ELEMENT, indirect: T::INDIRECT });
    <T: Target> *mut T => Pointer: |pointer| Ok(Pointer { address: pointer as u64, element: T::ELEMENT, indirect: T::INDIRECT });
    <T: Opaque> *const T => Untyped: |pointer| Ok(Untyped { address: pointer as u64, indirect: T::INDIRECT });
    <T: Opaque> *mut T => Untyped: |pointer| Ok(Untyped { address: pointer as u64, indirect: T::INDIRECT });
    // SAFETY: the promise of `from_c`.
    <T> *mut T => Out<T>: |pointer| unsafe { Out::new(pointer) }.non_null();
    // SAFETY: as above.
    <T> *const T => List<T>: |pointer| Ok(unsafe { List::new(pointer) });
    <> cudaDataType => Element: |name| element_named(name);
    <> cublasOperation_t => Transpose: |name| transpose_named(name);
    <> cublasFillMode_t => Triangle: |value| pick(value.0, [Triangle::Lower, Triangle::Upper], "the fill mode is invalid");
    <> cublasDiagType_t => Diagonal: |value| pick(value.0, [Diagonal::Stored, Diagonal::Unit], "the diagonal's type is invalid");
    <> cublasSideMode_t => Side: |value| pick(value.0, [Side::Left, Side::Right], "the side is invalid");
}

pub fn transpose_named(name: cublasOperation_t) -> Result<Transpose> {
    let choices = [Transpose::No, Transpose::Plain, Transpose::Conjugate];
    pick(name.0, choices, "the operation is invalid")
}

pub fn element_named(name: cudaDataType) -> Result<Element> {
    Ok(match name {
        cudaDataType::CUDA_R_16F => Real::F16.plain(),
        cudaDataType::CUDA_R_16BF => Real::Bf16.plain(),
        cudaDataType::CUDA_R_32F => Real::F32.plain(),
        cudaDataType::CUDA_R_64F => Real::F64.plain(),
        cudaDataType::CUDA_R_8I => Real::I8.plain(),
        cudaDataType::CUDA_R_32I => Real::I32.plain(),
        cudaDataType::CUDA_C_32F => Real::F32.paired(),
        cudaDataType::CUDA_C_64F => Real::F64.paired(),
        cudaDataType::CUDA_C_8I => Real::I8.paired(),
        _ => return Err(Error::Unsupported("this data type")),
    })
}

fn pick<T: Copy, const N: usize>(
    index: u32,
    choices: [T; N],
    otherwise: &'static str,
) -> Result<T> {
    choices
        .get(index as usize)
        .copied()
        .ok_or(Error::Invalid(otherwise))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy)]
pub struct Untyped {
    pub address: u64,
    indirect: bool,
}

impl Untyped {
    pub fn to(self, element: Element) -> Pointer {
        Pointer {
            address: self.address,
            element,
            indirect: self.indirect,
        }
    }
}

pub struct Cublas;

impl c_edge::Api for Cublas {
    type Error = Error;
    const NULL: Error =
        Error::Invalid("a pointer to an array or to the place for an answer is null");
}

/// `List` and `Out` point to host memory.
pub type List<T> = c_edge::List<T, Cublas>;
pub type Out<T> = c_edge::Out<T, Cublas>;

/// What a [`Pointer`] may point to.
pub trait Target {
    const ELEMENT: Element;
    const INDIRECT: bool = false;
}

/// What an [`Untyped`] may point to.
pub trait Opaque {
    const INDIRECT: bool = true;
}

impl Opaque for c_void {
    const INDIRECT: bool = false;
}
impl Opaque for *const c_void {}
impl Opaque for *mut c_void {}

macro_rules! targets {
    ($($type:ty: $element:expr),*) => {$(
        impl Target for $type {
            const ELEMENT: Element = $element;
        }
        impl Target for *const $type {
            const ELEMENT: Element = $element;
            const INDIRECT: bool = true;
        }
        impl Target for *mut $type {
            const ELEMENT: Element = $element;
            const INDIRECT: bool = true;
        }
    )*};
}

targets! {
    f32: Real::F32.plain(), f64: Real::F64.plain(), cuComplex: Real::F32.paired(), cuDoubleComplex: Real::F64.paired(),
    __half: Real::F16.plain(), __nv_bfloat16: Real::Bf16.plain(), u8: Real::I8.plain(),
    i32: Real::I32.plain(), i64: Real::I64.plain()
}

/// # Safety
/// A pointer is null, or valid for what cuBLAS's header says of it until the call returns.
pub unsafe fn run<C, Converted, E: Into<Failure>>(
    routine: impl Routine<C, Converted, Cublas, Output = std::result::Result<(), E>>,
    arguments: C,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { routine.run(arguments) }?.map_err(Into::into)
}
