//! The gradients of a network's data, and then of its weights.

use super::memory::{Arena, KeptPass, Temporaries};
use super::{Cell, Network, Run, Series, States, Weights, by_gate};
use crate::Result;
use library_kernels::layers::arithmetic::{Operate, Operator, Summarise};
use library_kernels::layers::recurrent::StepGradient;
use library_kernels::sweep::{Operand, Sweep};
use library_kernels::tensor::Tensor;

impl Run<'_> {
    /// `states` is the gradients of the last ones and of the first. It adds those of the gates to the reserve.
    pub fn data_gradients(
        &self,
        weights: u64,
        dy: u64,
        dx: Series,
        states: [States; 2],
        reserve: u64,
    ) -> Result {
        let network = &self.network;
        let kept = network.reserve(self.sequences, &mut Arena::at(reserve));
        let own_states = [self.temporaries.hidden_gradient, self.temporaries.memory];
        let mut above = self
            .packer
            .pack(dy, self.between_layers(network.layers, network.outputs()))?;
        for layer in (0..network.layers).rev() {
            let (kept, mut below) = (
                &kept[layer as usize],
                self.between_layers(layer, network.width_into(layer)),
            );
            if layer == 0 {
                below = self.packer.rows_for(dx.address, below);
            }
            for (direction, kept) in (0..).zip(&kept.passes) {
                let pass = layer * network.directions + direction;
                let above = above.sliced(1, direction * network.projected, network.projected, 1);
                let weights = network.weights(weights, pass);
                self.load_states(pass, states[0], own_states)?;
                for block in self.sequences.blocks(direction == 0) {
                    self.step_back(block, &weights, above, kept)?;
                }
                self.store_states(pass, states[1], own_states, 0.0)?;
                let (gates, beta) = (kept.gate_gradients[0], direction as f64);
                match weights.input {
                    Some(matrix) => self.multiply([gates, matrix, below], beta)?,
                    None => self.add_up(by_gate(gates, network.hidden), below, beta)?,
                }
            }
            if layer > 0 && network.dropout.chance > 0.0 {
                (self.queue).drop_out(network.dropout, kept.dropout_key, below, below)?;
            }
            above = below;
        }
        self.packer.unpack(above, dx)
    }

    fn step_back(
        &self,
        [first, count]: [i64; 2],
        weights: &Weights,
        above: Tensor,
        kept: &KeptPass,
    ) -> Result {
        let Network {
            cell,
            element: real,
            hidden: units,
            ..
        } = self.network;
        let Temporaries {
            hidden_gradient,
            memory,
            unprojected_gradient,
            ..
        } = self.temporaries;
        let [hidden, memory, unprojected] =
            [hidden_gradient, memory, unprojected_gradient].map(|it| it.sliced(0, 0, count, 1));
        let own = |rows: Tensor| rows.sliced(0, first, count, 1);
        let mut terms = vec![hidden, own(above)];
        if let (Some(matrix), Some([_, projected])) = (weights.projection, kept.projection) {
            // Rust 1.95 miscompiles a second `own(projected)`: its issue 155241.
            let projected = own(projected);
            let add = Operate {
                operator: Operator::Add,
                keeps_nan: true,
            };
            self.queue.sweep(
                Sweep::over(add, hidden)
                    .inputs(terms)
                    .numbers([1.0; 2])
                    .output(projected),
            )?;
            self.multiply([projected, matrix, unprojected], 0.0)?;
            terms = vec![unprojected];
        }
        let (carried, result) = match cell {
            Cell::Lstm => (Some(memory), Some(memory)),
            Cell::Gru => (Some(own(kept.old_hidden)), Some(hidden)),
            Cell::Relu | Cell::Tanh => (None, None),
        };
        let [of_input, of_state] = kept.gate_gradients.map(own);
        let sweep = Sweep::new(StepGradient { cell, real }, real, &[count, units]);
        let sweep = sweep.inputs([own(kept.gates), of_input, of_state].map(Operand::addresses));
        let sweep = sweep
            .inputs(kept.extra.map(own))
            .inputs(carried)
            .inputs(terms);
        self.queue.sweep(
            sweep
                .integers([units])
                .numbers(self.network.clip)
                .outputs([result]),
        )?;
        self.multiply(
            [of_state, weights.recurrent, hidden],
            f64::from(cell == Cell::Gru),
        )
    }

    /// Adds to an array that is laid out like the weights.
    pub fn add_weight_gradients(&self, x: u64, sums: u64, reserve: u64) -> Result {
        let network = &self.network;
        let add = |gradient: Tensor, input, sums| {
            self.multiply([gradient.transposed(0, 1), input, sums], 1.0)
        };
        for (layer, kept) in (0..).zip(network.reserve(self.sequences, &mut Arena::at(reserve))) {
            let input = if layer == 0 {
                self.packer.rows_for(x, kept.input)
            } else {
                kept.input
            };
            for (direction, kept) in (0..).zip(kept.passes) {
                let sums = network.weights(sums, layer * network.directions + direction);
                if let Some(sums) = sums.input {
                    add(kept.gate_gradients[0], input, sums)?;
                }
                add(kept.gate_gradients[1], kept.old_hidden, sums.recurrent)?;
                if let (Some(sums), Some([input, gradient])) = (sums.projection, kept.projection) {
                    add(gradient, input, sums)?;
                }
                for (gradient, sums) in kept.gate_gradients.into_iter().zip(sums.biases) {
                    sums.map_or(Ok(()), |sums| self.add_up(gradient, sums, 1.0))?;
                }
            }
        }
        Ok(())
    }

    fn add_up(&self, terms: Tensor, sums: Tensor, beta: f64) -> Result {
        (self.queue).summarise(Summarise::SUM, terms, sums, [1.0, beta], 0)
    }
}
