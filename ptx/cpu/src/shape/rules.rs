//! The shape of an operation's result.
//!
//! Wherever the result is [`Shape::Spaced`], the operation itself, applied to lane 0 of each operand,
//! gives lane 0 of the result. The emitter needs no case for any of these rules.

use super::Shape::{self, Likely, Spaced, Varying};
use crate::gang::Gang;
use ptx_ir::{Function, Inst, Op, Space, Type};

pub fn result(function: &Function, inst: &Inst, args: &[Shape], gang: &Gang) -> Shape {
    use Op::*;
    match inst.op {
        ThreadId(axis) => return gang.thread_id(axis),
        LaneId => {
            return Spaced {
                stride: 1,
                zeros: 32,
            };
        }
        Check(_) if args[0].is_uniform() => return Shape::UNIFORM,
        Check(_) => return args[0].loosened(),
        Ballot | WaveAll => return Shape::UNIFORM,
        Shuffle if args.iter().any(|arg| arg.is_uniform()) => return Shape::UNIFORM,
        Load(access) if access.space == Space::Local => return Varying,
        Shuffle | Atomic(..) | CompareSwap(_) | Alloca(_) | SaveStack | Call(_) | Result(_)
        | Get(_) => {
            return Varying;
        }
        _ => {}
    }
    let operation = Operation {
        op: inst.op,
        ty: inst.ty,
        from: inst.args.first().map_or(inst.ty, |&arg| function[arg].ty),
        args,
        constants: [0, 1].map(|index| function.as_constant(*inst.args.get(index)?)),
        lanes: gang.lanes,
    };
    let uniform = args.iter().all(|arg| arg.is_uniform());
    let integer = !inst.ty.is_float() && (8..=64).contains(&inst.ty.bits());
    let shape = match operation.certain() {
        Some(shape) if integer || shape.is_uniform() => shape,
        _ if uniform => Shape::UNIFORM,
        _ if integer => operation.likely().map_or(Varying, Likely),
        _ => Varying,
    };
    match shape {
        Spaced { stride, zeros } => Spaced {
            stride: operation.wrap(stride),
            zeros: zeros.min(64),
        },
        Likely(stride) => Likely(operation.wrap(stride)),
        other => other,
    }
}

struct Operation<'a> {
    op: Op,
    ty: Type,
    /// The type of the first operand.
    from: Type,
    args: &'a [Shape],
    constants: [Option<u64>; 2],
    lanes: u32,
}

