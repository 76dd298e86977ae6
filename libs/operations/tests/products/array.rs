//! A batch of matrices with a random layout, on the device and on the host.

use crate::common::{check, encode, free, upload};
use fastrand::Rng;
use library_kernels::element::{Element, Real};
use library_kernels::matrix::{Matrix, Pointer};

pub struct Array {
    pub matrix: Matrix,
    pub bytes: Vec<u8>,
    /// The view that ignores a list of pointers.
    strided: Matrix,
    list: u64,
}

pub struct Shape {
    pub element: Element,
    pub size: [i64; 2],
    pub batches: i64,
    pub is_by_rows: bool,
    pub is_aligned: bool,
}

impl Array {
    /// Its elements are small integers, or NaNs if it must not be read. All else in its memory is NaNs.
    pub fn new(rng: &mut Rng, shape: Shape, is_readable: bool) -> Self {
        let Shape {
            element,
            size,
            batches,
            ..
        } = shape;
        let [length, lines] = if shape.is_by_rows {
            [size[1], size[0]]
        } else {
            size
        };
        let (leading, offset) = match shape.is_aligned {
            true => ((length / 16 + rng.i64(1..3)) * 16, 16 * rng.i64(0..2)),
            false => (length + rng.i64(2..5), rng.i64(0..4)),
        };
        let (steps, step) = (
            if shape.is_by_rows {
                [leading, 1]
            } else {
                [1, leading]
            },
            leading * lines,
        );
        let parts = ((offset + step * batches + 16) << u32::from(element.complex)) as usize;
        let nowhere = Pointer {
            address: 0,
            element,
            indirect: false,
        };
        let strided = Matrix {
            offset,
            ..Matrix::new(nowhere, size, steps).with_batch_step(step)
        };
        let mut array = Self {
            matrix: strided,
            bytes: encode(
                element.real,
                if element.real == Real::I8 {
                    99.0
                } else {
                    f64::NAN
                },
            )
            .repeat(parts),
            strided,
            list: 0,
        };
        for at in indices(batches * i64::from(is_readable), size) {
            array.set(at, [(); 2].map(|()| rng.i32(-2..=2).into()));
        }
        array.strided.address = upload(&array.bytes);
        let pointer =
            |batch| (array.strided.address + (batch * step * element.bytes()) as u64).to_le_bytes();
        array.list = upload(&Vec::from_iter((0..batches).flat_map(pointer)));
        array.matrix = match rng.u32(0..4) {
            0 => Matrix {
                address: array.list,
                indirect: true,
                batch_step: 0,
                ..array.strided
            },
            _ => array.strided,
        };
        array
    }

    fn start(&self, [batch, row, column]: [i64; 3]) -> usize {
        let Matrix {
            offset,
            steps,
            batch_step,
            element,
            ..
        } = self.strided;
        ((offset + batch * batch_step + row * steps[0] + column * steps[1]) * element.bytes())
            as usize
    }

    pub fn get(&self, at: [i64; 3]) -> [f64; 2] {
        // SAFETY: the slice has a whole element.
        let [real, imaginary] = unsafe {
            self.matrix
                .element
                .read(self.bytes[self.start(at)..].as_ptr() as u64)
        };
        [
            real,
            if self.matrix.conjugate {
                -imaginary
            } else {
                imaginary
            },
        ]
    }

    pub fn set(&mut self, at: [i64; 3], value: [f64; 2]) {
        let (element, start) = (self.matrix.element, self.start(at));
        let (stored, length) = (
            value.map(|part| encode(element.real, part)).concat(),
            element.bytes() as usize,
        );
        self.bytes[start..][..length].copy_from_slice(&stored[..length]);
    }

    /// Compares the device's memory with the host's, between the elements too.
    pub fn check(&self, tolerance: f64, case: &str) {
        check(
            self.strided.address,
            &self.bytes,
            self.matrix.element.real,
            tolerance,
            case,
        );
    }

    /// Its memory as a matrix of bits by columns, in which an element of this one is a column of 32.
    pub fn as_bits(&self, size: [i64; 2]) -> Matrix {
        let Matrix {
            offset,
            steps,
            batch_step,
            ..
        } = self.strided;
        Matrix {
            size,
            offset: 32 * offset,
            steps: [1, 32 * steps[1]],
            batch_step: 32 * batch_step,
            ..self.strided
        }
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        [self.strided.address, self.list].into_iter().for_each(free);
    }
}

/// Of batch, row and column.
pub fn indices(batches: i64, [rows, columns]: [i64; 2]) -> impl Iterator<Item = [i64; 3]> {
    (0..batches * rows * columns)
        .map(move |at| [at / rows / columns, at % rows, at / rows % columns])
}
