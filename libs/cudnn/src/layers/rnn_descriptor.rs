//! The descriptor of a recurrent network, and where its weights lie. All algorithms are the standard one.

use super::dropout::DropoutDescriptor;
use super::{KeepsNan, float, offer, pick};
use crate::arguments::{Address, Out};
use crate::descriptor::{Shared, descriptors, value};
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use library_kernels::tensor::Tensor;
use library_operations::layers::recurrent::{Cell, Network};
use std::ffi::c_void;

#[derive(Clone, Copy)]
struct Settings {
    network: Network,
    algorithm: cudnnRNNAlgo_t,
    cell: cudnnRNNMode_t,
    biases: cudnnRNNBiasMode_t,
    precision: cudnnDataType_t,
    math: cudnnMathType_t,
    dropout: cudnnDropoutDescriptor_t,
    flags: u32,
}

#[derive(Clone, Copy, Default)]
pub struct NetworkDescriptor {
    settings: Option<Settings>,
    clips: bool,
    clip_nans: KeepsNan,
    clip: [f64; 2],
}

descriptors!(cudnnRNNDescriptor_t => NetworkDescriptor);

impl NetworkDescriptor {
    fn settings(&self) -> Result<Settings> {
        (self.settings).ok_or(Error::invalid("a descriptor has not been set"))
    }

    /// With the dropout's descriptor as it is now, if that still lives.
    pub fn network(&self) -> Result<Network> {
        let Settings {
            mut network,
            dropout,
            ..
        } = self.settings()?;
        network.dropout = value(dropout).map_or(network.dropout, DropoutDescriptor::dropout);
        if self.clips {
            network.clip = self.clip;
        }
        Ok(network)
    }
}

type Place = Shared<cudnnRNNDescriptor_t>;

pub fn set(
    place: Place,
    algorithm: cudnnRNNAlgo_t,
    cell: cudnnRNNMode_t,
    biases: cudnnRNNBiasMode_t,
    directions: cudnnDirectionMode_t,
    input_mode: cudnnRNNInputMode_t,
    data_type: cudnnDataType_t,
    precision: cudnnDataType_t,
    math: cudnnMathType_t,
    inputs: i64,
    hidden: i64,
    projected: i64,
    layers: i64,
    dropout: cudnnDropoutDescriptor_t,
    flags: u32,
) -> Result {
    const BIASES: [[bool; 2]; 4] = [[false, false], [true, false], [true, true], [false, true]];
    require(
        algorithm.0 < cudnnRNNAlgo_t::CUDNN_RNN_ALGO_COUNT.0,
        "the algorithm is invalid",
    )?;
    require(
        [inputs, hidden, projected, layers].iter().all(|&it| it > 0),
        "a size is not positive",
    )?;
    let network = Network {
        cell: pick(
            cell.0,
            [Cell::Relu, Cell::Tanh, Cell::Lstm, Cell::Gru],
            "the cell is invalid",
        )?,
        has_biases: pick(biases.0, BIASES, "the biases' mode is invalid")?,
        directions: pick(directions.0, [1, 2], "the direction is invalid")?,
        skips_input: pick(input_mode.0, [false, true], "the input's mode is invalid")?,
        allows_tf32: pick(
            math.0,
            [true, true, true, false],
            "the kind of arithmetic is invalid",
        )?,
        element: float(data_type.element()?)?,
        layers,
        inputs,
        hidden,
        projected,
        clip: [f64::NEG_INFINITY, f64::INFINITY],
        dropout: if dropout.0.is_null() {
            DropoutDescriptor::default()
        } else {
            value(dropout)?
        }
        .dropout(),
    };
    let is_precise = [network.element, network.element.working()].contains(&precision.element()?);
    support(is_precise, "this precision with this data type")?;
    support(
        projected <= hidden,
        "a projection to more than the hidden size",
    )?;
    support(
        projected == hidden || network.cell == Cell::Lstm,
        "a projection outside an LSTM",
    )?;
    support(
        inputs.max(hidden) <= 1 << 20 && layers <= 1 << 12,
        "so large a network",
    )?;
    place.lock().settings = Some(Settings {
        network,
        algorithm,
        cell,
        biases,
        precision,
        math,
        dropout,
        flags,
    });
    Ok(())
}

