//! Products and convolutions on the CPU device, in the processor's own vectors. The device's workers share out
//! parts of the result.

mod blocked;
pub mod convolution;
mod lines;
mod operands;
mod traits;
mod vectors;

use super::{Job, Parts, Provider};
use blocked::{CacheLine, THIN, WIDE, Work};
use library_kernels::element::Real;
use library_kernels::matrix::Matrix;
use library_kernels::product::Product;
use library_runtime::host_work::{Declined, Outcome};
use operands::{Factor, Target};
use std::cell::Cell;
use std::ops::Range;
use vectors::{run_on_floats, run_on_integers};

pub static PROVIDER: Provider = Provider { plan, run };

/// Fewer multiplications than this are not worth waking another core for.
const SMALLEST_PART: i64 = 1 << 19;
/// Reading an element of A takes about as long as this many multiplications.
const READING: i64 = 8;
/// Parts start at multiples of these rows and columns, so that they have whole tiles.
const GRAIN: [usize; 2] = [32, WIDE];

/// The product with its thin side, if it has one, as its columns.
fn oriented(product: &Product) -> Product {
    let [rows, columns] = product.c.size;
    if rows <= THIN as i64 && rows < columns {
        product.transposed()
    } else {
        *product
    }
}

fn plan(product: &Product, cores: i64) -> Result<Parts, Declined> {
    let Product {
        a, b, c, batches, ..
    } = oriented(product);
    let sums = product.summing();
    let has_sums = |matrix: Matrix| matrix.element.real.working() == sums;
    let takes_types = has_sums(a)
        && a.element == b.element
        && has_sums(c)
        && product.finishing() == sums
        && c.element.real != Real::I8
        && !(a.element.complex && a.element.real == Real::I8);
    if !product.is_plain() || !takes_types || c.conjugate {
        return Err(Declined);
    }
    Ok(cuts(c.size, a.size[1], batches, cores))
}

/// How to cut each of a batch of results among the cores.
fn cuts(size: [i64; 2], depth: i64, batches: i64, cores: i64) -> Parts {
    let work = (size[0].saturating_mul(size[1] + READING)).saturating_mul(depth);
    let wanted = ((cores - 1) / batches + 1).min(work / SMALLEST_PART).max(1);
    // Each part packs its own rows of A and columns of B, so parts that are nearly square pack least.
    let cuts = (1..=wanted)
        .filter(|down| wanted % down == 0)
        .map(|down| [down, wanted / down]);
    cuts.min_by_key(|&[down, across]| size[0] / down + size[1] / across)
        .unwrap_or([1, 1])
}

/// One of so many nearly equal parts of `0..size`, which start at multiples of `grain`.
fn share(size: usize, part: usize, parts: usize, grain: usize) -> Range<usize> {
    let edge = |part: usize| (size * part / parts).next_multiple_of(grain).min(size);
    edge(part)..edge(part + 1)
}

/// Lends the thread's buffers.
fn with_memory(work: impl FnOnce(&mut Vec<CacheLine>)) {
    thread_local! {
        static MEMORY: Cell<Vec<CacheLine>> = Cell::default();
    }
    // A fault leaves without unwinding, so the memory is taken out and not borrowed.
    let mut memory = MEMORY.take();
    work(&mut memory);
    MEMORY.set(memory);
}

unsafe fn run(job: &Job, place: usize) -> Outcome {
    let Product {
        a, b, c, scalars, ..
    } = oriented(&job.product);
    let cuts = job.parts.map(|parts| parts as usize);
    let (batch, part) = (
        place / (cuts[0] * cuts[1]),
        [place % cuts[0], place / cuts[0] % cuts[1]],
    );
    // SAFETY: this device's memory is the host's, the program vouches for its operands, and the driver turns
    // a fault into an error.
    unsafe {
        let mut scalars = scalars.map(|scalar| scalar.read());
        let reads_factors = scalars[0] != [0.0; 2] && a.size[1] > 0;
        let [a, b] = [(a, true), (b.transposed(), false)].map(|(matrix, is_a)| {
            Factor::new(
                if reads_factors {
                    of_batch(matrix, batch)
                } else {
                    matrix
                },
                is_a,
            )
        });
        let part = [(0, &a), (1, &b)]
            .map(|(axis, factor)| share(factor.size[0], part[axis], cuts[axis], GRAIN[axis]));
        if !reads_factors {
            scalars[0] = [1.0, 0.0];
        }
        let depth = a.size[1] * usize::from(reads_factors);
        let c = Target {
            matrix: of_batch(c, batch),
            scalars,
        };
        with_memory(|memory| {
            let mut work = Work {
                a,
                b,
                c,
                part,
                depth,
                memory,
            };
            match job.product.summing() {
                Real::I32 => run_on_integers(&mut work),
                sums => run_on_floats(sums, &mut work),
            }
        });
    }
    Outcome::Done
}

/// # Safety
/// The batch has this matrix.
unsafe fn of_batch(matrix: Matrix, batch: usize) -> Matrix {
    let matrix = matrix.skip_batches(batch as i64);
    // SAFETY: the caller's promise.
    let listed = || unsafe { (matrix.address as *const u64).read_unaligned() };
    Matrix {
        address: if matrix.indirect {
            listed()
        } else {
            matrix.address
        },
        indirect: false,
        ..matrix
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use library_kernels::matrix::Pointer;
    use vectors::Task;

    /// The sizes pass those of the blocks, and AArch64's vectors are tried on any processor.
    #[test]
    fn products_of_several_blocks_are_right() {
        let mut rng = fastrand::Rng::with_seed(1);
        for [m, n, k] in [[1100, 7, 530], [9, 1070, 520], [4200, 2, 20], [5, 1, 4200]] {
            let mut numbers = |count| Vec::from_iter((0..count).map(|_| rng.i8(-3..4) as f32));
            let (a, b) = (numbers(m * k), numbers(n * k));
            let sum = |at: usize| {
                (0..k)
                    .map(|k| a[at % m + k * m] * b[at / m + k * n])
                    .sum::<f32>()
            };
            let wanted = Vec::from_iter((0..m * n).map(sum));
            for is_portable in [false, true] {
                let mut c = vec![f32::NAN; m * n];
                let view = |start: *const f32, size: [usize; 2]| {
                    let pointer = Pointer {
                        address: start as u64,
                        element: Real::F32.plain(),
                        indirect: false,
                    };
                    Matrix::new(pointer, size.map(|it| it as i64), [1, size[0] as i64])
                };
                // SAFETY: the views are of these vectors.
                unsafe {
                    let mut work = Work {
                        a: Factor::new(view(a.as_ptr(), [m, k]), true),
                        b: Factor::new(view(b.as_ptr(), [n, k]), false),
                        c: Target {
                            matrix: view(c.as_mut_ptr(), [m, n]),
                            scalars: [[1.0, 0.0], [0.0; 2]],
                        },
                        part: [0..m, 0..n],
                        depth: k,
                        memory: &mut Vec::new(),
                    };
                    match is_portable {
                        true => work.run::<[f32; 4]>(),
                        false => run_on_floats(Real::F32, &mut work),
                    }
                }
                assert!(c == wanted, "{m}x{n}x{k}");
            }
        }
    }
}
