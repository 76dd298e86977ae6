//! The descriptor of an activation function.

use crate::arguments::Out;
use crate::descriptor::{Shared, descriptors};
use crate::types::*;
use crate::{Result, require};

#[derive(Clone, Copy)]
pub struct ActivationDescriptor {
    pub mode: cudnnActivationMode_t,
    pub nans: cudnnNanPropagation_t,
    /// The ceiling of a clipped ReLU, or ELU's alpha.
    pub coefficient: f64,
    pub swish_beta: f64,
}

impl Default for ActivationDescriptor {
    fn default() -> Self {
        Self {
            mode: cudnnActivationMode_t::CUDNN_ACTIVATION_SIGMOID,
            nans: cudnnNanPropagation_t::CUDNN_NOT_PROPAGATE_NAN,
            coefficient: 0.0,
            swish_beta: 1.0,
        }
    }
}

descriptors!(cudnnActivationDescriptor_t => ActivationDescriptor);

pub fn set(
    descriptor: Shared<cudnnActivationDescriptor_t>,
    mode: cudnnActivationMode_t,
    nans: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    let last = cudnnActivationMode_t::CUDNN_ACTIVATION_SWISH;
    require(mode.0 <= last.0, "the activation is invalid")?;
    require(nans.0 <= 1, "the rule for NaNs is invalid")?;
    let mut it = descriptor.lock();
    (it.mode, it.nans, it.coefficient) = (mode, nans, coefficient);
    Ok(())
}

pub fn get(
    descriptor: ActivationDescriptor,
    mode: Out<cudnnActivationMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    coefficient: Out<f64>,
) -> Result {
    mode.set(descriptor.mode)?;
    nans.set(descriptor.nans)?;
    coefficient.set(descriptor.coefficient)
}

pub fn set_swish_beta(descriptor: Shared<cudnnActivationDescriptor_t>, beta: f64) -> Result {
    descriptor.lock().swish_beta = beta;
    Ok(())
}

pub fn swish_beta(descriptor: ActivationDescriptor, place: Out<f64>) -> Result {
    place.set(descriptor.swish_beta)
}
