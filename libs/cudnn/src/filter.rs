//! Filter descriptors.

use crate::Result;
use crate::arguments::{List, Out, numbers, write_numbers};
use crate::descriptor::{Shared, descriptors};
use crate::tensor::{TensorDescriptor, rank, write_each};
use crate::types::*;

#[derive(Clone, Copy)]
pub struct FilterDescriptor {
    pub tensor: TensorDescriptor,
    format: cudnnTensorFormat_t,
}

impl Default for FilterDescriptor {
    fn default() -> Self {
        Self {
            tensor: TensorDescriptor::default(),
            format: cudnnTensorFormat_t::CUDNN_TENSOR_NCHW,
        }
    }
}

descriptors!(cudnnFilterDescriptor_t => FilterDescriptor);

impl FilterDescriptor {
    pub fn new(
        data_type: cudnnDataType_t,
        format: cudnnTensorFormat_t,
        sizes: &[i64],
    ) -> Result<Self> {
        let tensor = TensorDescriptor::packed(format, data_type, sizes)?;
        Ok(Self { tensor, format })
    }
}

pub fn set_4d(
    place: Shared<cudnnFilterDescriptor_t>,
    data_type: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    k: i64,
    c: i64,
    h: i64,
    w: i64,
) -> Result {
    place.set(FilterDescriptor::new(data_type, format, &[k, c, h, w])?)
}

pub fn set(
    place: Shared<cudnnFilterDescriptor_t>,
    data_type: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    count: i32,
    sizes: List<i32>,
) -> Result {
    let sizes = numbers(&sizes, rank(count, 3)?)?;
    place.set(FilterDescriptor::new(data_type, format, &sizes)?)
}

pub fn get_4d(
    filter: FilterDescriptor,
    data_type: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    k: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    data_type.set(cudnnDataType_t::of(filter.tensor.0.element))?;
    format.set(filter.format)?;
    write_each([k, c, h, w], filter.tensor.0.sizes())
}

pub fn get(
    filter: FilterDescriptor,
    room: i32,
    data_type: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    count: Out<i32>,
    sizes: List<i32>,
) -> Result {
    let (tensor, room) = (filter.tensor.0, rank(room, 1)?);
    data_type.set(cudnnDataType_t::of(tensor.element))?;
    format.set(filter.format)?;
    count.set(tensor.rank as i32)?;
    write_numbers(&sizes, room, tensor.sizes())
}

pub fn bytes(filter: FilterDescriptor, place: Out<usize>) -> Result {
    place.set(filter.tensor.bytes())
}
