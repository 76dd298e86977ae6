//! Bounds on 32-bit values. Only a value that can't have overflowed has any.

use crate::{Block, Function, Kernel, Op, Sign, Table, Type, Value};

/// The least and the greatest value, as signed numbers.
type Range = (i64, i64);

const ANY: Range = (i32::MIN as i64, i32::MAX as i64);

pub struct Ranges(Table<Value, Option<Range>>);

impl Ranges {
    /// For one of the kernel's functions, whose blocks come after those that dominate them.
    pub fn new(kernel: &Kernel, function: &Function, order: &[Block]) -> Self {
        let mut ranges = Self(Table::from(vec![None; function.values.len()]));
        for &value in order.iter().flat_map(|&block| &function[block].insts) {
            let fits = |&(least, most): &Range| ANY.0 <= least && most <= ANY.1;
            if function[value].ty == Type::I32 {
                ranges.0[value] = ranges.exact(kernel, function, value).filter(fits);
            }
        }
        ranges
    }

    pub fn of(&self, function: &Function, value: Value) -> Range {
        match function.as_constant(value) {
            Some(bits) => (Type::I32.signed(bits), Type::I32.signed(bits)),
            None => self.0[value].unwrap_or(ANY),
        }
    }

    /// The range of the result if there were no overflow.
    fn exact(&self, kernel: &Kernel, function: &Function, value: Value) -> Option<Range> {
        let inst = &function[value];
        let arg = |index: usize| self.of(function, inst.args[index]);
        let count = || {
            function
                .as_constant(inst.args[1])
                .filter(|&count| count < 31)
        };
        let threads =
            |axis: u8| i64::from(kernel.block.map_or(1024, |block| block[usize::from(axis)]));
        let blocks = |axis: u8| i64::from(if axis == 0 { kernel.max_blocks } else { 0xffff });
        let product = |(a, b): Range, (c, d): Range| {
            let corners = [a * c, a * d, b * c, b * d].into_iter();
            corners.clone().min().zip(corners.max())
        };
        Some(match inst.op {
            Op::ThreadId(axis) => (0, threads(axis) - 1),
            Op::BlockSize(axis) => (1, threads(axis)),
            Op::BlockId(axis) => (0, blocks(axis) - 1),
            Op::GridSize(axis) => (1, blocks(axis)),
            Op::LaneId => (0, 31),
            Op::Add => (arg(0).0 + arg(1).0, arg(0).1 + arg(1).1),
            Op::Sub => (arg(0).0 - arg(1).1, arg(0).1 - arg(1).0),
            Op::Mul => product(arg(0), arg(1))?,
            Op::Shl => product(arg(0), (1 << count()?, 1 << count()?))?,
            Op::Shr(sign) if sign == Sign::Signed || arg(0).0 >= 0 => {
                (arg(0).0 >> count()?, arg(0).1 >> count()?)
            }
            Op::And if arg(1).0 >= 0 => (0, arg(1).1),
            Op::And if arg(0).0 >= 0 => (0, arg(0).1),
            Op::Or | Op::Xor if arg(0).0 >= 0 && arg(1).0 >= 0 => (
                0,
                (arg(0).1.max(arg(1).1) as u64 + 1).next_power_of_two() as i64 - 1,
            ),
            Op::Rem(Sign::Unsigned) if arg(1).0 > 0 => (0, arg(1).1 - 1),
            Op::Select => (arg(1).0.min(arg(2).0), arg(1).1.max(arg(2).1)),
            Op::Extend(Sign::Unsigned) => (0, function[inst.args[0]].ty.mask() as i64),
            _ => return None,
        })
    }

    /// Whether the instruction is known not to overflow, as a signed number.
    pub fn is_bounded(&self, value: Value) -> bool {
        self.0[value].is_some()
    }
}
