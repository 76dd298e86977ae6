//! The legacy API for convolutions.

pub mod algorithms;
pub mod descriptor;
pub mod run;

use crate::filter::FilterDescriptor;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, support};
use descriptor::ConvolutionDescriptor;
use library_kernels::convolution::{Convolution, Direction};
use library_kernels::element::Real;

/// What a call's descriptors say, checked. It has no addresses yet.
fn describe(
    direction: Direction,
    descriptor: &ConvolutionDescriptor,
    (x, w, y): (TensorDescriptor, FilterDescriptor, TensorDescriptor),
) -> Result<Convolution> {
    let tensors @ [x, w, y] = [x.layout()?, w.tensor.layout()?, y.layout()?];
    descriptor.check(&x, &w)?;
    let convolution = Convolution {
        flips_filter: descriptor.mode == cudnnConvolutionMode_t::CUDNN_CONVOLUTION,
        allows_tf32: descriptor.math != cudnnMathType_t::CUDNN_FMA_MATH,
        ..Convolution::new(direction, tensors, descriptor.first_windows()?)
    };
    convolution.check()?;
    support(convolution.is_supported(), "a convolution of these types")?;
    let is_uniform = x.element == w.element && x.element == y.element;
    support(is_uniform, "a convolution whose tensors differ in type")?;
    let computed = descriptor.computed.element()?;
    support(
        computed == x.element.working() || [computed, x.element] == [Real::F16; 2],
        "this type of computation for these tensors",
    )?;
    Ok(convolution)
}
