//! Proves that an access lies in its array, as most of those to a tile with a known block's indices do.

use ptx_ir::analysis::Ranges;
use ptx_ir::{Function, Layout, Op, Type, Value};

/// Bounds the effort.
const DEPTH: u32 = 8;

/// An address as a base plus an offset.
pub struct Reach {
    pub base: Op,
    least: i64,
    most: i64,
    /// How many low bits of the offset are 0.
    zeros: u32,
}

impl Reach {
    pub fn of(function: &Function, ranges: &Ranges, address: Value) -> Self {
        let (base, offset) = function.split_offset(address);
        Self::of_sum(function, ranges, address, DEPTH).unwrap_or(Self {
            base: function[base].op,
            least: offset,
            most: offset,
            zeros: offset.trailing_zeros(),
        })
    }

    fn of_sum(function: &Function, ranges: &Ranges, address: Value, depth: u32) -> Option<Self> {
        let (inst, depth) = (&function[address], depth.checked_sub(1)?);
        match inst.op {
            base @ (Op::SharedAddress(_) | Op::SlotAddress(_)) => Some(Self {
                base,
                least: 0,
                most: 0,
                zeros: 32,
            }),
            Op::Add if inst.ty == Type::I32 => [0, 1].into_iter().find_map(|side| {
                let inner = Self::of_sum(function, ranges, inst.args[side], depth)?;
                let (least, most) = ranges.of(function, inst.args[1 - side]);
                Some(Self {
                    base: inner.base,
                    least: inner.least + least,
                    most: inner.most + most,
                    zeros: inner.zeros.min(zeros(function, inst.args[1 - side], DEPTH)),
                })
            }),
            _ => None,
        }
    }

    /// Whether such an access is aligned and in bounds, if the base has this layout.
    pub fn fits(&self, access: Layout, base: Layout) -> bool {
        let is_aligned = self.zeros >= access.align.trailing_zeros() && base.align >= access.align;
        let last = i64::from(base.size) - i64::from(access.size);
        is_aligned && self.least >= 0 && self.most <= last
    }
}

fn zeros(function: &Function, value: Value, depth: u32) -> u32 {
    let inst = &function[value];
    let of = |index: usize| zeros(function, inst.args[index], depth - 1);
    match inst.op {
        Op::Const(bits) => bits.trailing_zeros(),
        _ if depth == 0 => 0,
        Op::Add | Op::Sub | Op::Or | Op::Xor => of(0).min(of(1)),
        Op::Mul => of(0) + of(1),
        Op::And => of(0).max(of(1)),
        Op::Shl => {
            of(0)
                + function
                    .as_constant(inst.args[1])
                    .map_or(0, |count| count as u32 % 32)
        }
        _ => 0,
    }
}
