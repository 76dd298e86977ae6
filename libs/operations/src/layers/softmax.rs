//! Softmax, along the axes where `kept` is 1.

use crate::{Queue, Result};
use library_kernels::layers::softmax::{Exponentials, Softmax, SoftmaxGradient};
use library_kernels::sweep::{Output, Sweep};
use library_kernels::tensor::Tensor;

impl Queue {
    pub fn softmax(&self, is_logarithm: bool, kept: &[i64], x: Tensor, y: Output) -> Result {
        let (_room, sums) = self.temporaries::<2>(x.element.working(), kept)?;
        self.sweep(
            Sweep::over(Exponentials, x)
                .inputs([x])
                .outputs(sums.map(Some)),
        )?;
        let sweep = Sweep::over(Softmax { is_logarithm }, x).inputs([x]);
        self.sweep(sweep.parameters(sums).output(y))
    }

    pub fn softmax_gradient(
        &self,
        is_logarithm: bool,
        kept: &[i64],
        [y, dy]: [Tensor; 2],
        dx: Output,
    ) -> Result {
        let (_room, [sum]) = self.temporaries(y.element.working(), kept)?;
        let pass = |has_sum| {
            let formula = SoftmaxGradient {
                is_logarithm,
                has_sum,
            };
            Sweep::over(formula, y).inputs([dy, y])
        };
        self.sweep(pass(false).output(sum))?;
        self.sweep(pass(true).parameters([sum]).output(dx))
    }
}
