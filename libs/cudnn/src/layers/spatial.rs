//! The spatial transformer.

use super::{alike, blend, float, pointer, same_type};
use crate::arguments::{Address, List, Scale, numbers};
use crate::descriptor::{Shared, descriptors};
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::tensor::Tensor;
use library_operations::Queue;

/// It has the type and sizes of y.
#[derive(Clone, Copy, Default)]
pub struct TransformerDescriptor(TensorDescriptor);

descriptors!(cudnnSpatialTransformerDescriptor_t => TransformerDescriptor);

fn grid_for(y: Tensor, address: Address) -> Result<Tensor> {
    Ok(Tensor::packed(
        pointer(address)?,
        y.element,
        &[y.sizes[0], y.sizes[2], y.sizes[3], 2],
    )?)
}

impl TransformerDescriptor {
    /// The grid at this address.
    fn between(self, x: Tensor, y: Tensor, grid: Address) -> Result<Tensor> {
        alike(&[self.0.layout()?, y])?;
        same_type(&[x, y])?;
        require(
            x.rank == 4 && y.rank == 4,
            "an image does not have four dimensions",
        )?;
        require(
            x.sizes[..2] == y.sizes[..2],
            "the images' samples or channels differ",
        )?;
        grid_for(y, grid)
    }
}

pub fn set(
    place: Shared<cudnnSpatialTransformerDescriptor_t>,
    sampler: cudnnSamplerType_t,
    data_type: cudnnDataType_t,
    count: i32,
    sizes: List<i32>,
) -> Result {
    require(
        sampler == cudnnSamplerType_t::CUDNN_SAMPLER_BILINEAR,
        "the sampler is invalid",
    )?;
    support(
        count == 4,
        "a spatial transformer in other than two dimensions",
    )?;
    float(data_type.element()?)?;
    let y = TensorDescriptor::packed(
        cudnnTensorFormat_t::CUDNN_TENSOR_NCHW,
        data_type,
        &numbers(&sizes, 4)?,
    )?;
    place.set(TransformerDescriptor(y))
}

pub fn grid(
    queue: Queue,
    descriptor: TransformerDescriptor,
    theta: Address,
    grid: Address,
) -> Result {
    Ok(queue.affine_grid(pointer(theta)?, grid_for(descriptor.0.layout()?, grid)?)?)
}

pub fn grid_backward(
    queue: Queue,
    descriptor: TransformerDescriptor,
    dgrid: Address,
    dtheta: Address,
) -> Result {
    Ok(queue.affine_grid_gradient(grid_for(descriptor.0.layout()?, dgrid)?, pointer(dtheta)?)?)
}

pub fn sample(
    queue: Queue,
    descriptor: TransformerDescriptor,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    grid: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    Ok(queue.sample(
        x,
        descriptor.between(x, y, grid)?,
        y,
        blend(alpha, beta, y)?,
    )?)
}

pub fn sample_backward(
    queue: Queue,
    descriptor: TransformerDescriptor,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_dx: TensorDescriptor,
    dx: Address,
    grid_alpha: Scale,
    of_dy: TensorDescriptor,
    dy: Address,
    grid: Address,
    grid_beta: Scale,
    dgrid: Address,
) -> Result {
    let (x, dx, dy) = (of_x.at(x)?, of_dx.at(dx)?, of_dy.at(dy)?);
    alike(&[x, dx])?;
    let (grid, data_blend) = (descriptor.between(x, dy, grid)?, blend(alpha, beta, x)?);
    queue.sample_grid_gradient(
        [x, grid, dy],
        grid.at(pointer(dgrid)?),
        blend(grid_alpha, grid_beta, x)?,
    )?;
    Ok(queue.sample_gradient(grid, dy, dx, data_blend)?)
}
