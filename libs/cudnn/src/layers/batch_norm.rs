//! Batch normalisation. The persistent mode is the spatial one, and nothing is kept in the reserve.

use super::{alike, blend, blended, pick};
use crate::activation_descriptor::ActivationDescriptor;
use crate::arguments::{Address, Cudnn, Out, Scale};
use crate::descriptor::Shared;
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::sweep::working_float;
use library_kernels::tensor::Tensor;
use library_operations::Queue;
use library_operations::layers::{BatchNorm, BatchNormGradients};

/// What shares statistics.
#[derive(Clone, Copy)]
pub enum Mode {
    Samples,
    SamplesAndPixels,
}

/// What follows the normalisation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fused {
    Nothing,
    Activation,
    SumAndActivation,
}

const MODES: [Mode; 3] = [
    Mode::Samples,
    Mode::SamplesAndPixels,
    Mode::SamplesAndPixels,
];
const FUSIONS: [Fused; 3] = [Fused::Nothing, Fused::Activation, Fused::SumAndActivation];

c_edge::conversions! {
    for Cudnn;
    <> cudnnBatchNormMode_t => Mode: |mode| pick(mode.0, MODES, "the mode is invalid");
    <> cudnnNormMode_t => Mode: |mode| pick(mode.0, [MODES[0], MODES[1]], "the mode is invalid");
    <> cudnnBatchNormOps_t => Fused: |fused| pick(fused.0, FUSIONS, "the operations are invalid");
    <> cudnnNormOps_t => Fused: |fused| pick(fused.0, FUSIONS, "the operations are invalid");
}

pub type MaybeTensor = Option<TensorDescriptor>;
pub type MaybeActivation = Option<ActivationDescriptor>;

impl Mode {
    pub(super) fn parameters(self, x: Tensor) -> Result<TensorDescriptor> {
        let mut sizes = x.sizes().to_vec();
        sizes[0] = 1;
        if let Self::SamplesAndPixels = self {
            sizes[2..].fill(1);
        }
        Ok(TensorDescriptor(Tensor::packed(
            0,
            working_float(x.element),
            &sizes,
        )?))
    }

    /// With no ReLU, and nothing saved.
    pub(super) fn layer(
        self,
        x: Tensor,
        of_parameters: TensorDescriptor,
        [weight, bias]: [Address; 2],
        epsilon: f64,
    ) -> Result<BatchNorm> {
        let (weight, bias) = (of_parameters.at(weight)?, of_parameters.at(bias)?);
        alike(&[weight, self.parameters(x)?.0])?;
        require(epsilon >= 0.0, "epsilon is negative")?;
        Ok(BatchNorm {
            x,
            weight,
            bias,
            epsilon,
            has_relu: false,
            saved: None,
        })
    }
}

impl Fused {
    pub(super) fn has_relu(self, activation: MaybeActivation) -> Result<bool> {
        if self == Self::Nothing {
            return Ok(false);
        }
        let mode = activation
            .ok_or(Error::invalid("the activation is null"))?
            .mode;
        let is_relu = mode == cudnnActivationMode_t::CUDNN_ACTIVATION_RELU;
        let is_known = is_relu || mode == cudnnActivationMode_t::CUDNN_ACTIVATION_IDENTITY;
        support(is_known, "a fused activation other than ReLU").map(|()| is_relu)
    }

    /// The addend, or its gradient.
    pub(super) fn addend(
        self,
        descriptor: MaybeTensor,
        address: Address,
        like: Tensor,
    ) -> Result<Option<Tensor>> {
        if self != Self::SumAndActivation {
            return Ok(None);
        }
        let addend = descriptor.unwrap_or_default().at(address)?;
        alike(&[addend, like]).map(|()| Some(addend))
    }
}

fn saved(descriptor: TensorDescriptor, addresses: [Address; 2]) -> Result<Option<[Tensor; 2]>> {
    match addresses {
        [Address(0), Address(0)] => Ok(None),
        [mean, scale] => Ok(Some([descriptor.at(mean)?, descriptor.at(scale)?])),
    }
}

pub fn derive(
    place: Shared<cudnnTensorDescriptor_t>,
    of_x: TensorDescriptor,
    mode: Mode,
) -> Result {
    place.set(mode.parameters(of_x.layout()?)?)
}

pub fn infer(
    queue: Queue,
    mode: Mode,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_y: TensorDescriptor,
    y: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    mean: Address,
    variance: Address,
    epsilon: f64,
) -> Result {
    let (layer, y) = (
        mode.layer(of_x.at(x)?, of_parameters, [weight, bias], epsilon)?,
        of_y.at(y)?,
    );
    alike(&[layer.x, y])?;
    let known = [of_parameters.at(mean)?, of_parameters.at(variance)?];
    Ok(queue.batch_norm_inference(&layer, known, None, blended(alpha, beta, y)?)?)
}

pub(super) fn workspace_bytes(queue: &Queue, mode: Mode, of_x: TensorDescriptor) -> Result<usize> {
    let x = of_x.layout()?;
    Ok(queue.reduction_bytes(x, mode.parameters(x)?.0))
}

pub fn training_bytes(
    queue: Queue,
    mode: Mode,
    fused: Fused,
    of_x: TensorDescriptor,
    _of_z: MaybeTensor,
    _of_y: MaybeTensor,
    _of_parameters: MaybeTensor,
    activation: MaybeActivation,
    place: Out<usize>,
) -> Result {
    fused.has_relu(activation)?;
    place.set(workspace_bytes(&queue, mode, of_x)?)
}

