//! Factorisations of a batch of matrices with contiguous columns, and the solvers that use them.

use crate::{Queue, Result};
use library_kernels::factorisation::{self, Swaps};
use library_kernels::matrix::{Diagonal, Matrix, Transpose, Triangle};
use library_kernels::parts;
use library_kernels::scalar::Scalar;
use std::ops::Range;

/// One kernel eliminates so many columns. Products do the rest of the work.
const PANEL: i64 = 32;

/// Square matrices that hold, or are to hold, their factors L and U.
#[derive(Clone, Copy)]
pub struct Lu {
    pub matrix: Matrix,
    /// The address of the 1-based pivot rows, or 0 if rows are not swapped.
    pub pivots: u64,
    pub batches: i64,
}

impl Lu {
    fn factors(self) -> [Matrix; 2] {
        [
            self.matrix.triangular(Triangle::Lower, Diagonal::Unit),
            self.matrix.triangular(Triangle::Upper, Diagonal::Stored),
        ]
    }
}

/// Each `statuses` is 0, or the address of an integer for each matrix. That becomes the 1-based place of the
/// first zero pivot, or 0.
impl Queue {
    pub fn factorise(&self, lu: Lu, statuses: u64) -> Result {
        self.eliminate(lu, 0..lu.matrix.size[0], statuses)
    }

    fn eliminate(&self, lu: Lu, columns: Range<i64>, statuses: u64) -> Result {
        let (Range { start, end }, a) = (columns, lu.matrix);
        if end - start <= PANEL {
            let lists = [lu.pivots, statuses];
            return self.launch(&factorisation::lu(a, start..end, lists, lu.batches));
        }
        let left = parts((end - start) / 2, PANEL) * PANEL;
        let middle = start + left;
        let (right, below) = (end - middle, a.size[0] - middle);
        self.eliminate(lu, start..middle, statuses)?;
        let (lower, beside) = (
            lu.factors()[0].block([start; 2], [left; 2]),
            a.block([start, middle], [left, right]),
        );
        self.solve(lower, beside, lu.batches)?;
        let operands = [
            a.block([middle, start], [below, left]),
            beside,
            a.block([middle; 2], [below, right]),
        ];
        let scalars = [-1.0, 1.0].map(|value| Scalar::constant(value, a.element));
        self.multiply(scalars, operands, lu.batches)?;
        self.eliminate(lu, middle..end, statuses)
    }

    /// Overwrites B with the solution X of op(A) X = B.
    pub fn solve_factorised(&self, lu: Lu, operation: Transpose, b: Matrix) -> Result {
        let swap = |swaps| match lu.pivots {
            0 => Ok(()),
            _ => self.launch(&factorisation::swap_rows(b, lu.pivots, swaps, lu.batches)),
        };
        let [lower, upper] = lu.factors().map(|factor| factor.apply(operation));
        if operation == Transpose::No {
            swap(Swaps::Forward)?;
            return self.solve_in_turn([lower, upper], b, lu.batches);
        }
        self.solve_in_turn([upper, lower], b, lu.batches)?;
        swap(Swaps::Backward)
    }

    pub fn invert(&self, lu: Lu, inverse: Matrix, statuses: u64) -> Result {
        let Lu {
            matrix,
            pivots,
            batches,
        } = lu;
        self.find_zero(matrix, statuses, batches)?;
        let start = factorisation::swap_rows(inverse, pivots, Swaps::OfIdentity, batches);
        self.launch(&start)?;
        self.solve_in_turn(lu.factors(), inverse, batches)
    }

    /// Overwrites A with its QR factorisation, and the top of B with the X that brings A X closest to B.
    pub fn least_squares(&self, a: Matrix, b: Matrix, statuses: u64, batches: i64) -> Result {
        let order = a.size[1];
        self.launch(&factorisation::qr(a, None, Some(b), batches))?;
        self.find_zero(a, statuses, batches)?;
        let upper = a.rows(0, order).triangle(Triangle::Upper);
        self.solve(upper, b.rows(0, order), batches)
    }

    fn find_zero(&self, a: Matrix, statuses: u64, batches: i64) -> Result {
        match statuses {
            0 => Ok(()),
            _ => self.launch(&factorisation::find_zero(a, statuses, batches)),
        }
    }

    fn solve_in_turn(&self, triangles: [Matrix; 2], b: Matrix, batches: i64) -> Result {
        (triangles.into_iter()).try_for_each(|triangle| self.solve(triangle, b, batches))
    }
}
