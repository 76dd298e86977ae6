//! Layers whose elements each depend on a window of x. A tensor's axes are the sample, the channel and the spatial ones.

use super::{Blend, Gradients, step};
use crate::{Queue, Result};
use library_kernels::layers::pooling::{self, Pool};
use library_kernels::layers::response_norm;
use library_kernels::sweep::{Operand, Output, Sweep};
use library_kernels::tensor::Tensor;

#[derive(Clone)]
pub struct Pooling {
    pub pool: Pool,
    /// For each spatial axis, of which there are at most three.
    pub window: Vec<i64>,
    pub padding: Vec<i64>,
    pub stride: Vec<i64>,
}

#[derive(Clone, Copy)]
pub struct ResponseNorm {
    pub window: i64,
    /// It multiplies the window's mean square.
    pub alpha: f64,
    pub beta: f64,
    pub k: f64,
}

impl Queue {
    pub fn pool(&self, how: &Pooling, x: Tensor, y: Tensor, blend: Blend) -> Result {
        self.sweep(how.sweep(&[x], [x, y, y], y, blend))
    }

    pub fn pool_gradient(
        &self,
        how: &Pooling,
        Gradients { x, y, dy, dx }: Gradients,
        blend: Blend,
    ) -> Result {
        self.sweep(how.sweep(&[x, y, dy], [x, y, dy], dx, blend))
    }

    /// `sources` is x and, for the gradient, y and dy.
    pub fn response_norm(
        &self,
        how: ResponseNorm,
        sources: &[Tensor],
        result: Tensor,
        blend: Blend,
    ) -> Result {
        let formula = response_norm::ResponseNorm {
            real: result.element,
            is_gradient: sources.len() > 1,
        };
        let starts = sources
            .iter()
            .map(|&it| Operand::addresses(it).fixed_along([1]));
        let sweep = Sweep::over(formula, result).inputs([Operand::coordinate(1)]);
        let sweep = sweep.inputs(starts).output(Output::blended(result, blend));
        let sweep = sweep.integers([result.sizes[1], (how.window - 1) / 2, how.window / 2]);
        let sweep = sweep.integers(sources.iter().map(|&it| step(it, 1)));
        self.sweep(sweep.numbers([how.k, how.alpha / how.window as f64, how.beta]))
    }
}

impl Pooling {
    fn sweep(
        &self,
        sources: &[Tensor],
        [x, y, dy]: [Tensor; 3],
        result: Tensor,
        blend: Blend,
    ) -> Sweep<pooling::Pooling> {
        let spatial = 2..result.rank;
        let formula = pooling::Pooling {
            pool: self.pool,
            real: result.element,
            dimensions: spatial.len(),
            is_gradient: sources.len() > 1,
        };
        let fields = |axis: usize| -> [i64; pooling::FIELDS] {
            let [window, padding, stride] =
                [&self.window, &self.padding, &self.stride].map(|it| it[axis - 2]);
            let ([of_x, of_y], steps) = (
                [x, y].map(|it| it.sizes[axis]),
                [x, y, dy].map(|it| step(it, axis)),
            );
            [
                window, padding, stride, of_x, steps[0], of_y, steps[1], steps[2],
            ]
        };
        let planes = sources
            .iter()
            .map(|&it| Operand::addresses(it).fixed_along(spatial.clone()));
        let sweep = Sweep::over(formula, result).inputs(spatial.clone().map(Operand::coordinate));
        let sweep = sweep.inputs(planes).output(Output::blended(result, blend));
        sweep.integers(spatial.flat_map(fields))
    }
}
