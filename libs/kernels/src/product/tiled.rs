//! GEMM and GEMV kernels: C = alpha A B + beta C.

use super::ProductKernel;
use crate::builder::{Builder, Kind, Number, Value};
use crate::view::{Layout, View};

/// A block computes a square of C with this side.
pub const TILE: i64 = 64;
pub const BLOCK: [u32; 2] = [SIDE as u32; 2];
const SIDE: i64 = 16;
const EACH: usize = (TILE / SIDE) as usize;
/// The bytes of each row of A and column of B that a block stages at a time, along K.
const DEPTH_BYTES: i64 = 64;
/// Padded by one element, so that a transposing store has no bank conflicts.
const PITCH: i64 = TILE + 1;

pub const VECTOR_BLOCK: [u32; 2] = [32, 8];
/// A long sum is accumulated in chunks of this many terms, which keeps its rounding error small.
const TERMS: i64 = 512;

/// K, or zero if alpha is zero, since A and B must then not be read.
fn depth<'c>(a: View<'c>, alpha: Number<'c>) -> Value<'c> {
    (!alpha.is_zero()).select(a.size[1], 0)
}

pub fn tiled(code: &Builder, kernel: &ProductKernel) {
    let element = kernel.element();
    let slab = DEPTH_BYTES / element.bytes();
    let tiles = [(); 2].map(|()| code.shared(PITCH * DEPTH_BYTES));
    let threads = [0, 1].map(|axis| code.thread(axis));
    let thread = threads[1] * SIDE + threads[0];
    kernel.each_block(code, |[a, b], output, block| {
        let first = block.map(|index| index * TILE);
        let sums = [(); EACH].map(|()| [(); EACH].map(|()| kernel.zero(code)));
        code.count(code.index(0), depth(a, output.alpha), slab, |start| {
            for (side, operand) in [a, b].into_iter().enumerate() {
                // Neighbouring threads read neighbouring elements.
                let along_depth = (operand.layout == Layout::Rows) == (side == 0);
                code.count(thread, TILE * slab, 256, |at| {
                    let (outer, inner) = if along_depth {
                        (at / slab, at % slab)
                    } else {
                        (at % TILE, at / TILE)
                    };
                    let mut place = [first[side] + outer, start + inner];
                    place.rotate_left(side);
                    let value = kernel.zero(code);
                    code.when(operand.has(place[0], place[1]), || {
                        value.set(operand.get(place[0], place[1]))
                    });
                    value.store(
                        tiles[side] + (inner * PITCH + outer) * element.bytes(),
                        element,
                    );
                });
            }
            code.barrier();
            code.count(code.index(0), slab, 1, |inner| {
                let [of_a, of_b]: [[Number<'_>; EACH]; 2] = [0, 1].map(|side| {
                    let own = tiles[side] + (inner * PITCH + threads[side]) * element.bytes();
                    std::array::from_fn(|at| {
                        Number::load(
                            own + at as i64 * SIDE * element.bytes(),
                            element,
                            Kind::of(element.real),
                        )
                    })
                });
                for (column, of_b) in sums.iter().zip(of_b) {
                    for (sum, of_a) in column.iter().zip(of_a) {
                        sum.set(of_a.mul_add(of_b, *sum));
                    }
                }
            });
            code.barrier();
        });
        // A loop over the columns keeps the code short.
        code.count(code.index(0), EACH as i64, 1, |across| {
            let column = first[1] + threads[1] + across * SIDE;
            for down in 0..EACH {
                let row = first[0] + threads[0] + down as i64 * SIDE;
                code.when(output.d.has(row, column), || {
                    output.put(row, column, sums[0][down])
                });
                sums.windows(2)
                    .for_each(|pair| pair[0][down].set(pair[1][down]));
            }
        });
    });
}

/// The block axis that indexes A's rows. Threads along the other axis split each dot product.
fn axis_of_rows(a: Layout) -> usize {
    (a == Layout::Rows).into()
}

pub fn rows_of_block(a: Layout) -> i64 {
    VECTOR_BLOCK[axis_of_rows(a)].into()
}

/// For a B and C of one column.
pub fn with_vector(code: &Builder, kernel: &ProductKernel) {
    let (element, layout) = (kernel.element(), kernel.factors[0].layout);
    let (rows, axis) = (rows_of_block(layout), axis_of_rows(layout));
    let (sharers, share) = (256 / rows, code.thread(1 - axis));
    let partials = code.shared(256 * element.bytes());
    let own =
        partials + (code.thread(1) * i64::from(VECTOR_BLOCK[0]) + code.thread(0)) * element.bytes();
    let spacing = element.bytes() * if axis == 0 { rows } else { 1 };
    kernel.each_block(code, |[a, x], output, [block, _]| {
        let (row, zero, sum) = (
            block * rows + code.thread(axis),
            code.index(0),
            kernel.zero(code),
        );
        let (mut first, mut end) = (zero, depth(a, output.alpha));
        if layout == Layout::Any {
            let [lowest, highest] = a.diagonals();
            (first, end) = ((row - highest).max(0), (row - lowest + 1).min(end));
        }
        code.when(row.below(a.size[0]), || {
            code.count(first + share, end, sharers * TERMS, |start| {
                let part = kernel.zero(code);
                code.count(start, (start + sharers * TERMS).min(end), sharers, |at| {
                    code.when(x.has(at, zero), || {
                        part.set(a.get(row, at).mul_add(x.get(at, zero), part))
                    });
                });
                sum.set(sum + part);
            });
        });
        sum.store(own, element);
        code.barrier();
        code.when(share.equals(0) & output.d.has(row, zero), || {
            code.count(code.index(1), sharers, 1, |other| {
                sum.set(sum + Number::load(own + other * spacing, element, Kind::of(element.real)));
            });
            output.put(row, zero, sum);
        });
        code.barrier();
    });
}
