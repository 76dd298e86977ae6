//! Softmax. The fast algorithm is the accurate one.

use super::{alike, blended, pick};
use crate::Result;
use crate::arguments::{Address, Scale};
use crate::tensor::TensorDescriptor;
use crate::types::*;
use library_kernels::tensor::Tensor;
use library_operations::Queue;

fn is_logarithm(algorithm: cudnnSoftmaxAlgorithm_t) -> Result<bool> {
    pick(
        algorithm.0,
        [false, false, true],
        "the algorithm is invalid",
    )
}

/// The sizes of the sums.
fn kept(mode: cudnnSoftmaxMode_t, y: Tensor) -> Result<Vec<i64>> {
    let mut sizes = y.sizes().to_vec();
    sizes[1..pick(mode.0, [y.rank, 2], "the mode is invalid")?].fill(1);
    Ok(sizes)
}

pub fn forward(
    queue: Queue,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    alike(&[x, y])?;
    Ok(queue.softmax(
        is_logarithm(algorithm)?,
        &kept(mode, y)?,
        x,
        blended(alpha, beta, y)?,
    )?)
}

pub fn backward(
    queue: Queue,
    algorithm: cudnnSoftmaxAlgorithm_t,
    mode: cudnnSoftmaxMode_t,
    alpha: Scale,
    of_y: TensorDescriptor,
    y: Address,
    of_dy: TensorDescriptor,
    dy: Address,
    beta: Scale,
    of_dx: TensorDescriptor,
    dx: Address,
) -> Result {
    let (y, dy, dx) = (of_y.at(y)?, of_dy.at(dy)?, of_dx.at(dx)?);
    alike(&[y, dy, dx])?;
    let output = blended(alpha, beta, dx)?;
    Ok(queue.softmax_gradient(is_logarithm(algorithm)?, &kept(mode, y)?, [y, dy], output)?)
}
