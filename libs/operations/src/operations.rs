//! The operations beside the product.

use crate::{Queue, Result};
use library_kernels::basic::{Body, Elementwise, PARTIAL_BYTES, Reduction, SOLVED_AT_ONCE};
use library_kernels::matrix::{Matrix, Pointer};
use library_kernels::scalar::Scalar;

/// One block reduces up to this many elements alone.
const REDUCED_BY_A_BLOCK: i64 = 1 << 14;
const MOST_PARTIALS: i64 = 1024;

impl Queue {
    /// The operands have the same size, and the last is the one that changes.
    pub fn each_element(
        &self,
        operation: Elementwise,
        scalars: &[Scalar],
        mut operands: [Matrix; 3],
        batches: i64,
    ) -> Result {
        let target = operands[2];
        if target.is_empty() || batches == 0 {
            return Ok(());
        }
        if target.size[1] > 1 && (target.size[0] == 1 || target.steps[0] != 1) {
            operands = operands.map(Matrix::transposed);
        }
        self.launch(&Body::Elementwise(operation).launch(operands, scalars, batches))
    }

    pub fn copy(&self, from: Matrix, to: Matrix) -> Result {
        self.each_element(Elementwise::Copy, &[], [from, from, to], 1)
    }

    /// Lends `work` a copy of a matrix that it is going to overwrite.
    pub fn with_copy(&self, matrix: Matrix, work: impl FnOnce(Matrix) -> Result) -> Result {
        let ([rows, columns], element) = (matrix.size, matrix.element);
        if matrix.is_empty() {
            return Ok(());
        }
        let scratch =
            self.scratch(rows.saturating_mul(columns).saturating_mul(element.bytes()) as usize)?;
        let pointer = Pointer {
            address: scratch.address,
            element,
            indirect: false,
        };
        let copy = Matrix::new(pointer, matrix.size, [1, rows]);
        self.copy(matrix, copy)?;
        work(copy)
    }

    /// The result is in the device's memory.
    pub fn reduce(&self, reduction: Reduction, x: Matrix, y: Matrix, result: Pointer) -> Result {
        let operands = [x, y, Matrix::strided(result, 1, 1)];
        let mut launch = Body::Reduction(reduction).launch(operands, &[], 1);
        let blocks = (x.size[0] / REDUCED_BY_A_BLOCK).min(MOST_PARTIALS);
        if blocks < 2 {
            return self.launch(&launch);
        }
        let partials = self.scratch((blocks * PARTIAL_BYTES) as usize)?;
        launch.arguments.partials = partials.address;
        launch.grid[0] = blocks as u32;
        self.launch(&launch)?;
        (launch.grid[0], launch.arguments.partial_count) = (1, blocks);
        self.launch(&launch)
    }

    /// Overwrites B with the solution X of A X = B, for a triangular A. Splitting A recursively turns
    /// nearly all the work into matrix products.
    pub fn solve(&self, a: Matrix, b: Matrix, batches: i64) -> Result {
        let order = a.size[0];
        if b.is_empty() || batches == 0 {
            return Ok(());
        }
        if order <= SOLVED_AT_ONCE {
            return self.launch(&Body::Solve.launch([a, b, b], &[], batches));
        }
        let split = (order / 2 + SOLVED_AT_ONCE - 1) / SOLVED_AT_ONCE * SOLVED_AT_ONCE;
        let solve = |(first, count)| {
            self.solve(
                a.block([first; 2], [count; 2]),
                b.rows(first, count),
                batches,
            )
        };
        let mut halves = [(0, split), (split, order - split)];
        // In a band, only the rows near the split depend on the other half.
        let width = a.diagonals[1] - a.diagonals[0];
        let mut near = [
            (split - split.min(width), split.min(width)),
            (split, (order - split).min(width)),
        ];
        if a.diagonals[0] < 0 {
            halves.reverse();
            near.reverse();
        }
        let [known, wanted] = near;
        solve(halves[0])?;
        let link = a.block([wanted.0, known.0], [wanted.1, known.1]);
        let scalars = [-1.0, 1.0].map(|value| Scalar::constant(value, b.element));
        self.multiply(
            scalars,
            [link, b.rows(known.0, known.1), b.rows(wanted.0, wanted.1)],
            batches,
        )?;
        solve(halves[1])
    }
}
