//! A pass's arguments, and how a thread finds its line from them.
//!
//! A sequence that is too long for a block is cut into many lines. So the number of a line has digits of two
//! kinds: those that choose a sequence, whose sizes are arguments, and those that choose a place in it.

use super::Dimension;
use super::roots::Bounded;
use super::shape::Shape;
use crate::builder::{Builder, Kind, Value};
use std::mem::offset_of;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Arguments {
    pub addresses: [u64; 2],
    /// The spectrum of Bluestein's filter.
    pub filter: u64,
    /// In bytes, along a sequence.
    pub steps: [i64; 2],
    pub sequences: [Sequences; 3],
    pub lines: i32,
    /// Factors of the imaginary parts that are read and written. Conjugating both makes the inverse.
    pub signs: [f32; 2],
}

/// A dimension of the sequences, with the multiplier and the shift that divide 31 bits by its size.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sequences {
    steps: [i64; 2],
    size: i32,
    multiplier: u32,
    shift: u32,
}

impl From<Dimension> for Sequences {
    fn from(Dimension { size, steps }: Dimension) -> Self {
        let shift = 31 + size.cast_unsigned().next_power_of_two().ilog2();
        Self {
            steps,
            size: size as i32,
            multiplier: (1_u64 << shift).div_ceil(size.cast_unsigned()) as u32,
            shift,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    /// How many dimensions the sequences have.
    pub rank: usize,
    /// Whether the first of those changes fastest, before the digits.
    pub is_interleaved: bool,
    /// The digits of a line's first place in its sequence, the fastest first.
    pub digits: Vec<Dimension>,
    /// From one of a line's places to the next, as read and as written.
    pub strides: [i64; 2],
    /// Whether neighbouring threads take neighbouring lines, as they read and as they write.
    pub are_across: [bool; 2],
}

/// A thread's line in its block, and its rank in that line.
#[derive(Clone, Copy)]
pub struct Seat<'c> {
    pub is_across: bool,
    pub line: Value<'c>,
    pub rank: Bounded<'c>,
}

impl<'c> Seat<'c> {
    /// As [`Shape::seat`].
    pub fn new(code: &'c Builder, shape: &Shape, is_across: bool) -> Self {
        let thread = Bounded {
            value: code.thread(0),
            most: shape.threads * shape.lines - 1,
        };
        let (slow, fast) = thread.divided(if is_across {
            shape.lines
        } else {
            shape.threads
        });
        let (line, rank) = if is_across {
            (fast, slow)
        } else {
            (slow, fast)
        };
        Self {
            is_across,
            line: line.value,
            rank,
        }
    }
}

/// A line, in the input or in the output.
#[derive(Clone, Copy)]
pub struct Line<'c> {
    /// A thread beyond the last line reads that one, and writes nothing.
    pub exists: Value<'c>,
    pub sequence: Value<'c>,
    pub step: Value<'c>,
    pub sign: Value<'c>,
    pub first: Bounded<'c>,
    pub stride: i64,
}

impl Walk {
    pub fn lines_of_a_sequence(&self) -> i64 {
        self.digits.iter().map(|it| it.size).product()
    }

    /// Runs `body` with the number of the block's first line, if it has one.
    pub fn block<'c>(code: &'c Builder, lines: i64, body: impl FnOnce(Value<'c>)) {
        let first = code.block(1).mul_add(code.blocks(0), code.block(0)) * lines;
        let count = code.argument(Kind::S32, offset_of!(Arguments, lines));
        code.when(first.below(count), || body(first.to(Kind::S32)));
    }

    pub fn line<'c>(&self, number: Value<'c>, side: usize) -> Line<'c> {
        let code = number.code;
        let of_side = |offset: usize| code.argument(Kind::S64, offset + 8 * side);
        let count = code.argument(Kind::S32, offset_of!(Arguments, lines));
        let mut rest = number.min(count - 1);
        let mut sequence = of_side(offset_of!(Arguments, addresses));
        let mut first = Bounded {
            value: number.like(0.0),
            most: 0,
        };
        let leading = usize::from(self.is_interleaved);
        for dimension in 0..=self.rank {
            for digit in self.digits.iter().filter(|_| dimension == leading) {
                let most = i32::MAX.into();
                let (quotient, index) = Bounded { value: rest, most }.divided(digit.size);
                (rest, first) = (quotient.value, first.sum(index.scaled(digit.steps[side])));
            }
            if dimension == self.rank {
                break;
            }
            let start = offset_of!(Arguments, sequences) + dimension * size_of::<Sequences>();
            let word = |offset: usize| code.argument(Kind::S32, start + offset);
            let mut index = rest;
            if dimension + 1 < self.rank || dimension < leading {
                let product = rest.unsigned() * word(offset_of!(Sequences, multiplier)).unsigned();
                rest = (product >> word(offset_of!(Sequences, shift))).to(Kind::S32);
                index = index - rest * word(offset_of!(Sequences, size));
            }
            sequence =
                (index.unsigned()).mul_add(of_side(start + offset_of!(Sequences, steps)), sequence);
        }
        Line {
            exists: number.below(count),
            sequence,
            step: of_side(offset_of!(Arguments, steps)),
            sign: code.argument(Kind::F32, offset_of!(Arguments, signs) + 4 * side),
            first,
            stride: self.strides[side],
        }
    }
}