pub fn get(
    descriptor: NetworkDescriptor,
    algorithm: Option<Out<cudnnRNNAlgo_t>>,
    cell: Option<Out<cudnnRNNMode_t>>,
    biases: Option<Out<cudnnRNNBiasMode_t>>,
    directions: Option<Out<cudnnDirectionMode_t>>,
    input_mode: Option<Out<cudnnRNNInputMode_t>>,
    data_type: Option<Out<cudnnDataType_t>>,
    precision: Option<Out<cudnnDataType_t>>,
    math: Option<Out<cudnnMathType_t>>,
    inputs: Option<Out<i32>>,
    hidden: Option<Out<i32>>,
    projected: Option<Out<i32>>,
    layers: Option<Out<i32>>,
    dropout: Option<Out<cudnnDropoutDescriptor_t>>,
    flags: Option<Out<u32>>,
) -> Result {
    let settings = descriptor.settings()?;
    let network = settings.network;
    offer(algorithm, settings.algorithm)?;
    offer(cell, settings.cell)?;
    offer(biases, settings.biases)?;
    offer(
        directions,
        cudnnDirectionMode_t(network.directions as u32 - 1),
    )?;
    offer(input_mode, cudnnRNNInputMode_t(network.skips_input.into()))?;
    offer(data_type, cudnnDataType_t::of(network.element))?;
    offer(precision, settings.precision)?;
    offer(math, settings.math)?;
    offer(inputs, network.inputs as i32)?;
    offer(hidden, network.hidden as i32)?;
    offer(projected, network.projected as i32)?;
    offer(layers, network.layers as i32)?;
    offer(dropout, settings.dropout)?;
    offer(flags, settings.flags)
}

pub fn set_clip_v8(
    place: Place,
    mode: cudnnRNNClipMode_t,
    nans: KeepsNan,
    least: f64,
    most: f64,
) -> Result {
    let clips = pick(mode.0, [false, true], "the clipping mode is invalid")?;
    require(
        !clips || least <= most,
        "the lower bound is above the upper",
    )?;
    let mut it = place.lock();
    (it.clips, it.clip_nans, it.clip) = (clips, nans, [least, most]);
    Ok(())
}

pub fn set_clip(place: Place, mode: cudnnRNNClipMode_t, least: f64, most: f64) -> Result {
    set_clip_v8(place, mode, KeepsNan(true), least, most)
}

pub fn clip_v8(
    descriptor: NetworkDescriptor,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    nans: Option<Out<cudnnNanPropagation_t>>,
    least: Option<Out<f64>>,
    most: Option<Out<f64>>,
) -> Result {
    offer(nans, descriptor.clip_nans.name())?;
    clip(descriptor, mode, least, most)
}

pub fn clip(
    descriptor: NetworkDescriptor,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    least: Option<Out<f64>>,
    most: Option<Out<f64>>,
) -> Result {
    offer(mode, cudnnRNNClipMode_t(descriptor.clips.into()))?;
    offer(least, descriptor.clip[0])?;
    offer(most, descriptor.clip[1])
}

/// Our kernels serve every batch, so there is nothing to build.
pub fn build(_: Handle, descriptor: NetworkDescriptor, samples: i32) -> Result {
    descriptor.settings()?;
    require(samples > 0, "the batch is empty")
}

pub fn weight_bytes(_: Handle, descriptor: NetworkDescriptor, place: Out<usize>) -> Result {
    place.set(descriptor.network()?.weight_bytes())
}

/// The linear maps are numbered by the gates of the input, those of the state, and then an LSTM's projection.
pub fn weights(
    _: Handle,
    descriptor: NetworkDescriptor,
    pass: i64,
    bytes: usize,
    space: Address,
    map: i64,
    of_matrix: cudnnTensorDescriptor_t,
    matrix: Option<Out<*mut c_void>>,
    of_bias: cudnnTensorDescriptor_t,
    bias: Option<Out<*mut c_void>>,
) -> Result {
    let network = descriptor.network()?;
    let (gates, units) = (network.cell.gates(), network.hidden);
    require(
        (0..network.layers * network.directions).contains(&pass),
        "the network has no such layer",
    )?;
    let maps = 2 * gates + i64::from(network.cell == Cell::Lstm);
    require((0..maps).contains(&map), "the cell has no such matrix")?;
    require(
        bytes >= network.weight_bytes(),
        "the weights have too little room",
    )?;
    let (all, side) = (network.weights(space.0, pass), (map / gates) as usize);
    let own = |all: Option<Tensor>| all.map(|it| it.sliced(0, map % gates * units, units, 1));
    let found_matrix = [own(all.input), own(Some(all.recurrent)), all.projection][side];
    let found_bias = own(all
        .biases
        .get(side)
        .and_then(|it| Some((*it)?.transposed(0, 1))));
    describe(found_matrix, network.element, of_matrix, matrix)?;
    describe(found_bias, network.element, of_bias, bias)
}

/// What is not there has a null address, and no dimensions.
fn describe(
    found: Option<Tensor>,
    real: Real,
    descriptor: cudnnTensorDescriptor_t,
    address: Option<Out<*mut c_void>>,
) -> Result {
    if !descriptor.0.is_null() {
        let layout = found.map(|it| Tensor::packed(0, real, &[1, it.sizes[0], it.sizes[1]]));
        Shared::find(descriptor)?.set(
            layout
                .transpose()?
                .map(TensorDescriptor)
                .unwrap_or_default(),
        )?;
    }
    offer(address, found.map_or(0, |it| it.address) as *mut c_void)
}
