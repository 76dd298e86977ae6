//! Products on the CPU device, by the `matrixmultiply` crate. The device's workers share out parts of C.

use super::{Job, Parts, Provider};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use library_kernels::element::{Element, Real};
use library_kernels::matrix::Matrix;
use library_kernels::product::Product;
use library_runtime::host_work::{Declined, Outcome};
use matrixmultiply::CGemmOption::Standard;

pub static PROVIDER: Provider = Provider { plan, run };

/// Fewer multiplications than this are not worth waking another core for.
const SMALLEST_PART: i64 = 1 << 19;
/// Parts start at multiples of this, which is a multiple of the crate's tile sizes.
const GRAIN: i64 = 32;
/// Operands that have to be converted first are taken in squares with this side.
const CONVERTED_SIDE: i64 = 768;

fn plan(product: &Product, cores: i64) -> Result<Parts, Declined> {
    if !product.is_plain() {
        return Err(Declined);
    }
    if matches!(product.a.element.real, Real::I8) || product.c.steps[0] != 1 {
        return Err(Declined);
    }
    let (size, depth) = (product.c.size, product.a.size[1]);
    let worthwhile = size[0].saturating_mul(size[1]).saturating_mul(depth) / SMALLEST_PART;
    let wanted = ((cores - 1) / product.batches + 1).min(worthwhile).max(1);
    // Each part packs its own rows of A and columns of B, so parts that are nearly square pack least.
    let cuts = (1..=wanted)
        .filter(|down| wanted % down == 0)
        .map(|down| [down, wanted / down]);
    cuts.min_by_key(|&[down, across]| size[0] / down + size[1] / across)
        .ok_or(Declined)
}

unsafe fn run(job: &Job, block: usize) -> Outcome {
    let (
        Product {
            a, b, c, scalars, ..
        },
        [down, across],
    ) = (job.product, job.parts);
    let block = block as i64;
    let (batch, part) = (
        block / (down * across),
        [block % down, block / down % across],
    );
    let [rows, columns] = [0, 1].map(|axis| {
        let edge = |part: i64| {
            ((c.size[axis] * part / job.parts[axis] + GRAIN - 1) / GRAIN * GRAIN).min(c.size[axis])
        };
        edge(part[axis])..edge(part[axis] + 1)
    });
    // SAFETY: this device's memory is the host's, the program vouches for its operands, and the driver turns
    // a fault into an error.
    unsafe {
        let [alpha, beta] = scalars.map(|scalar| scalar.read());
        let depth = if alpha == [0.0; 2] { 0 } else { a.size[1] };
        let converts = [a, b, c].iter().any(needs_conversion);
        let side = if converts { CONVERTED_SIDE } else { i64::MAX };
        let pieces = |range: std::ops::Range<i64>| {
            range
                .clone()
                .step_by(side as usize)
                .map(move |first| (first, side.min(range.end - first)))
        };
        let mut buffers: [Vec<f64>; 3] = Default::default();
        let [for_a, for_b, for_c] = &mut buffers;
        for (column, width) in pieces(columns) {
            for (row, height) in pieces(rows.clone()) {
                let target = of_batch(c, batch).block([row, column], [height, width]);
                let sums = usable(target, for_c, beta != [0.0; 2]);
                if depth == 0 {
                    multiply(alpha, [sums; 2], beta, sums, 0);
                }
                for (inner, length) in pieces(0..depth) {
                    let a = usable(
                        of_batch(a, batch).block([row, inner], [height, length]),
                        for_a,
                        true,
                    );
                    let b = usable(
                        of_batch(b, batch).block([inner, column], [length, width]),
                        for_b,
                        true,
                    );
                    multiply(
                        alpha,
                        [a, b],
                        if inner == 0 { beta } else { [1.0, 0.0] },
                        sums,
                        length,
                    );
                }
                if needs_conversion(&target) {
                    (0..width).for_each(|column| narrow(sums, target, column));
                }
            }
        }
    }
    Outcome::Done
}

fn needs_conversion(matrix: &Matrix) -> bool {
    matrix.conjugate || matrix.element != matrix.element.working()
}

/// # Safety
/// The batch has this matrix.
unsafe fn of_batch(matrix: Matrix, batch: i64) -> Matrix {
    // SAFETY: the caller's promise.
    let listed = || unsafe {
        (matrix.address as *const u64)
            .add(batch as usize)
            .read_unaligned()
    };
    let address = if matrix.indirect {
        listed()
    } else {
        matrix.address
    };
    Matrix {
        address,
        offset: matrix.offset + batch * matrix.batch_step,
        indirect: false,
        ..matrix
    }
}

fn column_start<T>(matrix: Matrix, column: i64) -> *mut T {
    let position = matrix.offset + column * matrix.steps[1];
    matrix
        .address
        .wrapping_add_signed(position * matrix.element.bytes()) as *mut T
}

