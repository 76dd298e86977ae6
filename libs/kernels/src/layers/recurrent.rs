//! The cells of recurrent networks, and the packing of sequences. Products of matrices do the rest.
//!
//! A cell's formula sweeps over a step's samples and hidden units. A row of *gates* has one stretch for each gate,
//! and the integer is the length of such a stretch.

use super::named;
use crate::builder::{Address, Kind, Value};
use crate::element::Real;
use crate::sweep::{Formula, INTEGERS, Known, Values};
use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    Relu,
    Tanh,
    /// Its gates are input, forget, candidate and output.
    Lstm,
    /// Its gates are reset, update and candidate.
    Gru,
}

impl Cell {
    pub fn gates(self) -> i64 {
        match self {
            Self::Relu | Self::Tanh => 1,
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }
}

/// One unit's place in each stretch of a row of gates.
struct Gates<'c> {
    places: Vec<Address<'c>>,
    real: Real,
}

impl<'c> Gates<'c> {
    fn new(known: &Known<'c>, cell: Cell, first: Value<'c>, real: Real) -> Self {
        let place = |gate: i64| (first + known.integer(0) * (gate * real.bytes())).global();
        let places = (0..cell.gates()).map(place).collect();
        Self { places, real }
    }

    fn load(&self) -> Values<'c> {
        self.places.iter().map(|it| it.load(self.real)).collect()
    }

    fn store(&self, values: &[Value<'c>]) {
        (self.places.iter().zip(values)).for_each(|(it, &value)| it.store(self.real, value));
    }
}

/// An LSTM keeps its memory as it is, but each use of it is between the two numbers.
fn clipped<'c>(known: &Known<'c>, memory: Value<'c>) -> Value<'c> {
    memory.clamped(known.number(0), known.number(1))
}

fn unless_clipped<'c>(known: &Known<'c>, memory: Value<'c>, gradient: Value<'c>) -> Value<'c> {
    let is_clipped = memory.below(known.number(0)) | memory.above(known.number(1));
    (!is_clipped).select(gradient, 0)
}

/// The inputs are the addresses of the gates' two products, which have the working type; those of the biases that
/// there are; an LSTM's memory; and the old hidden value, which an LSTM may leave out.
///
/// It overwrites the first product with the gates' activations. It gives the new hidden value twice, then the old one,
/// what else the gradient needs, and the new memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step {
    pub cell: Cell,
    pub real: Real,
    pub has_biases: [bool; 2],
}

impl Formula for Step {
    fn name(&self) -> &'static CStr {
        c"recurrent_step"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let gates = |first, real| Gates::new(known, self.cell, first, real);
        let products = named::<2>(inputs).map(|first| gates(first, known.kind.real()));
        let (mut rest, old) = (&inputs[2..], inputs[inputs.len() - 1]);
        let [of_input, of_state] = [0, 1].map(|side| {
            let mut sums = products[side].load();
            if self.has_biases[side] {
                let biases = gates(rest[0], self.real).load();
                (sums.iter_mut().zip(biases)).for_each(|(sum, bias)| *sum = *sum + bias);
                rest = &rest[1..];
            }
            sums
        });
        let sum = |gate: usize| of_input[gate] + of_state[gate];
        match self.cell {
            Cell::Relu | Cell::Tanh => {
                let sum = sum(0);
                let new = match self.cell {
                    Cell::Relu => sum.below(0).select(sum.like(0.0), sum),
                    _ => sum.tanh(),
                };
                products[0].store(&[new]);
                vec![new, new, old]
            }
            Cell::Lstm => {
                let [input, forget, output] = [0, 1, 3].map(|gate| sum(gate).sigmoid());
                let candidate = sum(2).tanh();
                products[0].store(&[input, forget, candidate, output]);
                let memory = forget.mul_add(clipped(known, rest[0]), input * candidate);
                let new = output * clipped(known, memory).tanh();
                vec![new, new, old, rest[0], memory]
            }
            Cell::Gru => {
                let [reset, update] = [0, 1].map(|gate| sum(gate).sigmoid());
                let candidate = reset.mul_add(of_state[2], of_input[2]).tanh();
                products[0].store(&[reset, update, candidate]);
                let new = update.mul_add(old - candidate, candidate);
                vec![new, new, old, of_state[2]]
            }
        }
    }
}

