//! How a call's scratch memory is divided, and the *reserve* in which training keeps what the gradients need.

use super::{Cell, Dropout, Network, Order, Sequences, rows};
use library_kernels::element::Real;
use library_kernels::tensor::Tensor;

const ALIGNMENT: u64 = 256;

/// Hands out one stretch of memory after another.
pub(super) struct Arena(u64);

impl Arena {
    pub fn at(address: u64) -> Self {
        Self(address)
    }

    /// The bytes that `divide` takes, wherever they begin.
    fn measure<T>(divide: impl FnOnce(&mut Self) -> T) -> usize {
        let mut arena = Self(1);
        divide(&mut arena);
        arena.0 as usize
    }

    fn matrix(&mut self, real: Real, count: i64, width: i64) -> Tensor {
        let start = self
            .0
            .checked_next_multiple_of(ALIGNMENT)
            .unwrap_or(u64::MAX);
        self.0 = start.saturating_add((count * real.bytes()).saturating_mul(width) as u64);
        rows(start, real, count, width)
    }

    fn packed_rows(&mut self, sequences: &Sequences, real: Real, width: i64) -> Tensor {
        let room = self.matrix(real, sequences.most_rows(), width);
        rows(room.address, real, sequences.rows(), width)
    }
}

/// All but the first three have a row for each sample.
#[derive(Clone, Copy)]
pub(super) struct Temporaries {
    pub table: u64,
    pub between_layers: [u64; 2],
    /// For inference.
    pub gates: Tensor,
    pub state_product: Tensor,
    pub hidden: Tensor,
    pub hidden_gradient: Tensor,
    /// Or its gradient.
    pub memory: Tensor,
    /// What a projection takes in inference, and its gradient.
    pub unprojected: Tensor,
    pub unprojected_gradient: Tensor,
}

impl Temporaries {
    pub fn new(network: &Network, sequences: &Sequences, arena: &mut Arena) -> Self {
        let (real, working, samples) = (
            network.element,
            network.element.working(),
            sequences.samples(),
        );
        let widest = network.inputs.max(network.outputs());
        Self {
            table: arena.matrix(Real::I32, 1, sequences.table_words()).address,
            between_layers: [(); 2].map(|()| arena.packed_rows(sequences, real, widest).address),
            gates: arena.packed_rows(sequences, working, network.gate_width()),
            state_product: arena.matrix(working, samples, network.gate_width()),
            hidden: arena.matrix(real, samples, network.projected),
            hidden_gradient: arena.matrix(working, samples, network.projected),
            memory: arena.matrix(working, samples, network.hidden),
            unprojected: arena.matrix(real, samples, network.hidden),
            unprojected_gradient: arena.matrix(working, samples, network.hidden),
        }
    }
}

pub(super) struct KeptLayer {
    /// After dropout. The first layer's is there only for a padded layout.
    pub input: Tensor,
    pub dropout_key: u64,
    pub passes: Vec<KeptPass>,
}

/// All are packed rows.
#[derive(Clone, Copy)]
pub(super) struct KeptPass {
    pub gates: Tensor,
    pub old_hidden: Tensor,
    /// An LSTM's old memory, or the state's term in a GRU's candidate.
    pub extra: Option<Tensor>,
    /// What a projection takes, and the gradient of what it gives.
    pub projection: Option<[Tensor; 2]>,
    /// Of the products with the input and with the state.
    pub gate_gradients: [Tensor; 2],
}

impl Network {
    pub(super) fn reserve(&self, sequences: &Sequences, arena: &mut Arena) -> Vec<KeptLayer> {
        let layer = |layer| {
            let is_kept = layer > 0 || sequences.order != Order::Packed;
            let width = self.width_into(layer);
            let input = arena.packed_rows(sequences, self.element, i64::from(is_kept) * width);
            KeptLayer {
                input: rows(input.address, self.element, sequences.rows(), width),
                dropout_key: arena.matrix(Real::I8, 1, Dropout::BYTES as i64).address,
                passes: (0..self.directions)
                    .map(|_| self.kept_pass(sequences, arena))
                    .collect(),
            }
        };
        (0..self.layers).map(layer).collect()
    }

    fn kept_pass(&self, sequences: &Sequences, arena: &mut Arena) -> KeptPass {
        let (real, working) = (self.element, self.element.working());
        let mut take = |real, width| arena.packed_rows(sequences, real, width);
        let of_input = take(real, self.gate_width());
        let of_state = (self.cell == Cell::Gru).then(|| take(real, self.gate_width()));
        KeptPass {
            gates: take(working, self.gate_width()),
            old_hidden: take(real, self.projected),
            extra: (self.cell.gates() > 1).then(|| take(working, self.hidden)),
            projection: (self.projects())
                .then(|| [self.hidden, self.projected].map(|width| take(real, width))),
            gate_gradients: [of_input, of_state.unwrap_or(of_input)],
        }
    }

    pub fn scratch_bytes(&self, sequences: &Sequences) -> usize {
        Arena::measure(|arena| Temporaries::new(self, sequences, arena))
    }

    pub fn reserve_bytes(&self, sequences: &Sequences) -> usize {
        Arena::measure(|arena| self.reserve(sequences, arena))
    }
}
