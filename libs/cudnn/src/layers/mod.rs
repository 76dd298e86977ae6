//! The functions for layers other than convolutions, and the checks that they share.

pub mod activation;
pub mod arithmetic;
pub mod batch_norm;
pub mod ctc;
pub mod dropout;
pub mod normalization;
pub mod pooling;
pub mod recurrent;
pub mod reduction;
pub mod response_norm;
pub mod rnn_data;
pub mod rnn_descriptor;
pub mod softmax;
pub mod spatial;

use crate::arguments::{Address, Cudnn, Out, Scale};
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use library_kernels::sweep::Output;
use library_kernels::tensor::Tensor;
use library_operations::layers::Blend;

/// Whether NaNs propagate.
#[derive(Clone, Copy, Default)]
pub struct KeepsNan(bool);

c_edge::conversions! {
    for Cudnn;
    <> cudnnNanPropagation_t => KeepsNan: |rule| pick(rule.0, [false, true], "the rule for NaNs is invalid").map(KeepsNan);
}

impl KeepsNan {
    fn name(self) -> cudnnNanPropagation_t {
        cudnnNanPropagation_t(self.0.into())
    }
}

/// What an enumeration's value stands for.
fn pick<T: Copy, const N: usize>(
    value: u32,
    choices: [T; N],
    otherwise: &'static str,
) -> Result<T> {
    (choices.get(value as usize).copied()).ok_or(Error::invalid(otherwise))
}

/// For an answer that the program need not take.
fn offer<T>(place: Option<Out<T>>, value: T) -> Result {
    place.map_or(Ok(()), |place| place.set(value))
}

fn pointer(Address(address): Address) -> Result<u64> {
    require(address != 0, "a pointer to the device's memory is null").map(|()| address)
}

fn blend(alpha: Scale, beta: Scale, tensor: Tensor) -> Result<Blend> {
    Ok([alpha.value(tensor.element)?, beta.value(tensor.element)?])
}

fn blended(alpha: Scale, beta: Scale, tensor: Tensor) -> Result<Output> {
    Ok(Output::blended(tensor, blend(alpha, beta, tensor)?))
}

fn float(real: Real) -> Result<Real> {
    let is_float = matches!(real, Real::F16 | Real::Bf16 | Real::F32 | Real::F64);
    support(is_float, "this layer on integers").map(|()| real)
}

fn same_type(tensors: &[Tensor]) -> Result {
    let agree = tensors.iter().all(|it| it.element == tensors[0].element);
    require(agree, "the tensors' types differ")
}

fn same_sizes(tensors: &[Tensor]) -> Result {
    let agree = tensors.iter().all(|it| it.sizes == tensors[0].sizes);
    require(agree, "the tensors' sizes differ")
}

/// Floats of one type, with the same sizes.
fn alike(tensors: &[Tensor]) -> Result {
    same_sizes(tensors)?;
    same_type(tensors)?;
    float(tensors[0].element).map(drop)
}

fn repeats_to(small: Tensor, large: Tensor) -> Result {
    let fits = small.broadcast_like(&large).is_some();
    require(fits, "a size is neither 1 nor that of the other tensor")
}

/// Whether it has no gaps, and its last dimension is contiguous.
fn is_packed(tensor: Tensor) -> bool {
    let inner = |axis: usize| tensor.sizes[axis + 1..].iter().product::<i64>();
    (0..tensor.rank).all(|axis| tensor.sizes[axis] == 1 || tensor.strides[axis] == inner(axis))
}
