//! Pooling. As with NVIDIA's library, y may have other spatial sizes than those that the descriptor gives.

use super::{KeepsNan, alike, blend, pick, same_type};
use crate::arguments::{Address, List, Out, Scale, numbers, write_numbers};
use crate::descriptor::{Shared, descriptors};
use crate::tensor::{TensorDescriptor, write_each};
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::layers::pooling::Pool;
use library_kernels::tensor::{MOST_DIMENSIONS, Tensor};
use library_operations::Queue;
use library_operations::layers::{Gradients, Pooling};

#[derive(Clone, Default)]
pub struct PoolingDescriptor {
    mode: u32,
    nans: KeepsNan,
    window: Vec<i64>,
    padding: Vec<i64>,
    stride: Vec<i64>,
}

descriptors!(cudnnPoolingDescriptor_t => PoolingDescriptor);

impl PoolingDescriptor {
    fn new(
        mode: cudnnPoolingMode_t,
        nans: KeepsNan,
        [window, padding, stride]: [Vec<i64>; 3],
    ) -> Result<Self> {
        let are_positive = window.iter().chain(&stride).all(|&it| it > 0);
        require(are_positive, "a window's size or a stride is not positive")?;
        let descriptor = Self {
            mode: mode.0,
            nans,
            window,
            padding,
            stride,
        };
        descriptor.pool().map(|_| descriptor)
    }

    fn pool(&self) -> Result<Pool> {
        let max = Pool::Max {
            keeps_nan: self.nans.0,
        };
        let [padded, bare] = [true, false].map(|counts_padding| Pool::Average { counts_padding });
        pick(self.mode, [max, padded, bare, max], "the mode is invalid")
    }

    fn fits(&self, tensor: Tensor) -> Result {
        let fits = !self.window.is_empty() && tensor.rank == self.window.len() + 2;
        require(
            fits,
            "a tensor's dimensions are not two more than the window's",
        )
    }

    fn output_sizes(&self, x: Tensor) -> Result<Vec<i64>> {
        self.fits(x)?;
        let mut sizes = x.sizes().to_vec();
        for (axis, size) in sizes[2..].iter_mut().enumerate() {
            *size = 1 + (*size + 2 * self.padding[axis] - self.window[axis]) / self.stride[axis];
        }
        Ok(sizes)
    }

    fn between(self, x: Tensor, y: Tensor) -> Result<Pooling> {
        self.fits(x).and(self.fits(y))?;
        same_type(&[x, y])?;
        require(
            x.sizes[..2] == y.sizes[..2],
            "the tensors' samples or channels differ",
        )?;
        support(
            self.window.len() <= 3,
            "pooling in more than three dimensions",
        )?;
        let reach = |axis: usize| {
            let windows = y.sizes[axis + 2] * self.stride[axis] + self.window[axis];
            windows + x.sizes[axis + 2] + self.padding[axis].abs()
        };
        support(
            (0..self.window.len()).all(|axis| reach(axis) <= i32::MAX.into()),
            "a coordinate beyond 31 bits",
        )?;
        Ok(Pooling {
            pool: self.pool()?,
            window: self.window,
            padding: self.padding,
            stride: self.stride,
        })
    }
}

type Place = Shared<cudnnPoolingDescriptor_t>;

pub fn set_2d(
    place: Place,
    mode: cudnnPoolingMode_t,
    nans: KeepsNan,
    height: i64,
    width: i64,
    top: i64,
    left: i64,
    down: i64,
    across: i64,
) -> Result {
    let lists = [[height, width], [top, left], [down, across]].map(Vec::from);
    place.set(PoolingDescriptor::new(mode, nans, lists)?)
}