/// Returns the matrix if the crate can use it directly, else a view of `buffer`, converted if `fill`.
///
/// # Safety
/// The matrix is in the host's memory.
unsafe fn usable(matrix: Matrix, buffer: &mut Vec<f64>, fill: bool) -> Matrix {
    if !needs_conversion(&matrix) {
        return matrix;
    }
    if matrix.steps[0] != 1 && matrix.steps[1] == 1 {
        // SAFETY: the caller's promise.
        return unsafe { usable(matrix.transposed(), buffer, fill) }.transposed();
    }
    let ([rows, columns], element) = (matrix.size, matrix.element.working());
    buffer.resize(
        ((rows * columns * element.bytes()) as usize).div_ceil(8),
        0.0,
    );
    let address = buffer.as_mut_ptr() as u64;
    let copy = Matrix {
        address,
        offset: 0,
        steps: [1, rows],
        conjugate: false,
        element,
        ..matrix
    };
    if fill {
        // SAFETY: the caller's promise, and the buffer has room.
        (0..columns).for_each(|column| unsafe { widen(matrix, copy, column) });
    }
    copy
}

/// # Safety
/// Both have this column, in the host's memory, and `to` is contiguous and of the working type.
unsafe fn widen(from: Matrix, to: Matrix, column: i64) {
    use std::slice::{from_raw_parts, from_raw_parts_mut};
    let rows = from.size[0] as usize;
    // SAFETY: the caller's promise.
    unsafe {
        let floats = || from_raw_parts_mut(column_start::<f32>(to, column), rows);
        match (from.element.real, from.steps[0]) {
            (Real::F16, 1) => from_raw_parts(column_start::<f16>(from, column), rows)
                .convert_to_f32_slice(floats()),
            (Real::Bf16, 1) => from_raw_parts(column_start::<bf16>(from, column), rows)
                .convert_to_f32_slice(floats()),
            (real, step) => {
                let start = column_start::<u8>(from, column) as u64;
                let parts = 1 + usize::from(from.element.complex);
                for row in 0..rows {
                    let mut value = from
                        .element
                        .read(start.wrapping_add_signed(row as i64 * step * from.element.bytes()));
                    value[1] *= if from.conjugate { -1.0 } else { 1.0 };
                    for (at, &part) in (row * parts..).zip(&value[..parts]) {
                        match real {
                            Real::F64 => column_start::<f64>(to, column).add(at).write(part),
                            _ => column_start::<f32>(to, column).add(at).write(part as f32),
                        }
                    }
                }
            }
        }
    }
}

/// From single precision to one of the 16-bit types.
///
/// # Safety
/// Both have this column, contiguous and in the host's memory.
unsafe fn narrow(from: Matrix, to: Matrix, column: i64) {
    use std::slice::{from_raw_parts, from_raw_parts_mut};
    let rows = from.size[0] as usize;
    // SAFETY: the caller's promise.
    unsafe {
        let floats = from_raw_parts(column_start::<f32>(from, column), rows);
        match to.element.real {
            Real::F16 => from_raw_parts_mut(column_start::<f16>(to, column), rows)
                .convert_from_f32_slice(floats),
            _ => from_raw_parts_mut(column_start::<bf16>(to, column), rows)
                .convert_from_f32_slice(floats),
        }
    }
}

/// # Safety
/// All are in the host's memory, and of C's type.
unsafe fn multiply(alpha: [f64; 2], [a, b]: [Matrix; 2], beta: [f64; 2], c: Matrix, depth: i64) {
    let [m, n, k] = [c.size[0], c.size[1], depth].map(|size| size as usize);
    let [of_a, of_b, of_c] = [a, b, c].map(|matrix| matrix.steps.map(|step| step as isize));
    macro_rules! call {
        ($function:ident($($option:ident)*), $scalar:expr) => {
            // SAFETY: the caller's promise.
            unsafe {
                matrixmultiply::$function(
                    $($option,)* m, k, n, $scalar(alpha), column_start(a, 0), of_a[0], of_a[1],
                    column_start(b, 0), of_b[0], of_b[1], $scalar(beta), column_start(c, 0), of_c[0], of_c[1],
                )
            }
        };
    }
    match c.element {
        Element {
            real: Real::F64,
            complex: false,
        } => call!(dgemm(), |[real, _]: [f64; 2]| real),
        Element {
            real: Real::F64,
            complex: true,
        } => call!(zgemm(Standard Standard), |parts| parts),
        Element { complex: false, .. } => call!(sgemm(), |[real, _]: [f64; 2]| real as f32),
        Element { complex: true, .. } => {
            call!(cgemm(Standard Standard), |parts: [f64; 2]| parts.map(|part| part as f32))
        }
    }
}
