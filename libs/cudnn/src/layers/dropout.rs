//! Dropout. Our masks are not NVIDIA's, but the same seed or states give the same ones again.

use super::{float, is_packed, offer, pointer, same_type};
use crate::arguments::{Address, Out};
use crate::descriptor::{Shared, descriptors};
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::tensor::Tensor;
use library_operations::Queue;
use library_operations::layers::Dropout;
use std::ffi::c_void;

#[derive(Clone, Copy, Default)]
pub struct DropoutDescriptor {
    chance: f32,
    states: u64,
    seed: u64,
}

descriptors!(cudnnDropoutDescriptor_t => DropoutDescriptor);

impl DropoutDescriptor {
    pub fn dropout(self) -> Dropout {
        Dropout {
            chance: f64::from(self.chance).clamp(0.0, 1.0),
            state: self.states,
        }
    }
}

pub fn state_bytes(_: Handle, place: Out<usize>) -> Result {
    place.set(Dropout::BYTES)
}

pub fn reserve_bytes(_: TensorDescriptor, place: Out<usize>) -> Result {
    place.set(Dropout::BYTES)
}

type Place = Shared<cudnnDropoutDescriptor_t>;

/// With null states, only the chance changes.
pub fn restore(
    place: Place,
    _: Handle,
    chance: f32,
    states: Address,
    bytes: usize,
    seed: u64,
) -> Result {
    require(
        states.0 == 0 || bytes >= Dropout::BYTES,
        "the states have too little room",
    )?;
    let mut descriptor = place.lock();
    descriptor.chance = chance;
    if states.0 != 0 {
        (descriptor.states, descriptor.seed) = (states.0, seed);
    }
    Ok(())
}

pub fn set(
    place: Place,
    handle: Handle,
    chance: f32,
    states: Address,
    bytes: usize,
    seed: u64,
) -> Result {
    restore(place, handle.clone(), chance, states, bytes, seed)?;
    if states.0 != 0 {
        handle.queue(Address(0), 0)?.seed_dropout(states.0, seed)?;
    }
    Ok(())
}

pub fn get(
    descriptor: DropoutDescriptor,
    _: Handle,
    chance: Option<Out<f32>>,
    states: Option<Out<*mut c_void>>,
    seed: Option<Out<u64>>,
) -> Result {
    offer(chance, descriptor.chance)?;
    offer(states, descriptor.states as *mut c_void)?;
    offer(seed, descriptor.seed)
}

/// The source with the result's sizes, and the key's address.
fn operands(
    source: Tensor,
    result: Tensor,
    reserve: Address,
    bytes: usize,
) -> Result<(Tensor, u64)> {
    same_type(&[source, result])?;
    float(source.element)?;
    require(
        source.count() == result.count(),
        "the tensors' counts of elements differ",
    )?;
    require(bytes >= Dropout::BYTES, "the reserve is too small")?;
    if source.sizes == result.sizes {
        return Ok((source, pointer(reserve)?));
    }
    support(
        is_packed(source),
        "dropout from a strided tensor to one of other sizes",
    )?;
    Ok((
        Tensor::packed(source.address, source.element, result.sizes())?,
        pointer(reserve)?,
    ))
}

fn apply<const IS_FORWARD: bool>(
    queue: Queue,
    descriptor: DropoutDescriptor,
    of_source: TensorDescriptor,
    source: Address,
    of_result: TensorDescriptor,
    result: Address,
    reserve: Address,
    bytes: usize,
) -> Result {
    let (dropout, result) = (descriptor.dropout(), of_result.at(result)?);
    let (source, key) = operands(of_source.at(source)?, result, reserve, bytes)?;
    if IS_FORWARD {
        queue.draw_key(dropout, key)?;
    }
    Ok(queue.drop_out(dropout, key, source, result)?)
}

pub const FORWARD: Apply = apply::<true>;
pub const BACKWARD: Apply = apply::<false>;

type Apply = fn(
    Queue,
    DropoutDescriptor,
    TensorDescriptor,
    Address,
    TensorDescriptor,
    Address,
    Address,
    usize,
) -> Result;
