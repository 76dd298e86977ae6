//! Runs a plan on the tensors of a variant pack.

use super::engines::Engine;
use super::meaning::Pack;
use super::operations::{Home, Operand, Step, Work};
use super::pointwise::Pointwise;
use super::program::ALIGNMENT;
use crate::arguments::Address;
use crate::convolution::algorithms::arranged;
use crate::error::Status;
use crate::handle::Handle;
use crate::{Error, Result, require};
use library_kernels::convolution::Convolution;
use library_kernels::layers::arithmetic::Summarise;
use library_kernels::matrix::{Matrix, Pointer};
use library_kernels::pointwise;
use library_kernels::product::Product;
use library_kernels::scalar::Scalar;
use library_kernels::sweep::{self, Sweep};
use library_kernels::tensor::Tensor;
use library_operations::Queue;

struct Run<'a> {
    queue: Queue,
    engine: &'a Engine,
    pack: &'a Pack,
}

pub fn run(handle: &Handle, engine: &Engine, pack: &Pack) -> Result {
    let queue = handle.queue(Address(0), 0)?;
    let steps = &engine.program.steps;
    let run = Run {
        queue,
        engine,
        pack,
    };
    // Nothing starts unless all can.
    for step in steps {
        (step.inputs.iter().chain([&step.result])).try_for_each(|it| run.find(it).map(drop))?;
    }
    steps.iter().try_for_each(|step| run.step(step))
}

