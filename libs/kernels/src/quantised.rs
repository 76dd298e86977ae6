//! A product of unsigned bytes with zero points, whose result is scaled back to bytes. A thread makes one element.

use crate::builder::{Builder, Kind, Number};
use crate::element::Real;
use crate::matrix::Matrix;
use crate::view::{Form, Layout, View};
use crate::{Kernel, Launch, grid_for, parts};
use std::ffi::CStr;
use std::mem::offset_of;

const THREADS: i64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantised;

/// C = (((A - biases\[0\]) (B - biases\[1\]) + biases\[2\]) factor) >> shift, rounded and saturated.
#[repr(C)]
pub struct Arguments {
    operands: [Matrix; 3],
    biases: [i64; 3],
    factor: i64,
    shift: i64,
    blocks: [i64; 3],
}

pub fn launch(
    operands: [Matrix; 3],
    biases: [i64; 3],
    factor: i64,
    shift: i64,
) -> Launch<Quantised> {
    let [rows, columns] = operands[2].size;
    let blocks = [parts(rows, THREADS), columns, 1];
    Launch {
        kernel: Quantised,
        grid: grid_for(blocks),
        arguments: Arguments {
            operands,
            biases,
            factor,
            shift,
            blocks,
        },
    }
}

impl Kernel for Quantised {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        c"quantised_product"
    }

    fn block(&self) -> [u32; 2] {
        [THREADS as u32, 1]
    }

    fn write(&self, code: &Builder) {
        let form = Form {
            element: Real::I8.plain(),
            layout: Layout::Dense,
        };
        let [a, b, c] = [0, 1, 2].map(|at| {
            let start = offset_of!(Arguments, operands) + at * size_of::<Matrix>();
            View::new(start, form, Kind::S32, code.index(0))
        });
        let argument = |offset| code.argument(Kind::S64, offset);
        let biases = [0, 8, 16].map(|at| argument(offset_of!(Arguments, biases) + at));
        let [factor, shift] =
            [offset_of!(Arguments, factor), offset_of!(Arguments, shift)].map(argument);
        let counts = offset_of!(Arguments, blocks);
        code.each_block(counts, 1, |column| {
            code.each_block(counts, 0, |block| {
                let row = block * THREADS + code.thread(0);
                code.when(c.has(row, column), || {
                    let sum = biases[2].to(Kind::S32);
                    code.count(code.index(0), a.size[1], 1, |at| {
                        let left = (a.get(row, at).real & 0xff) - biases[0];
                        let right = (b.get(at, column).real & 0xff) - biases[1];
                        sum.set(left.mul_add(right, sum));
                    });
                    let half = (code.index(1) << shift) >> 1;
                    let byte = (factor.mul_add(sum, half) >> shift).max(0).min(0xff);
                    // It is stored as the signed byte with the same bits.
                    let signed = (byte.to(Kind::S32) << 24) >> 24;
                    c.set(row, column, Number::from(signed));
                });
            });
        });
    }
}