impl Operation<'_> {
    fn wrap(&self, stride: i64) -> i64 {
        self.ty.signed(stride as u64 & self.ty.mask())
    }

    fn spaced(&self, index: usize) -> Option<(i64, u32)> {
        match *self.args.get(index)? {
            Spaced { stride, zeros } => Some((stride, zeros)),
            _ => None,
        }
    }

    fn span(&self, index: usize) -> Option<u32> {
        self.args[index].span(self.lanes, self.from)
    }

    fn count(&self) -> Option<u32> {
        Some((self.constants[1]? % u64::from(self.ty.bits())) as u32)
    }

    /// The bits in which the lanes of the first operand may differ.
    fn moving_bits(&self) -> Option<u64> {
        let (stride, _) = self.spaced(0)?;
        let below = self.span(0).map_or(self.ty.mask(), |span| (1 << span) - 1);
        Some(below & u64::MAX.unbounded_shl(stride.trailing_zeros()))
    }

    fn certain(&self) -> Option<Shape> {
        use Op::*;
        let spaced = |stride, zeros| Some(Spaced { stride, zeros });
        let (stride, zeros) = self.spaced(0)?;
        match self.op {
            Truncate => return spaced(stride, zeros),
            Extend(_) => return self.span(0).and(spaced(stride, zeros)),
            Select => {
                return Some(self.args[1].meet(self.args[2])).filter(|shape| shape.is_scalar());
            }
            _ => {}
        }
        let (other, other_zeros) = self.spaced(1)?;
        let common = zeros.min(other_zeros);
        match self.op {
            Add => spaced(stride.wrapping_add(other), common),
            Sub => spaced(stride.wrapping_sub(other), common),
            Mul if stride == 0 && other == 0 => spaced(0, zeros + other_zeros),
            Mul => spaced(
                stride.wrapping_mul(self.constants[1]? as i64),
                zeros + other_zeros,
            ),
            Shl if stride == 0 && other == 0 => spaced(0, zeros + self.count().unwrap_or(0)),
            Shl => spaced(stride << self.count()?, zeros + self.count()?),
            Shr(_) => {
                let (count, span) = (self.count()?, self.span(0)?);
                let kept = count >= span || stride.trailing_zeros() >= count;
                let stride = if count >= span { 0 } else { stride >> count };
                kept.then_some(Spaced {
                    stride,
                    zeros: zeros.saturating_sub(count),
                })
            }
            And if other == 0 => {
                let (moving, zeros) = (self.moving_bits()?, zeros.max(other_zeros));
                if moving.unbounded_shr(other_zeros) == 0 {
                    return spaced(0, zeros);
                }
                match self.constants[1]? & moving {
                    0 => spaced(0, zeros),
                    kept => (kept == moving).then_some(Spaced { stride, zeros }),
                }
            }
            Or | Xor if other == 0 => {
                let touched = self.constants[1].unwrap_or(u64::MAX.unbounded_shl(other_zeros));
                (touched & self.moving_bits()? == 0).then_some(Spaced {
                    stride,
                    zeros: common,
                })
            }
            Or | Xor if stride == 0 => (self.span(1)? <= zeros).then_some(Spaced {
                stride: other,
                zeros: common,
            }),
            Equal => (stride == other).then_some(Shape::UNIFORM),
            // The comparison is uniform if the bound can only fall between gangs, never inside one.
            Less(_) if other == 0 => (self.span(0)? <= other_zeros).then_some(Shape::UNIFORM),
            Less(_) => {
                let bound = self.constants[0]?.wrapping_add(1);
                (self.span(1)? <= bound.trailing_zeros()).then_some(Shape::UNIFORM)
            }
            _ => None,
        }
    }

    fn likely(&self) -> Option<i64> {
        use Op::*;
        let stride = |index: usize| self.args.get(index)?.stride();
        let either = |a: usize, b: usize| self.args[a].meet(self.args[b]).stride();
        match self.op {
            Select => return either(1, 2),
            _ if self.args.iter().all(|arg| arg.stride() == Some(0)) => return Some(0),
            Truncate | Extend(_) | Abs => return stride(0),
            Min(_) | Max(_) | Or | Xor if self.constants[1].is_none_or(|bits| bits & 3 == 0) => {
                return either(0, 1);
            }
            _ => {}
        }
        let (a, b) = (stride(0)?, stride(1)?);
        // A power of two far larger than the lanes' spread seldom falls between their values.
        let far = |bound: u64| bound / 2 >= a.unsigned_abs().saturating_mul(4);
        match self.op {
            Add => Some(a.wrapping_add(b)),
            Sub => Some(a.wrapping_sub(b)),
            Mul => Some(a.wrapping_mul(self.constants[1]? as i64)),
            Shl => Some(a << self.count()?),
            Min(_) | Max(_) => either(0, 1),
            _ if b != 0 => None,
            Xor if self.constants[1] == Some(self.ty.mask()) => Some(a.wrapping_neg()),
            Rem(_) => self.constants[1].is_none_or(far).then_some(a),
            Div(_) => self.constants[1].is_none_or(far).then_some(0),
            MulHigh(_) => Some(0),
            Shr(_) => match self.count() {
                Some(count) if a.trailing_zeros() >= count => Some(a >> count),
                count => count.is_none_or(|count| far(1 << count)).then_some(0),
            },
            And => match self.constants[1] {
                None => Some(a),
                Some(bits) if far(1 << bits.trailing_zeros().min(63)) => Some(0),
                Some(bits) => {
                    let low = (1u64 << a.trailing_zeros()) - 1;
                    far(1 << (bits | low).trailing_ones().min(63)).then_some(a)
                }
            },
            _ => None,
        }
    }
}