impl Run<'_> {
    fn find(&self, operand: &Operand) -> Result<Tensor> {
        const NULL: Error = Error::invalid("a pointer to a tensor or to the workspace is null");
        let (base, offset) = match self.engine.program.offsets.get(&operand.id) {
            Some(&offset) => (
                self.pack
                    .workspace
                    .checked_next_multiple_of(ALIGNMENT as u64),
                offset,
            ),
            None => (self.pack.pointers.get(&operand.id.0).copied(), 0),
        };
        let base = base.ok_or(Error::invalid(
            "the variant pack lacks one of the graph's tensors",
        ))?;
        if base == 0 {
            return Err(NULL.with(Status::BAD_PARAM_NULL_POINTER));
        }
        let is_aligned = operand.home == Home::Value
            || base.is_multiple_of(operand.layout.element.bytes() as u64);
        require(is_aligned, "a pointer is not aligned for its type")
            .map_err(|it| it.with(Status::BAD_PARAM_MISALIGNED_POINTER))?;
        Ok(operand.layout.at(base.wrapping_add_signed(offset)))
    }

    fn step(&self, step: &Step) -> Result {
        let inputs: Vec<_> = step
            .inputs
            .iter()
            .map(|it| self.find(it))
            .collect::<Result<_>>()?;
        let result = self.find(&step.result)?;
        match &step.work {
            Work::Convolve(it) => self.with_like_factors(&inputs, |factors| {
                self.convolve(it, factors, &inputs[2..], result)
            }),
            Work::Multiply => {
                self.with_like_factors(&inputs, |factors| self.multiply(factors, result, 0))
            }
            Work::Pointwise(it) => self.pointwise(it, step, &inputs, result),
            &Work::Reduce(summary, factor) => {
                let how = Summarise {
                    summary,
                    ..Summarise::SUM
                };
                Ok(self
                    .queue
                    .summarise(how, inputs[0], result, [factor, 0.0], 0)?)
            }
            Work::Reshape => {
                let Tensor {
                    address, element, ..
                } = inputs[0];
                self.copy(
                    Tensor {
                        address,
                        element,
                        ..result
                    },
                    result,
                )
            }
            &Work::Concatenate { axis } => {
                let mut first = 0;
                inputs.iter().try_for_each(|&it| {
                    let part = result.sliced(axis, first, it.sizes[axis], 1);
                    first += it.sizes[axis];
                    self.copy(it, part)
                })
            }
        }
    }

    fn copy(&self, from: Tensor, to: Tensor) -> Result {
        Ok(self.queue.assign(from, to, [1.0, 0.0])?)
    }

    /// Widens the factors if their types differ.
    fn with_like_factors(
        &self,
        inputs: &[Tensor],
        work: impl FnOnce([Tensor; 2]) -> Result,
    ) -> Result {
        let (mut factors, mut memory) = ([inputs[0], inputs[1]], Vec::new());
        let differ = factors[0].element != factors[1].element;
        for factor in factors
            .iter_mut()
            .filter(|it| differ && it.element != it.element.working())
        {
            let (scratch, [wide]) = self
                .queue
                .temporaries(factor.element.working(), factor.sizes())?;
            self.copy(*factor, wide)?;
            memory.push(scratch);
            *factor = wide;
        }
        work(factors)
    }

    fn pointwise(&self, it: &Pointwise, step: &Step, inputs: &[Tensor], result: Tensor) -> Result {
        let (mut factors, mut reads) = ([it.scales[0], it.scales[1], 1.0], [false; 3]);
        let mut operands = Vec::from_iter(it.indexed_axis.map(sweep::Operand::coordinate));
        reads[0] = !operands.is_empty();
        for (at, (input, &tensor)) in step.inputs.iter().zip(inputs).enumerate() {
            reads[at] = input.home != Home::Value;
            if reads[at] {
                operands.push(tensor.into());
            } else {
                // SAFETY: the program gave the address of such a number in the host's memory.
                factors[at] *= unsafe { tensor.element.plain().read(tensor.address) }[0];
            }
        }
        let formula = pointwise::Pointwise {
            function: it.function,
            working: it.working,
            reads,
            is_gradient: inputs.len() > it.function.inputs(),
        };
        let numbers = factors.into_iter().chain(it.coefficients);
        let sweep = Sweep::new(formula, it.working, result.sizes()).inputs(operands);
        let sweep = sweep.integers(numbers.map(|number| it.working.bits(number) as i64));
        Ok(self.queue.sweep(sweep.output(result))?)
    }

    fn convolve(
        &self,
        it: &Convolution,
        [first, second]: [Tensor; 2],
        terms: &[Tensor],
        result: Tensor,
    ) -> Result {
        let [x, w, y] = arranged(it.direction, [first, second, result]);
        Ok(self.queue.convolve(&Convolution {
            x,
            w,
            y,
            allows_tf32: self.engine.allows_tf32,
            addend: terms.first().copied(),
            bias: terms.get(1).copied(),
            ..*it
        })?)
    }

    /// One product takes a batch along one dimension. This loops over the others, from `axis` on.
    fn multiply(&self, factors @ [a, b]: [Tensor; 2], result: Tensor, axis: usize) -> Result {
        let rows = result.rank - 2;
        let is_even = |&at: &usize| {
            factors
                .iter()
                .all(|it| [1, result.sizes[at]].contains(&it.sizes[at]))
        };
        let batch = (0..rows).filter(is_even).max_by_key(|&at| result.sizes[at]);
        if let Some(axis) = (axis..rows).find(|&at| Some(at) != batch && result.sizes[at] > 1) {
            let count = result.sizes[axis];
            return (0..count).try_for_each(|at| {
                let part = |it: Tensor| it.sliced(axis, at / (count / it.sizes[axis]), 1, 1);
                self.multiply(factors.map(part), part(result), axis + 1)
            });
        }
        let matrices = [a, b, result].map(|it| {
            let pointer = Pointer {
                address: it.address,
                element: it.element.plain(),
                indirect: false,
            };
            let step = batch
                .filter(|&at| it.sizes[at] > 1)
                .map_or(0, |at| it.strides[at]);
            let [size, steps] = [it.sizes, it.strides].map(|all| [all[rows], all[rows + 1]]);
            Matrix::new(pointer, size, steps).with_batch_step(step)
        });
        let scalars = [1.0, 0.0].map(|it| Scalar::constant(it, result.element.plain()));
        Ok(self.queue.product(&Product {
            allows_tf32: self.engine.allows_tf32,
            ..Product::new(scalars, matrices, batch.map_or(1, |at| result.sizes[at]))
        })?)
    }
}