pub fn backward_bytes(
    queue: Queue,
    mode: Mode,
    fused: Fused,
    of_x: TensorDescriptor,
    of_y: MaybeTensor,
    _of_dy: MaybeTensor,
    of_dz: MaybeTensor,
    _of_dx: MaybeTensor,
    of_parameters: MaybeTensor,
    activation: MaybeActivation,
    place: Out<usize>,
) -> Result {
    training_bytes(
        queue,
        mode,
        fused,
        of_x,
        of_dz,
        of_y,
        of_parameters,
        activation,
        place,
    )
}

pub fn reserve_bytes(
    _: Handle,
    _: Mode,
    fused: Fused,
    activation: MaybeActivation,
    _: TensorDescriptor,
    place: Out<usize>,
) -> Result {
    fused.has_relu(activation)?;
    place.set(0)
}

pub fn train(
    handle: Handle,
    mode: Mode,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_y: TensorDescriptor,
    y: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    momentum: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    scale: Address,
) -> Result {
    let null = Address(0);
    train_fused(
        handle,
        mode,
        Fused::Nothing,
        alpha,
        beta,
        of_x,
        x,
        None,
        null,
        of_y,
        y,
        of_parameters,
        weight,
        bias,
        momentum,
        running_mean,
        running_variance,
        epsilon,
        mean,
        scale,
        None,
        null,
        0,
        null,
        0,
    )
}

pub fn train_fused(
    handle: Handle,
    mode: Mode,
    fused: Fused,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_z: MaybeTensor,
    z: Address,
    of_y: TensorDescriptor,
    y: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    momentum: f64,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    scale: Address,
    activation: MaybeActivation,
    workspace: Address,
    workspace_bytes: usize,
    _reserve: Address,
    _reserve_bytes: usize,
) -> Result {
    let layer = BatchNorm {
        has_relu: fused.has_relu(activation)?,
        saved: saved(of_parameters, [mean, scale])?,
        ..mode.layer(of_x.at(x)?, of_parameters, [weight, bias], epsilon)?
    };
    let (y, addend) = (of_y.at(y)?, fused.addend(of_z, z, layer.x)?);
    alike(&[layer.x, y])?;
    let running = [running_mean, running_variance].map(|it| of_parameters.at(it).ok());
    let queue = handle.queue(workspace, workspace_bytes)?;
    Ok(queue.batch_norm_training(&layer, running, momentum, addend, blended(alpha, beta, y)?)?)
}

pub fn backward(
    handle: Handle,
    mode: Mode,
    data_alpha: Scale,
    data_beta: Scale,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_dy: TensorDescriptor,
    dy: Address,
    of_dx: TensorDescriptor,
    dx: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    dweight: Address,
    dbias: Address,
    epsilon: f64,
    mean: Address,
    scale: Address,
) -> Result {
    let null = Address(0);
    backward_fused(
        handle,
        mode,
        Fused::Nothing,
        data_alpha,
        data_beta,
        alpha,
        beta,
        of_x,
        x,
        None,
        null,
        of_dy,
        dy,
        None,
        null,
        of_dx,
        dx,
        of_parameters,
        weight,
        null,
        dweight,
        dbias,
        epsilon,
        mean,
        scale,
        None,
        null,
        0,
        null,
        0,
    )
}

pub fn backward_fused(
    handle: Handle,
    mode: Mode,
    fused: Fused,
    data_alpha: Scale,
    data_beta: Scale,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_y: MaybeTensor,
    y: Address,
    of_dy: TensorDescriptor,
    dy: Address,
    of_dz: MaybeTensor,
    dz: Address,
    of_dx: TensorDescriptor,
    dx: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    dweight: Address,
    dbias: Address,
    epsilon: f64,
    mean: Address,
    scale: Address,
    activation: MaybeActivation,
    workspace: Address,
    workspace_bytes: usize,
    _reserve: Address,
    _reserve_bytes: usize,
) -> Result {
    let (x, dy, dx, has_relu) = (
        of_x.at(x)?,
        of_dy.at(dy)?,
        of_dx.at(dx)?,
        fused.has_relu(activation)?,
    );
    let y = of_y.filter(|_| has_relu).and_then(|it| it.at(y).ok());
    alike(&[x, dy, dx, y.unwrap_or(x)])?;
    let finds_y_again = has_relu && y.is_none();
    require(
        !finds_y_again || fused == Fused::Activation,
        "y is null, and a sum came before the activation",
    )?;
    let bias = if finds_y_again { bias } else { weight };
    let layer = BatchNorm {
        has_relu,
        saved: saved(of_parameters, [mean, scale])?,
        ..mode.layer(x, of_parameters, [weight, bias], epsilon)?
    };
    let gradients = BatchNormGradients {
        y,
        dy,
        dx,
        of_addend: fused.addend(of_dz, dz, x)?,
        data_blend: blend(data_alpha, data_beta, x)?,
        of_parameters: [of_parameters.at(dweight)?, of_parameters.at(dbias)?],
        parameter_blend: blend(alpha, beta, x)?,
    };
    let queue = handle.queue(workspace, workspace_bytes)?;
    Ok(queue.batch_norm_gradients(&layer, &gradients)?)
}