/// The inputs are the addresses of the activations and of the gradients of the two products, which it stores. Only
/// a GRU's two differ. Then an LSTM and a GRU have what their step saved, and the memory's gradient or the old hidden
/// value. The rest are terms of the new hidden value's gradient.
///
/// It gives the gradient that passes no product: that of an LSTM's old memory, or of a GRU's old hidden value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StepGradient {
    pub cell: Cell,
    pub real: Real,
}

impl Formula for StepGradient {
    fn name(&self) -> &'static CStr {
        c"recurrent_step_gradient"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let activations = Gates::new(known, self.cell, inputs[0], known.kind.real()).load();
        let [of_input, of_state] =
            [1, 2].map(|at| Gates::new(known, self.cell, inputs[at], self.real));
        let terms = &inputs[if self.cell.gates() > 1 { 5 } else { 3 }..];
        let dh = terms[1..].iter().fold(terms[0], |sum, &term| sum + term);
        let sigmoid_slope = |value: Value<'c>| value * (-value + 1);
        let tanh_slope = |value: Value<'c>| (-value).mul_add(value, 1);
        match self.cell {
            Cell::Relu => of_input.store(&[activations[0].above(0).select(dh, 0)]),
            Cell::Tanh => of_input.store(&[dh * tanh_slope(activations[0])]),
            Cell::Lstm => {
                let [input, forget, candidate, output] = named(&activations);
                let old = clipped(known, inputs[3]);
                let memory = forget.mul_add(old, input * candidate);
                let squashed = clipped(known, memory).tanh();
                let dc =
                    unless_clipped(known, memory, dh * output * tanh_slope(squashed)) + inputs[4];
                of_input.store(&[
                    dc * candidate * sigmoid_slope(input),
                    dc * old * sigmoid_slope(forget),
                    dc * input * tanh_slope(candidate),
                    dh * squashed * sigmoid_slope(output),
                ]);
                return vec![unless_clipped(known, inputs[3], dc * forget)];
            }
            Cell::Gru => {
                let [reset, update, candidate] = named(&activations);
                let of_candidate = dh * (-update + 1) * tanh_slope(candidate);
                let of_reset = of_candidate * inputs[3] * sigmoid_slope(reset);
                let of_update = dh * (inputs[4] - candidate) * sigmoid_slope(update);
                of_input.store(&[of_reset, of_update, of_candidate]);
                of_state.store(&[of_reset, of_update, of_candidate * reset]);
                return vec![dh * update];
            }
        }
        Vec::new()
    }
}

/// Moves an element between a padded array and packed rows. The inputs are its step's first row and the next step's,
/// its sample's rank, and its address in packed row 0. The integer is the bytes of a row.
///
/// With the element as a fifth input it packs. Else it gives the element, or for padding the number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Repack {
    pub packed: Real,
}

impl Formula for Repack {
    fn name(&self) -> &'static CStr {
        c"repack_sequences"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [first, end, rank, start] = named(inputs);
        let (row, result) = (first + rank, known.number(0).variable());
        known.code.when(row.below(end), || {
            let place = (start + known.integer(0) * row).global();
            match inputs.get(4) {
                Some(&element) => place.store(self.packed, element),
                None => result.set(place.load(self.packed)),
            }
        });
        vec![result]
    }
}

/// Gives the integer whose number is its input. A graph keeps such arguments, where a copy would read the host later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Listed;

impl Formula for Listed {
    fn name(&self) -> &'static CStr {
        c"write_list"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let number = inputs[0].to(Kind::S32);
        let pick = |rest, at: usize| number.equals(at as i64).select(known.word(at), rest);
        vec![(1..INTEGERS).fold(known.word(0), pick)]
    }
}
