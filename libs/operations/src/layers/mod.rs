//! The layers of neural networks, convolutions aside. Callers have checked that the tensors' sizes agree.

mod batch_norm;
mod ctc;
mod dropout;
pub mod recurrent;
mod softmax;
mod spatial;
mod windows;

pub use batch_norm::{BatchNorm, BatchNormGradients};
pub use ctc::Ctc;
pub use dropout::Dropout;
pub use windows::{Pooling, ResponseNorm};

use crate::{Queue, Result, Scratch};
use library_kernels::element::Real;
use library_kernels::layers::arithmetic::{Assign, Summarise};
use library_kernels::sweep::{Formula, Machine, Operand, Output, Sweep};
use library_kernels::tensor::Tensor;
use std::hash::Hash;

/// Alpha and beta: an output becomes alpha times the result, plus beta times what it held.
pub type Blend = [f64; 2];

/// A layer's input and output, and the gradients of both.
#[derive(Clone, Copy)]
pub struct Gradients {
    pub x: Tensor,
    pub y: Tensor,
    pub dy: Tensor,
    pub dx: Tensor,
}

impl Queue {
    fn machine(&self) -> Machine {
        Machine {
            multiprocessors: self.device.multiprocessors,
            is_processor: self.device.providers.are_for_processor(),
        }
    }

    pub fn sweep<F: Formula + Clone + Eq + Hash + Send + 'static>(
        &self,
        sweep: Sweep<F>,
    ) -> Result {
        let bytes = sweep.partial_bytes(self.machine()) as usize;
        let partials = (bytes > 0).then(|| self.scratch(bytes)).transpose()?;
        let launches = sweep.launches(self.machine(), partials.as_ref().map_or(0, |it| it.address));
        launches.iter().try_for_each(|launch| self.launch(launch))
    }

    /// Packed tensors in scratch memory.
    pub fn temporaries<const N: usize>(
        &self,
        real: Real,
        sizes: &[i64],
    ) -> Result<(Scratch<'_>, [Tensor; N])> {
        let layout = Tensor::packed(0, real, sizes)?;
        let bytes = ((layout.count() * real.bytes()) as u64).next_multiple_of(16);
        let scratch = self.scratch(N * bytes as usize)?;
        let tensors = std::array::from_fn(|at| layout.at(scratch.address + at as u64 * bytes));
        Ok((scratch, tensors))
    }

    /// Converts, and repeats the source along its axes of one element.
    pub fn assign(&self, from: Tensor, to: Tensor, blend: Blend) -> Result {
        let sweep = Sweep::new(Assign, exact_for(&[from, to]), to.sizes()).inputs([from]);
        match blend == [1.0, 0.0] {
            true => self.sweep(sweep.output(to)),
            false => self.sweep(sweep.output(Output::blended(to, blend))),
        }
    }

    pub fn fill_tensor(&self, tensor: Tensor, value: f64) -> Result {
        let sweep = Sweep::new(Assign, exact_for(&[tensor]), tensor.sizes());
        self.sweep(sweep.numbers([value]).output(tensor))
    }

    /// Reduces along the axes where the result has one element. `positions` is the address of packed words, or 0.
    pub fn summarise(
        &self,
        how: Summarise,
        x: Tensor,
        result: Tensor,
        blend: Blend,
        positions: u64,
    ) -> Result {
        let sweep = Sweep::new(how, exact_for(&[x, result]), x.sizes()).inputs([x]);
        let sweep = sweep.output(Output::blended(result, blend));
        if !how.has_positions {
            return self.sweep(sweep);
        }
        let swept = x
            .sizes()
            .iter()
            .zip(result.sizes)
            .map(|(all, kept)| all / kept);
        let counter = Tensor::packed(0, Real::I8, &Vec::from_iter(swept))?;
        let positions = Tensor::packed(positions, Real::I32, result.sizes())?;
        self.sweep(
            sweep
                .inputs([Operand::addresses(counter)])
                .output(positions),
        )
    }

    /// The scratch memory for a reduction of x to these sizes, and for four tensors of such results.
    pub fn reduction_bytes(&self, x: Tensor, result: Tensor) -> usize {
        let widest = Sweep::over(library_kernels::layers::batch_norm::Moments, x);
        let partials = widest
            .inputs([x])
            .output(result)
            .partial_bytes(self.machine());
        (2 * partials + 4 * result.count() * size_of::<f64>() as i64) as usize + 2048
    }
}

/// A float type that holds the elements of all these.
fn exact_for(tensors: &[Tensor]) -> Real {
    let is_wide = |it: &Tensor| matches!(it.element, Real::F64 | Real::I32 | Real::I64);
    match tensors.iter().any(is_wide) {
        true => Real::F64,
        false => Real::F32,
    }
}

/// In bytes.
fn step(tensor: Tensor, axis: usize) -> i64 {
    tensor.strides[axis] * tensor.element.bytes()
}
