//! One description for all of BLAS's storage: vectors and general, banded, packed, triangular and symmetric
//! matrices. Transposing one, or taking a block of it, gives another such description.

use crate::element::Element;

/// More diagonals than any matrix has, with headroom so that index arithmetic can't overflow.
const ALL: i64 = 1 << 60;

/// Why arguments describe no matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invalid(pub &'static str);

type Result<T = ()> = std::result::Result<T, Invalid>;

fn require(holds: bool, otherwise: &'static str) -> Result {
    holds.then_some(()).ok_or(Invalid(otherwise))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transpose {
    No,
    Plain,
    Conjugate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Diagonal {
    Stored,
    Unit,
}

/// A typed pointer to elements or, if `indirect`, to an array with a pointer for each matrix of a batch.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: u64,
    pub element: Element,
    pub indirect: bool,
}

impl Pointer {
    #[allow(clippy::should_implement_trait, reason = "named as for raw pointers")]
    pub fn add(self, elements: i64) -> Self {
        let bytes = elements
            * if self.indirect {
                size_of::<u64>() as i64
            } else {
                self.element.bytes()
            };
        Self {
            address: self.address.wrapping_add_signed(bytes),
            ..self
        }
    }

    pub fn non_null(self) -> Result<Self> {
        require(self.address != 0, "a pointer to a scalar is null").map(|()| self)
    }
}

/// A view of a matrix. It is passed to kernels unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Matrix {
    /// The address of the elements or, if `indirect`, of an array with a pointer for each matrix of the
    /// batch.
    pub address: u64,
    pub size: [i64; 2],
    /// Element (i, j) is at `offset`, plus i and j times their `steps`, plus i(i+1)/2 and j(j+1)/2 times their `curves`.
    pub offset: i64,
    pub steps: [i64; 2],
    pub curves: [i64; 2],
    pub batch_step: i64,
    /// The lowest and highest i - j that may be other than zero. Nothing else is read or written.
    pub diagonals: [i64; 2],
    /// Elements whose i - j has this sign are read from (j, i).
    pub mirrored: i64,
    pub indirect: bool,
    pub conjugate: bool,
    /// Mirrored elements are conjugated, and the main diagonal is real.
    pub hermitian: bool,
    /// The main diagonal is all ones, whatever is stored there.
    pub unit: bool,
    /// Every element is one, and nothing is stored.
    pub ones: bool,
    pub element: Element,
}

pub fn require_sizes(sizes: &[i64]) -> Result {
    require(sizes.iter().all(|&size| size >= 0), "a size is negative")
}

impl Matrix {
    pub fn new(pointer: Pointer, size: [i64; 2], steps: [i64; 2]) -> Self {
        Self {
            address: pointer.address,
            size,
            offset: 0,
            steps,
            curves: [0; 2],
            batch_step: 0,
            diagonals: [-ALL, ALL],
            mirrored: 0,
            indirect: pointer.indirect,
            conjugate: false,
            hermitian: false,
            unit: false,
            ones: false,
            element: pointer.element,
        }
    }

    pub fn ones(size: [i64; 2], element: Element) -> Self {
        let nowhere = Pointer {
            address: 0,
            element,
            indirect: false,
        };
        Self {
            ones: true,
            ..Self::new(nowhere, size, [0; 2])
        }
    }

    /// A column. With a negative step, the pointer is to its last element.
    pub fn strided(pointer: Pointer, length: i64, step: i64) -> Self {
        let length = length.max(0);
        let offset = (1 - length).wrapping_mul(step.min(0));
        Self {
            offset,
            ..Self::new(pointer, [length, 1], [step, 0])
        }
    }

    /// Like `strided`, with the stricter argument checks of level 2.
    pub fn vector(pointer: Pointer, length: i64, step: i64) -> Result<Self> {
        require_sizes(&[length])?;
        require(step != 0, "an increment is 0")?;
        Ok(Self::strided(pointer, length, step))
    }

    pub fn general(pointer: Pointer, size: [i64; 2], leading: i64) -> Result<Self> {
        require_sizes(&size)?;
        require(
            leading >= size[0].max(1),
            "a leading dimension is too small",
        )?;
        Ok(Self::new(pointer, size, [1, leading]))
    }

    /// One that has this size once the operation is applied.
    pub fn operand(
        pointer: Pointer,
        operation: Transpose,
        [rows, columns]: [i64; 2],
        leading: i64,
    ) -> Result<Self> {
        let stored = if operation == Transpose::No {
            [rows, columns]
        } else {
            [columns, rows]
        };
        Ok(Self::general(pointer, stored, leading)?.apply(operation))
    }

    pub fn banded(
        pointer: Pointer,
        size: [i64; 2],
        below: i64,
        above: i64,
        leading: i64,
    ) -> Result<Self> {
        require_sizes(&[size[0], size[1], below, above])?;
        require(
            leading > below.saturating_add(above),
            "a leading dimension is too small",
        )?;
        Ok(Self {
            offset: above,
            diagonals: [-above, below],
            ..Self::new(pointer, size, [1, leading - 1])
        })
    }

    /// A triangle with this many diagonals beside the main one.
    pub fn half_banded(
        pointer: Pointer,
        triangle: Triangle,
        order: i64,
        width: i64,
        leading: i64,
    ) -> Result<Self> {
        match triangle {
            Triangle::Lower => Self::banded(pointer, [order; 2], width, 0, leading),
            Triangle::Upper => Self::banded(pointer, [order; 2], 0, width, leading),
        }
    }

    pub fn packed(pointer: Pointer, triangle: Triangle, order: i64) -> Result<Self> {
        require_sizes(&[order])?;
        let (step, curve) = if triangle == Triangle::Upper {
            (0, 1)
        } else {
            (order, -1)
        };
        Ok(Self {
            curves: [0, curve],
            ..Self::new(pointer, [order; 2], [1, step])
        })
    }

