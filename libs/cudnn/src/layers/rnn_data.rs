//! The descriptor of a recurrent network's input or output.

use super::arithmetic::read_number;
use super::{float, offer, pick, pointer};
use crate::arguments::{Address, List, Out, numbers};
use crate::descriptor::{Shared, descriptors};
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use library_operations::layers::recurrent::{Order, Sequences, Series};
use std::ffi::c_void;
use std::sync::Arc;

pub struct Data {
    pub element: Real,
    pub sequences: Sequences,
    pub width: i64,
    /// As it lies in memory, and as a number.
    padding: (Vec<u8>, f64),
}

impl Data {
    pub fn series(&self, address: Address) -> Result<Series> {
        Ok(Series {
            address: pointer(address)?,
            padding: self.padding.1,
        })
    }
}

#[derive(Clone, Default)]
pub struct DataDescriptor(Option<Arc<Data>>);

descriptors!(cudnnRNNDataDescriptor_t => DataDescriptor);

impl DataDescriptor {
    pub fn data(&self) -> Result<&Data> {
        (self.0.as_deref()).ok_or(Error::invalid("a descriptor has not been set"))
    }
}

const ORDERS: [Order; 3] = [Order::ByStep, Order::Packed, Order::BySample];

pub fn set(
    place: Shared<cudnnRNNDataDescriptor_t>,
    data_type: cudnnDataType_t,
    layout: cudnnRNNDataLayout_t,
    steps: i64,
    samples: i64,
    width: i64,
    lengths: List<i32>,
    padding: List<c_void>,
) -> Result {
    let (element, order) = (
        float(data_type.element()?)?,
        pick(layout.0, ORDERS, "the layout is invalid")?,
    );
    require(
        steps > 0 && samples > 0 && width > 0,
        "a size is not positive",
    )?;
    support(
        steps <= 1 << 24 && steps * samples <= i32::MAX.into(),
        "a batch of so many steps",
    )?;
    let lengths = numbers(&lengths, samples as usize)?;
    require(
        lengths.iter().all(|it| (0..=steps).contains(it)),
        "a length is negative, or above the greatest",
    )?;
    let fall = lengths[0] == steps && lengths.is_sorted_by(|a, b| a >= b) && !lengths.contains(&0);
    require(
        order != Order::Packed || fall,
        "packed lengths do not fall from the greatest, or reach 0",
    )?;
    let bytes = element.bytes() as usize;
    let padding = match padding.is_null() {
        true => (vec![0; bytes], 0.0),
        false => (
            padding.bytes(bytes)?.to_vec(),
            read_number(&padding, element)?,
        ),
    };
    let sequences = Sequences::new(order, steps, lengths);
    place.set(DataDescriptor(Some(Arc::new(Data {
        element,
        sequences,
        width,
        padding,
    }))))
}

pub fn get(
    descriptor: DataDescriptor,
    data_type: Option<Out<cudnnDataType_t>>,
    layout: Option<Out<cudnnRNNDataLayout_t>>,
    steps: Option<Out<i32>>,
    samples: Option<Out<i32>>,
    width: Option<Out<i32>>,
    room: i64,
    lengths: List<i32>,
    padding: List<c_void>,
) -> Result {
    let data = descriptor.data()?;
    let sequences = &data.sequences;
    if room != 0 {
        require(
            room >= sequences.samples(),
            "the lengths have too little room",
        )?;
        let all = sequences
            .lengths
            .iter()
            .map(|&it| it as i32)
            .chain(std::iter::repeat(0));
        lengths.fill(all.take(room as usize))?;
    }
    if !padding.is_null() {
        padding.cast().fill(data.padding.0.iter().copied())?;
    }
    let order = ORDERS
        .iter()
        .take_while(|&&it| it != sequences.order)
        .count();
    offer(data_type, cudnnDataType_t::of(data.element))?;
    offer(layout, cudnnRNNDataLayout_t(order as u32))?;
    offer(steps, sequences.steps() as i32)?;
    offer(samples, sequences.samples() as i32)?;
    offer(width, data.width as i32)
}
