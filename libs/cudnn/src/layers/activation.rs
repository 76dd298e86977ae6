//! Activation functions.

use super::{alike, blended, same_sizes, same_type};
use crate::activation_descriptor::ActivationDescriptor;
use crate::arguments::{Address, Scale};
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Error, Result};
use library_kernels::layers::activation::{Activate, ActivationGradient, Function};
use library_kernels::sweep::Sweep;
use library_operations::Queue;

/// With its coefficient.
fn function(descriptor: ActivationDescriptor) -> Result<(Function, f64)> {
    let function = match descriptor.mode {
        cudnnActivationMode_t::CUDNN_ACTIVATION_SIGMOID => Function::Sigmoid,
        cudnnActivationMode_t::CUDNN_ACTIVATION_RELU => Function::Relu,
        cudnnActivationMode_t::CUDNN_ACTIVATION_TANH => Function::Tanh,
        cudnnActivationMode_t::CUDNN_ACTIVATION_CLIPPED_RELU => Function::ClippedRelu,
        cudnnActivationMode_t::CUDNN_ACTIVATION_ELU => Function::Elu,
        cudnnActivationMode_t::CUDNN_ACTIVATION_SWISH => {
            return Ok((Function::Swish, descriptor.swish_beta));
        }
        _ => {
            return Err(Error::invalid(
                "the identity is only for fused convolutions",
            ));
        }
    };
    Ok((function, descriptor.coefficient))
}

pub fn forward(
    queue: Queue,
    descriptor: ActivationDescriptor,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y, (function, coefficient)) = (of_x.at(x)?, of_y.at(y)?, function(descriptor)?);
    same_sizes(&[x, y])?;
    same_type(&[x, y])?;
    let keeps_nan = descriptor.nans == cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN;
    let sweep = Sweep::over(
        Activate {
            function,
            keeps_nan,
        },
        x,
    )
    .inputs([x]);
    Ok(queue.sweep(
        sweep
            .numbers([coefficient])
            .output(blended(alpha, beta, y)?),
    )?)
}

pub fn backward(
    queue: Queue,
    descriptor: ActivationDescriptor,
    alpha: Scale,
    of_y: TensorDescriptor,
    y: Address,
    of_dy: TensorDescriptor,
    dy: Address,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_dx: TensorDescriptor,
    dx: Address,
) -> Result {
    let (x, y, dy, dx) = (of_x.at(x)?, of_y.at(y)?, of_dy.at(dy)?, of_dx.at(dx)?);
    let (function, coefficient) = function(descriptor)?;
    alike(&[x, y, dy, dx])?;
    let sweep = Sweep::over(ActivationGradient(function), x).inputs([dy, x, y]);
    Ok(queue.sweep(
        sweep
            .numbers([coefficient])
            .output(blended(alpha, beta, dx)?),
    )?)
}