    pub fn triangle(mut self, triangle: Triangle) -> Self {
        self.diagonals[usize::from(triangle == Triangle::Upper)] = 0;
        self
    }

    pub fn triangular(self, triangle: Triangle, diagonal: Diagonal) -> Self {
        Self {
            unit: diagonal == Diagonal::Unit,
            ..self.triangle(triangle)
        }
    }

    /// The whole matrix of which this triangle is stored.
    pub fn symmetric(self, triangle: Triangle) -> Self {
        let (width, mirrored) = match triangle {
            Triangle::Lower => (self.diagonals[1], -1),
            Triangle::Upper => (-self.diagonals[0], 1),
        };
        Self {
            diagonals: [-width, width],
            mirrored,
            ..self
        }
    }

    pub fn hermitian_if(self, hermitian: bool) -> Self {
        Self {
            hermitian: hermitian && self.element.complex,
            ..self
        }
    }

    pub fn conjugated_if(self, conjugate: bool) -> Self {
        Self {
            conjugate: self.conjugate ^ (conjugate && self.element.complex),
            ..self
        }
    }

    pub fn with_batch_step(self, batch_step: i64) -> Self {
        Self { batch_step, ..self }
    }

    pub fn transposed(self) -> Self {
        let swap = |[first, second]: [i64; 2]| [second, first];
        Self {
            size: swap(self.size),
            steps: swap(self.steps),
            curves: swap(self.curves),
            diagonals: swap(self.diagonals).map(|diagonal| -diagonal),
            mirrored: -self.mirrored,
            ..self
        }
    }

    pub fn apply(self, operation: Transpose) -> Self {
        match operation {
            Transpose::No => self,
            _ => self
                .transposed()
                .conjugated_if(operation == Transpose::Conjugate),
        }
    }

    /// A vector's one row or column, repeated to fill this size.
    pub fn repeated(self, size: [i64; 2]) -> Self {
        Self { size, ..self }
    }

    /// A submatrix of a matrix that is not mirrored. It must lie on the main diagonal or entirely off it.
    pub fn block(mut self, first: [i64; 2], size: [i64; 2]) -> Self {
        for axis in 0..2 {
            let (first, curve) = (first[axis], self.curves[axis]);
            self.offset += first * self.steps[axis] + curve * first * (first + 1) / 2;
            self.steps[axis] += curve * first;
        }
        let shift = first[0] - first[1];
        Self {
            size,
            diagonals: self.diagonals.map(|diagonal| diagonal - shift),
            unit: self.unit && shift == 0,
            ..self
        }
    }

    pub fn rows(self, first: i64, count: i64) -> Self {
        self.block([first, 0], [count, self.size[1]])
    }

    /// The rest of the batch, from this one of its matrices on.
    pub fn skip_batches(self, count: i64) -> Self {
        let listed = if self.indirect && self.address != 0 {
            count * size_of::<u64>() as i64
        } else {
            0
        };
        Self {
            address: self.address.wrapping_add_signed(listed),
            offset: self.offset + count * self.batch_step,
            ..self
        }
    }

    /// The form for `View::of_compact`, which is one argument shorter: the offset goes into the address or, for a list
    /// of pointers, takes the place of the batch's step.
    pub(crate) fn compact(self) -> Self {
        let address = self
            .address
            .wrapping_add_signed(self.offset.wrapping_mul(self.element.bytes()));
        match self.indirect {
            true => Self {
                batch_step: self.offset,
                ..self
            },
            false => Self { address, ..self },
        }
    }

    pub fn is_null(&self) -> bool {
        self.address == 0 && !self.ones
    }

    pub fn is_empty(&self) -> bool {
        self.size.contains(&0)
    }

    /// Whether `offset` and `steps` are all that there is to know of where each element is.
    pub fn is_dense(&self) -> bool {
        let is_whole =
            self.diagonals[0] <= 1 - self.size[1] && self.diagonals[1] >= self.size[0] - 1;
        let is_implied = self.mirrored != 0 || self.hermitian || self.unit || self.ones;
        is_whole && self.curves == [0; 2] && !is_implied
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Real;

    const NULL: Pointer = Pointer {
        address: 0,
        element: Real::F32.plain(),
        indirect: false,
    };

    fn position(matrix: Matrix, at: [i64; 2]) -> i64 {
        let along = |axis: usize| {
            at[axis] * matrix.steps[axis] + matrix.curves[axis] * at[axis] * (at[axis] + 1) / 2
        };
        matrix.offset + along(0) + along(1)
    }

    #[test]
    fn packed_triangles_have_no_gaps() {
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let matrix = Matrix::packed(NULL, triangle, 5)
                .unwrap()
                .triangle(triangle);
            let stored =
                |&[i, j]: &[i64; 2]| (matrix.diagonals[0]..=matrix.diagonals[1]).contains(&(i - j));
            let all = (0..25).map(|at| [at % 5, at / 5]).filter(stored);
            assert!(all.map(|at| position(matrix, at)).eq(0..15));
        }
    }

    #[test]
    fn blocks_and_transposes_keep_each_element_in_place() {
        let packed = Matrix::packed(NULL, Triangle::Lower, 9).unwrap();
        for matrix in [packed, Matrix::banded(NULL, [9; 2], 3, 2, 7).unwrap()] {
            let block = matrix.transposed().block([2, 5], [3, 4]);
            for (i, j) in (0..12).map(|at| (at % 3, at / 3)) {
                assert_eq!(position(block, [i, j]), position(matrix, [j + 5, i + 2]));
            }
        }
    }
}
