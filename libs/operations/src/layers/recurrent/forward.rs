//! Inference, and the forward part of training.

use super::memory::{Arena, KeptPass, Temporaries};
use super::{Cell, Network, Run, Series, States, Weights, by_gate};
use crate::Result;
use library_kernels::layers::recurrent::Step;
use library_kernels::sweep::{Operand, Sweep};
use library_kernels::tensor::Tensor;

impl Run<'_> {
    /// It trains if it has a reserve. `states` is the first ones and the last.
    pub fn forward(
        &self,
        weights: u64,
        x: u64,
        y: Series,
        states: [States; 2],
        reserve: Option<u64>,
    ) -> Result {
        let network = &self.network;
        let kept = reserve.map_or(Vec::new(), |at| {
            network.reserve(self.sequences, &mut Arena::at(at))
        });
        let input_of = |layer: i64| match kept.get(layer as usize) {
            Some(kept) => kept.input,
            None if layer == network.layers => {
                (self.packer).rows_for(y.address, self.between_layers(layer, network.outputs()))
            }
            None => self.between_layers(layer, network.width_into(layer)),
        };
        let own_states = [self.temporaries.hidden, self.temporaries.memory];
        let mut input = self.packer.pack(x, input_of(0))?;
        for layer in 0..network.layers {
            let (output, kept) = (input_of(layer + 1), kept.get(layer as usize));
            if let Some(kept) = kept.filter(|_| layer > 0 && network.dropout.chance > 0.0) {
                self.queue.draw_key(network.dropout, kept.dropout_key)?;
                (self.queue).drop_out(network.dropout, kept.dropout_key, input, input)?;
            }
            for direction in 0..network.directions {
                let pass = layer * network.directions + direction;
                let output = output.sliced(1, direction * network.projected, network.projected, 1);
                let (weights, kept) = (
                    network.weights(weights, pass),
                    kept.map(|it| it.passes[direction as usize]),
                );
                let gates = kept.map_or(self.temporaries.gates, |it| it.gates);
                match weights.input {
                    Some(matrix) => self.multiply([input, matrix.transposed(0, 1), gates], 0.0)?,
                    None => {
                        (self.queue).assign(input, by_gate(gates, network.hidden), [1.0, 0.0])?
                    }
                }
                self.load_states(pass, states[0], own_states)?;
                for block in self.sequences.blocks(direction == 1) {
                    self.step(block, &weights, gates, output, kept)?;
                }
                self.store_states(pass, states[1], own_states, y.padding)?;
            }
            input = output;
        }
        self.packer.unpack(input, y)
    }

    /// Samples that take no part keep their states.
    fn step(
        &self,
        [first, count]: [i64; 2],
        weights: &Weights,
        gates: Tensor,
        output: Tensor,
        kept: Option<KeptPass>,
    ) -> Result {
        let Network {
            cell,
            element: real,
            has_biases,
            ..
        } = self.network;
        let Temporaries {
            state_product,
            hidden,
            memory,
            unprojected,
            ..
        } = self.temporaries;
        let [state_product, hidden, memory, unprojected] =
            [state_product, hidden, memory, unprojected].map(|it| it.sliced(0, 0, count, 1));
        let own = |rows: Tensor| rows.sliced(0, first, count, 1);
        self.multiply(
            [hidden, weights.recurrent.transposed(0, 1), state_product],
            0.0,
        )?;

        let memory = (cell == Cell::Lstm).then_some(memory);
        let places = [own(gates), state_product]
            .into_iter()
            .chain(weights.biases.into_iter().flatten());
        let sweep = Sweep::new(
            Step {
                cell,
                real,
                has_biases,
            },
            real,
            &[count, self.network.hidden],
        );
        let sweep = sweep.inputs(places.map(Operand::addresses)).inputs(memory);
        let sweep = sweep
            .integers([self.network.hidden])
            .numbers(self.network.clip);
        let (old_hidden, extra) = (
            kept.map(|it| own(it.old_hidden)),
            kept.and_then(|it| it.extra).map(own),
        );
        let Some(projection) = weights.projection else {
            let outputs = [Some(hidden), Some(own(output)), old_hidden, extra, memory];
            return self.queue.sweep(sweep.inputs([hidden]).outputs(outputs));
        };
        let unprojected = kept
            .and_then(|it| it.projection)
            .map_or(unprojected, |it| own(it[0]));
        self.queue
            .sweep(sweep.outputs([Some(unprojected), None, None, extra, memory]))?;
        if let Some(old_hidden) = old_hidden {
            self.queue.assign(hidden, old_hidden, [1.0, 0.0])?;
        }
        self.multiply([unprojected, projection.transposed(0, 1), hidden], 0.0)?;
        self.queue.assign(hidden, own(output), [1.0, 0.0])
    }
}
