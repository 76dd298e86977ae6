//! The `cudnnNormalization` functions, which are batch normalisation with its arguments in another order.

use super::batch_norm::{self, Fused, MaybeActivation, MaybeTensor, Mode};
use super::{alike, blended};
use crate::arguments::{Address, Cudnn, Out, Scale};
use crate::descriptor::Shared;
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_operations::Queue;
use library_operations::layers::BatchNorm;

/// Either, since both run alike.
pub struct Algorithm;

pub struct OneGroup;

c_edge::conversions! {
    for Cudnn;
    <> cudnnNormAlgo_t => Algorithm: |it| require(it.0 <= 1, "the algorithm is invalid").map(|()| Algorithm);
    <> i32 => OneGroup: |count| support(count == 1, "normalisation in groups").map(|()| OneGroup);
}

fn shared(
    of_parameters: TensorDescriptor,
    of_statistics: TensorDescriptor,
) -> Result<TensorDescriptor> {
    let (parameters, statistics) = (of_parameters.layout()?, of_statistics.layout()?);
    alike(&[parameters, statistics])?;
    let agrees = |axis: usize| {
        parameters.sizes[axis] == 1 || parameters.strides[axis] == statistics.strides[axis]
    };
    support(
        (0..parameters.rank).all(agrees),
        "a layout of the statistics other than that of the parameters",
    )?;
    Ok(of_parameters)
}

type Place = Shared<cudnnTensorDescriptor_t>;

pub fn derive(
    of_parameters: Place,
    of_statistics: Place,
    of_x: TensorDescriptor,
    mode: Mode,
    _: OneGroup,
) -> Result {
    batch_norm::derive(of_parameters, of_x, mode)?;
    batch_norm::derive(of_statistics, of_x, mode)
}

pub fn infer(
    queue: Queue,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    of_statistics: TensorDescriptor,
    mean: Address,
    variance: Address,
    of_z: MaybeTensor,
    z: Address,
    activation: MaybeActivation,
    of_y: TensorDescriptor,
    y: Address,
    epsilon: f64,
    _: OneGroup,
) -> Result {
    let layer = BatchNorm {
        has_relu: fused.has_relu(activation)?,
        ..mode.layer(
            of_x.at(x)?,
            shared(of_parameters, of_statistics)?,
            [weight, bias],
            epsilon,
        )?
    };
    let (y, known) = (
        of_y.at(y)?,
        [of_statistics.at(mean)?, of_statistics.at(variance)?],
    );
    alike(&[layer.x, y])?;
    Ok(queue.batch_norm_inference(
        &layer,
        known,
        fused.addend(of_z, z, y)?,
        blended(alpha, beta, y)?,
    )?)
}

pub fn training_bytes(
    queue: Queue,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
    of_x: TensorDescriptor,
    of_z: MaybeTensor,
    of_y: MaybeTensor,
    of_parameters: MaybeTensor,
    activation: MaybeActivation,
    _of_statistics: MaybeTensor,
    place: Out<usize>,
    _: OneGroup,
) -> Result {
    batch_norm::training_bytes(
        queue,
        mode,
        fused,
        of_x,
        of_z,
        of_y,
        of_parameters,
        activation,
        place,
    )
}

pub fn backward_bytes(
    queue: Queue,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
    of_x: TensorDescriptor,
    of_y: MaybeTensor,
    of_dy: MaybeTensor,
    of_dz: MaybeTensor,
    of_dx: MaybeTensor,
    of_parameters: MaybeTensor,
    activation: MaybeActivation,
    _of_statistics: MaybeTensor,
    place: Out<usize>,
    _: OneGroup,
) -> Result {
    batch_norm::backward_bytes(
        queue,
        mode,
        fused,
        of_x,
        of_y,
        of_dy,
        of_dz,
        of_dx,
        of_parameters,
        activation,
        place,
    )
}

pub fn reserve_bytes(
    handle: Handle,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
    activation: MaybeActivation,
    of_x: TensorDescriptor,
    place: Out<usize>,
    _: OneGroup,
) -> Result {
    batch_norm::reserve_bytes(handle, mode, fused, activation, of_x, place)
}

pub fn train(
    handle: Handle,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
    alpha: Scale,
    beta: Scale,
    of_x: TensorDescriptor,
    x: Address,
    of_parameters: TensorDescriptor,
    weight: Address,
    bias: Address,
    momentum: f64,
    of_statistics: TensorDescriptor,
    running_mean: Address,
    running_variance: Address,
    epsilon: f64,
    mean: Address,
    scale: Address,
    activation: MaybeActivation,
    of_z: MaybeTensor,
    z: Address,
    of_y: TensorDescriptor,
    y: Address,
    workspace: Address,
    workspace_bytes: usize,
    reserve: Address,
    reserve_bytes: usize,
    _: OneGroup,
) -> Result {
    batch_norm::train_fused(
        handle,
        mode,
        fused,
        alpha,
        beta,
        of_x,
        x,
        of_z,
        z,
        of_y,
        y,
        shared(of_parameters, of_statistics)?,
        weight,
        bias,
        momentum,
        running_mean,
        running_variance,
        epsilon,
        mean,
        scale,
        activation,
        workspace,
        workspace_bytes,
        reserve,
        reserve_bytes,
    )
}

pub fn backward(
    handle: Handle,
    mode: Mode,
    fused: Fused,
    _: Algorithm,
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
    of_statistics: TensorDescriptor,
    mean: Address,
    scale: Address,
    activation: MaybeActivation,
    workspace: Address,
    workspace_bytes: usize,
    reserve: Address,
    reserve_bytes: usize,
    _: OneGroup,
) -> Result {
    batch_norm::backward_fused(
        handle,
        mode,
        fused,
        data_alpha,
        data_beta,
        alpha,
        beta,
        of_x,
        x,
        of_y,
        y,
        of_dy,
        dy,
        of_dz,
        dz,
        of_dx,
        dx,
        shared(of_parameters, of_statistics)?,
        weight,
        bias,
        dweight,
        dbias,
        epsilon,
        mean,
        scale,
        activation,
        workspace,
        workspace_bytes,
        reserve,
        reserve_bytes,
    )
}
