//! The spatial transformer. An image's axes are the sample, the channel, the row and the column. A grid's are the
//! sample, the row, the column and a point's two coordinates. A matrix has two rows of three for each sample.

use super::{Blend, step};
use crate::{Queue, Result};
use library_kernels::layers::spatial::{Grid, Pass, Sampler};
use library_kernels::sweep::{Operand, Output, Sweep};
use library_kernels::tensor::Tensor;

/// The packed matrices' columns, each with a grid's axes.
fn columns(matrices: u64, grid: Tensor) -> Result<[Tensor; 3]> {
    let first = Tensor::new(
        matrices,
        grid.element,
        &[grid.sizes[0], 1, 1, 2],
        &[6, 0, 0, 3],
    )?;
    Ok([0, 1, 2].map(|at| first.at(matrices + (at * grid.element.bytes()) as u64)))
}

/// Each coordinate of a grid's points, with an image's axes.
fn coordinates(grid: Tensor) -> [Tensor; 2] {
    [0, 1].map(|at| grid.sliced(3, at, 1, 1).transposed(2, 3).transposed(1, 2))
}

fn over_grid(grid: Tensor, is_gradient: bool) -> Sweep<Grid> {
    let sweep = Sweep::over(Grid { is_gradient }, grid).inputs(is_gradient.then_some(grid));
    let distance = |axis: usize| 2.0 / (grid.sizes[axis] - 1).max(1) as f64;
    (sweep.inputs([2, 1].map(Operand::coordinate))).numbers([2, 1].map(distance))
}

/// `samples` is y, or for a gradient dy.
fn over_samples(pass: Pass, samples: Tensor, grid: Tensor, image: Tensor) -> Sweep<Sampler> {
    let real = image.element;
    let sweep = Sweep::over(Sampler { pass, real }, samples);
    let sweep = sweep.inputs((pass != Pass::Forward).then_some(samples));
    let sweep = sweep.inputs(coordinates(grid));
    let sweep = sweep.inputs([Operand::addresses(image).fixed_along([2, 3])]);
    sweep.integers([
        image.sizes[3],
        image.sizes[2],
        step(image, 3),
        step(image, 2),
    ])
}

impl Queue {
    pub fn affine_grid(&self, matrices: u64, grid: Tensor) -> Result {
        self.sweep(
            over_grid(grid, false)
                .parameters(columns(matrices, grid)?)
                .output(grid),
        )
    }

    pub fn affine_grid_gradient(&self, of_grid: Tensor, of_matrices: u64) -> Result {
        self.sweep(over_grid(of_grid, true).outputs(columns(of_matrices, of_grid)?.map(Some)))
    }

    pub fn sample(&self, x: Tensor, grid: Tensor, y: Tensor, blend: Blend) -> Result {
        self.sweep(over_samples(Pass::Forward, y, grid, x).output(Output::blended(y, blend)))
    }

    pub fn sample_grid_gradient(
        &self,
        [x, grid, dy]: [Tensor; 3],
        of_grid: Tensor,
        blend: Blend,
    ) -> Result {
        let outputs = coordinates(of_grid).map(|it| Some(Output::blended(it, blend)));
        self.sweep(over_samples(Pass::GridGradient, dy, grid, x).outputs(outputs))
    }

    /// The order of its sums is not fixed.
    pub fn sample_gradient(&self, grid: Tensor, dy: Tensor, dx: Tensor, blend: Blend) -> Result {
        let (_room, [sums]) = self.temporaries(dx.element.working(), dx.sizes())?;
        self.fill_tensor(sums, 0.0)?;
        self.sweep(over_samples(Pass::ImageGradient, dy, grid, sums))?;
        self.assign(sums, dx, blend)
    }
}
