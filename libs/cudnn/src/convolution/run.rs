//! The calls that convolve.

use super::algorithms::{Algorithm, Forward, located, problem};
use super::descriptor::ConvolutionDescriptor;
use crate::activation_descriptor::ActivationDescriptor;
use crate::arguments::{Address, Scale};
use crate::filter::FilterDescriptor;
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Error, Result, require};
use library_kernels::layers::activation::{Activate, Function};
use library_kernels::layers::arithmetic::Summarise;
use library_kernels::product::Activation;
use library_kernels::sweep::Sweep;
use library_operations::Queue;

pub fn convolve<A: Algorithm>(
    handle: Handle,
    alpha: Scale,
    first: A::First,
    first_data: Address,
    second: A::Second,
    second_data: Address,
    descriptor: ConvolutionDescriptor,
    algorithm: A,
    workspace: Address,
    bytes: usize,
    beta: Scale,
    result: A::Result,
    result_data: Address,
) -> Result {
    let it = problem::<A>(&descriptor, (first, second, result))?;
    let mut it = located(it, [first_data, second_data, result_data])?;
    algorithm.check()?;
    (it.alpha, it.beta) = (alpha.value(it.x.element)?, beta.value(it.x.element)?);
    Ok(handle.queue(workspace, bytes)?.convolve(&it)?)
}

pub fn fused(
    handle: Handle,
    alpha: Scale,
    x: TensorDescriptor,
    x_data: Address,
    w: FilterDescriptor,
    w_data: Address,
    descriptor: ConvolutionDescriptor,
    algorithm: Forward,
    workspace: Address,
    bytes: usize,
    beta: Scale,
    z: TensorDescriptor,
    z_data: Address,
    bias: TensorDescriptor,
    bias_data: Address,
    activation: ActivationDescriptor,
    y: TensorDescriptor,
    y_data: Address,
) -> Result {
    let it = problem::<Forward>(&descriptor, (x, w, y))?;
    let mut it = located(it, [x_data, w_data, y_data])?;
    algorithm.check()?;
    (it.alpha, it.beta) = (alpha.value(it.x.element)?, beta.value(it.x.element)?);
    require(z.0.sizes() == it.y.sizes(), "z and y differ in size")?;
    require(
        bias.0.sizes[1] == it.y.sizes[1],
        "the bias does not have y's channels",
    )?;
    (it.addend, it.bias) = (Some(z.at(z_data)?), Some(bias.at(bias_data)?));
    let rectifies = match activation.mode {
        cudnnActivationMode_t::CUDNN_ACTIVATION_IDENTITY => false,
        cudnnActivationMode_t::CUDNN_ACTIVATION_RELU => true,
        _ => return Err(Error::unsupported("this activation after a convolution")),
    };
    // A convolution's own ReLU turns a NaN into zero.
    let keeps_nan = activation.nans == cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN;
    if rectifies && !keeps_nan {
        it.activation = Activation::Relu;
    }
    let queue = handle.queue(workspace, bytes)?;
    queue.convolve(&it)?;
    if rectifies && keeps_nan {
        let relu = Activate {
            function: Function::Relu,
            keeps_nan,
        };
        queue.sweep(Sweep::over(relu, it.y).inputs([it.y]).output(it.y))?;
    }
    Ok(())
}

pub fn bias_gradient(
    queue: Queue,
    alpha: Scale,
    y: TensorDescriptor,
    y_data: Address,
    beta: Scale,
    bias: TensorDescriptor,
    bias_data: Address,
) -> Result {
    let (y, bias) = (y.at(y_data)?, bias.at(bias_data)?);
    let channels = y.sizes[1];
    require(
        [bias.sizes[1], bias.count()] == [channels; 2] && bias.rank == y.rank,
        "the bias does not have one element for each channel",
    )?;
    require(bias.element == y.element, "the tensors' types differ")?;
    let blend = [alpha.value(y.element)?, beta.value(y.element)?];
    Ok(queue.summarise(Summarise::SUM, y, bias, blend, 0)?)
}
