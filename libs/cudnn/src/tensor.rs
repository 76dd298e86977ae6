//! Tensor descriptors.

use crate::arguments::{Address, List, Out, numbers, write_numbers};
use crate::descriptor::{Shared, descriptors};
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use library_kernels::tensor::{MOST_DIMENSIONS, Tensor};

/// A view with no address. Its rank is 0 until the program sets it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TensorDescriptor(pub Tensor);

impl Default for TensorDescriptor {
    fn default() -> Self {
        Self(Tensor {
            address: 0,
            element: Real::F32,
            rank: 0,
            sizes: [1; _],
            strides: [0; _],
        })
    }
}

descriptors!(cudnnTensorDescriptor_t => TensorDescriptor);

impl TensorDescriptor {
    pub fn strided(data_type: cudnnDataType_t, sizes: &[i64], strides: &[i64]) -> Result<Self> {
        let element = data_type.element()?;
        require(sizes.iter().all(|&it| it > 0), "a size is not positive")?;
        let moves = |(&size, &stride): (&i64, &i64)| size == 1 || stride != 0;
        require(sizes.iter().zip(strides).all(moves), "a stride is zero")?;
        Ok(Self(Tensor::new(0, element, sizes, strides)?))
    }

    /// With no gaps.
    pub fn packed(
        format: cudnnTensorFormat_t,
        data_type: cudnnDataType_t,
        sizes: &[i64],
    ) -> Result<Self> {
        data_type.element()?;
        let mut order = Vec::from_iter(0..sizes.len());
        match format {
            cudnnTensorFormat_t::CUDNN_TENSOR_NCHW => {}
            cudnnTensorFormat_t::CUDNN_TENSOR_NHWC => order[1..].rotate_left(1),
            _ => return Err(Error::invalid("the format is invalid for this data type")),
        }
        let (mut strides, mut count) = (vec![0; sizes.len()], 1_i64);
        for &axis in order.iter().rev() {
            (strides[axis], count) = (count, count.saturating_mul(sizes[axis]));
        }
        let fits = strides.iter().all(|&it| it <= i32::MAX.into());
        require(fits, "a stride is too large")?;
        Self::strided(data_type, sizes, &strides)
    }

    /// The view, with no address.
    pub fn layout(&self) -> Result<Tensor> {
        require(self.0.rank > 0, "a descriptor has not been set")?;
        Ok(self.0)
    }

    /// The view of the program's data.
    pub fn at(&self, Address(address): Address) -> Result<Tensor> {
        require(address != 0, "a pointer to a tensor is null")?;
        Ok(self.layout()?.at(address))
    }

    /// From the first element to the end of the last.
    pub fn bytes(&self) -> usize {
        let steps = self.0.sizes().iter().zip(self.0.strides());
        let last: i64 = steps.map(|(size, stride)| (size - 1) * stride.abs()).sum();
        ((last + i64::from(self.0.rank > 0)) * self.0.element.bytes()) as usize
    }
}

/// Checks the number of dimensions that a program gives.
pub fn rank(given: i32, least: i32) -> Result<usize> {
    require(given >= least, "there are too few dimensions")?;
    let is_known = given as usize <= MOST_DIMENSIONS;
    support(is_known, "a tensor of more than 8 dimensions")?;
    Ok(given as usize)
}

/// Writes a number to each place, and 0 to those that are left.
pub fn write_each<const N: usize>(places: [Out<i32>; N], numbers: &[i64]) -> Result {
    let numbers = numbers.iter().chain(std::iter::repeat(&0));
    (places.iter().zip(numbers)).try_for_each(|(place, &number)| place.set(number as i32))
}

type Place = Shared<cudnnTensorDescriptor_t>;

pub fn set_4d(
    place: Place,
    format: cudnnTensorFormat_t,
    data_type: cudnnDataType_t,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    place.set(TensorDescriptor::packed(format, data_type, &[n, c, h, w])?)
}

pub fn set_4d_strided(
    place: Place,
    data_type: cudnnDataType_t,
    n: i64,
    c: i64,
    h: i64,
    w: i64,
    n_stride: i64,
    c_stride: i64,
    h_stride: i64,
    w_stride: i64,
) -> Result {
    let (sizes, strides) = ([n, c, h, w], [n_stride, c_stride, h_stride, w_stride]);
    place.set(TensorDescriptor::strided(data_type, &sizes, &strides)?)
}

pub fn set_strided(
    place: Place,
    data_type: cudnnDataType_t,
    count: i32,
    sizes: List<i32>,
    strides: List<i32>,
) -> Result {
    let rank = rank(count, 2)?;
    let (sizes, strides) = (numbers(&sizes, rank)?, numbers(&strides, rank)?);
    place.set(TensorDescriptor::strided(data_type, &sizes, &strides)?)
}

pub fn set(
    place: Place,
    format: cudnnTensorFormat_t,
    data_type: cudnnDataType_t,
    count: i32,
    sizes: List<i32>,
) -> Result {
    let sizes = numbers(&sizes, rank(count, 2)?)?;
    place.set(TensorDescriptor::packed(format, data_type, &sizes)?)
}

pub fn get_4d(
    TensorDescriptor(tensor): TensorDescriptor,
    data_type: Out<cudnnDataType_t>,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
    n_stride: Out<i32>,
    c_stride: Out<i32>,
    h_stride: Out<i32>,
    w_stride: Out<i32>,
) -> Result {
    data_type.set(cudnnDataType_t::of(tensor.element))?;
    write_each([n, c, h, w], tensor.sizes())?;
    write_each([n_stride, c_stride, h_stride, w_stride], tensor.strides())
}

pub fn get(
    TensorDescriptor(tensor): TensorDescriptor,
    room: i32,
    data_type: Out<cudnnDataType_t>,
    count: Out<i32>,
    sizes: List<i32>,
    strides: List<i32>,
) -> Result {
    require(room >= 0, "the number of dimensions is negative")?;
    data_type.set(cudnnDataType_t::of(tensor.element))?;
    count.set(tensor.rank as i32)?;
    write_numbers(&sizes, room as usize, tensor.sizes())?;
    write_numbers(&strides, room as usize, tensor.strides())
}

pub fn bytes(descriptor: TensorDescriptor, place: Out<usize>) -> Result {
    place.set(descriptor.bytes())
}
