//! Recurrent networks. They work on *packed rows*: one for each sample of each step, with the longest samples first. So
//! a step is a block of rows, and all that does not recur is one large product. Other layouts are repacked at the ends.
//!
//! A *pass* is one direction of one layer.

mod backward;
mod forward;
mod memory;
mod sequences;
mod weights;

pub use library_kernels::layers::recurrent::Cell;
pub use sequences::{Order, Sequences};
pub use weights::Weights;

use super::{Dropout, Queue};
use crate::{Result, Scratch};
use library_kernels::element::Real;
use library_kernels::matrix::{Matrix, Pointer};
use library_kernels::product::Product;
use library_kernels::scalar::Scalar;
use library_kernels::tensor::Tensor;
use memory::{Arena, Temporaries};
use sequences::Packer;

#[derive(Clone, Copy)]
pub struct Network {
    pub cell: Cell,
    pub element: Real,
    pub layers: i64,
    pub directions: i64,
    pub inputs: i64,
    pub hidden: i64,
    /// The size of a hidden state. Only an LSTM's may be below `hidden`.
    pub projected: i64,
    /// On the side of the input, and on that of the state.
    pub has_biases: [bool; 2],
    /// The first layer has no matrix for its input, which goes to each gate as it is.
    pub skips_input: bool,
    /// The bounds of an LSTM's memory, wherever it is used.
    pub clip: [f64; 2],
    pub allows_tf32: bool,
    /// In training it applies between layers.
    pub dropout: Dropout,
}

/// The addresses of the hidden states and of an LSTM's memories, each packed by pass, sample and unit. At 0, states are
/// taken as zeros, or are not given.
pub type States = [u64; 2];

/// The address of a value for each step of each sample, and what its padding gets if it is written.
#[derive(Clone, Copy)]
pub struct Series {
    pub address: u64,
    pub padding: f64,
}

impl Network {
    pub fn outputs(&self) -> i64 {
        self.directions * self.projected
    }

    fn width_into(&self, layer: i64) -> i64 {
        if layer == 0 {
            self.inputs
        } else {
            self.outputs()
        }
    }

    fn gate_width(&self) -> i64 {
        self.cell.gates() * self.hidden
    }

    fn projects(&self) -> bool {
        self.projected < self.hidden
    }
}

/// What the parts of one call share.
pub struct Run<'a> {
    queue: &'a Queue,
    network: Network,
    sequences: &'a Sequences,
    packer: Packer<'a>,
    temporaries: Temporaries,
    _room: Scratch<'a>,
}

impl<'a> Run<'a> {
    pub fn new(queue: &'a Queue, network: Network, sequences: &'a Sequences) -> Result<Self> {
        let room = queue.scratch(network.scratch_bytes(sequences))?;
        let temporaries = Temporaries::new(&network, sequences, &mut Arena::at(room.address));
        Ok(Self {
            queue,
            network,
            sequences,
            packer: Packer::new(queue, sequences, temporaries.table),
            temporaries,
            _room: room,
        })
    }

    /// D = A B + beta D.
    fn multiply(&self, operands: [Tensor; 3], beta: f64) -> Result {
        let matrices = operands.map(|it| {
            let pointer = Pointer {
                address: it.address,
                element: it.element.plain(),
                indirect: false,
            };
            Matrix::new(
                pointer,
                [it.sizes[0], it.sizes[1]],
                [it.strides[0], it.strides[1]],
            )
        });
        let scalars = [1.0, beta].map(|it| Scalar::constant(it, matrices[2].element));
        self.queue.product(&Product {
            allows_tf32: self.network.allows_tf32,
            ..Product::new(scalars, matrices, 1)
        })
    }

    /// Packed rows of this width in one of the two buffers that layers take in turn.
    fn between_layers(&self, layer: i64, width: i64) -> Tensor {
        let address = self.temporaries.between_layers[layer as usize % 2];
        rows(address, self.network.element, self.sequences.rows(), width)
    }

    /// Pairs each kind of state that the cell has with a pass's part of the program's array.
    fn states(
        &self,
        pass: i64,
        addresses: States,
        own: [Tensor; 2],
    ) -> impl Iterator<Item = (Tensor, Option<Tensor>)> {
        let (real, kinds) = (
            self.network.element,
            1 + usize::from(self.network.cell == Cell::Lstm),
        );
        own.into_iter()
            .zip(addresses)
            .take(kinds)
            .map(move |(own, address)| {
                let start = address + (pass * own.count() * real.bytes()) as u64;
                (
                    own,
                    (address != 0).then(|| rows(start, real, own.sizes[0], own.sizes[1])),
                )
            })
    }

    fn load_states(&self, pass: i64, addresses: States, own: [Tensor; 2]) -> Result {
        self.states(pass, addresses, own)
            .try_for_each(|(own, given)| match given {
                Some(given) => self.packer.pack_states(given, own),
                None => self.queue.fill_tensor(own, 0.0),
            })
    }

    /// A sample of no steps gets the padding.
    fn store_states(&self, pass: i64, addresses: States, own: [Tensor; 2], padding: f64) -> Result {
        self.states(pass, addresses, own)
            .try_for_each(|(own, given)| {
                given.map_or(Ok(()), |given| {
                    self.packer.unpack_states(own, given, padding)
                })
            })
    }
}

/// A packed matrix.
fn rows(address: u64, element: Real, count: i64, width: i64) -> Tensor {
    let mut tensor = Tensor {
        address,
        element,
        rank: 2,
        sizes: [1; _],
        strides: [0; _],
    };
    tensor.sizes[..2].copy_from_slice(&[count, width]);
    tensor.strides[..2].copy_from_slice(&[width, 1]);
    tensor
}

/// Rows of gates, with the gate as a third axis.
fn by_gate(mut gates: Tensor, hidden: i64) -> Tensor {
    (gates.sizes[2], gates.strides[2]) = (gates.sizes[1] / hidden, hidden);
    (gates.sizes[1], gates.rank) = (hidden, 3);
    gates
}
