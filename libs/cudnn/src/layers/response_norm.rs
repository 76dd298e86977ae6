//! Local response normalisation across channels.

use super::{alike, blend, offer};
use crate::arguments::{Address, Out, Scale};
use crate::descriptor::{Shared, descriptors};
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require};
use library_kernels::tensor::Tensor;
use library_operations::Queue;
use library_operations::layers::ResponseNorm;

#[derive(Clone, Copy)]
pub struct ResponseDescriptor(ResponseNorm);

impl Default for ResponseDescriptor {
    fn default() -> Self {
        Self(ResponseNorm {
            window: 5,
            alpha: 1e-4,
            beta: 0.75,
            k: 2.0,
        })
    }
}

descriptors!(cudnnLRNDescriptor_t => ResponseDescriptor);

pub fn set(
    place: Shared<cudnnLRNDescriptor_t>,
    window: u32,
    alpha: f64,
    beta: f64,
    k: f64,
) -> Result {
    require((1..=16).contains(&window), "the window is not from 1 to 16")?;
    require(k >= 1e-5 && beta >= 0.01, "k or beta is too small")?;
    let window = window.into();
    place.set(ResponseDescriptor(ResponseNorm {
        window,
        alpha,
        beta,
        k,
    }))
}

pub fn get(
    ResponseDescriptor(it): ResponseDescriptor,
    window: Option<Out<u32>>,
    alpha: Option<Out<f64>>,
    beta: Option<Out<f64>>,
    k: Option<Out<f64>>,
) -> Result {
    offer(window, it.window as u32)?;
    offer(alpha, it.alpha)?;
    offer(beta, it.beta)?;
    offer(k, it.k)
}

fn check(mode: cudnnLRNMode_t, tensors: &[Tensor]) -> Result {
    require(
        mode == cudnnLRNMode_t::CUDNN_LRN_CROSS_CHANNEL_DIM1,
        "the mode is invalid",
    )?;
    alike(tensors)
}

pub fn forward(
    queue: Queue,
    descriptor: ResponseDescriptor,
    mode: cudnnLRNMode_t,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    check(mode, &[x, y])?;
    Ok(queue.response_norm(descriptor.0, &[x], y, blend(alpha, beta, y)?)?)
}

pub fn backward(
    queue: Queue,
    descriptor: ResponseDescriptor,
    mode: cudnnLRNMode_t,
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
    let (sources, dx) = ([of_x.at(x)?, of_y.at(y)?, of_dy.at(dy)?], of_dx.at(dx)?);
    check(mode, &[&sources[..], &[dx]].concat())?;
    Ok(queue.response_norm(descriptor.0, &sources, dx, blend(alpha, beta, dx)?)?)
}