pub fn set(
    place: Place,
    mode: cudnnPoolingMode_t,
    nans: KeepsNan,
    count: i64,
    window: List<i32>,
    padding: List<i32>,
    stride: List<i32>,
) -> Result {
    require(count > 0, "there are no dimensions")?;
    support(
        count as usize + 2 <= MOST_DIMENSIONS,
        "a window of more than 6 dimensions",
    )?;
    let [window, padding, stride] =
        [window, padding, stride].map(|list| numbers(&list, count as usize));
    place.set(PoolingDescriptor::new(
        mode,
        nans,
        [window?, padding?, stride?],
    )?)
}

pub fn get_2d(
    descriptor: PoolingDescriptor,
    mode: Out<cudnnPoolingMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    height: Out<i32>,
    width: Out<i32>,
    top: Out<i32>,
    left: Out<i32>,
    down: Out<i32>,
    across: Out<i32>,
) -> Result {
    mode.set(cudnnPoolingMode_t(descriptor.mode))?;
    nans.set(descriptor.nans.name())?;
    let lists = [descriptor.window, descriptor.padding, descriptor.stride];
    let numbers = lists
        .into_iter()
        .flat_map(|list| list.into_iter().chain([0; 2]).take(2));
    let mut answers = [height, width, top, left, down, across]
        .into_iter()
        .zip(numbers);
    answers.try_for_each(|(place, number)| place.set(number as i32))
}

pub fn get(
    descriptor: PoolingDescriptor,
    room: i32,
    mode: Out<cudnnPoolingMode_t>,
    nans: Out<cudnnNanPropagation_t>,
    count: Out<i32>,
    window: List<i32>,
    padding: List<i32>,
    stride: List<i32>,
) -> Result {
    require(room >= 0, "the number of dimensions is negative")?;
    mode.set(cudnnPoolingMode_t(descriptor.mode))?;
    nans.set(descriptor.nans.name())?;
    count.set(descriptor.window.len() as i32)?;
    write_numbers(&window, room as usize, &descriptor.window)?;
    write_numbers(&padding, room as usize, &descriptor.padding)?;
    write_numbers(&stride, room as usize, &descriptor.stride)
}

pub fn output_sizes_2d(
    descriptor: PoolingDescriptor,
    of_x: TensorDescriptor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    require(of_x.0.rank == 4, "x does not have four dimensions")?;
    write_each([n, c, h, w], &descriptor.output_sizes(of_x.0)?)
}

pub fn output_sizes(
    descriptor: PoolingDescriptor,
    of_x: TensorDescriptor,
    count: i64,
    sizes: List<i32>,
) -> Result {
    require(
        count == of_x.0.rank as i64,
        "the number of dimensions is not that of x",
    )?;
    write_numbers(&sizes, count as usize, &descriptor.output_sizes(of_x.0)?)
}

pub fn forward(
    queue: Queue,
    descriptor: PoolingDescriptor,
    alpha: Scale,
    of_x: TensorDescriptor,
    x: Address,
    beta: Scale,
    of_y: TensorDescriptor,
    y: Address,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    Ok(queue.pool(&descriptor.between(x, y)?, x, y, blend(alpha, beta, y)?)?)
}

/// An average needs neither x nor y.
pub fn backward(
    queue: Queue,
    descriptor: PoolingDescriptor,
    alpha: Scale,
    of_y: Option<TensorDescriptor>,
    y: Address,
    of_dy: TensorDescriptor,
    dy: Address,
    of_x: Option<TensorDescriptor>,
    x: Address,
    beta: Scale,
    of_dx: TensorDescriptor,
    dx: Address,
) -> Result {
    let (dy, dx) = (of_dy.at(dy)?, of_dx.at(dx)?);
    let pooling = descriptor.between(dx, dy)?;
    let (x, y) = match pooling.pool {
        Pool::Max { .. } => (
            of_x.unwrap_or_default().at(x)?,
            of_y.unwrap_or_default().at(y)?,
        ),
        Pool::Average { .. } => (dx, dy),
    };
    alike(&[x, dx]).and(alike(&[y, dy]))?;
    Ok(queue.pool_gradient(
        &pooling,
        Gradients { x, y, dy, dx },
        blend(alpha, beta, dx)?,
    )?)
}
