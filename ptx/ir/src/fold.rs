//! Constant folding and peephole simplification of one instruction.
//!
//! It keeps addresses in the form `base + constant`, and removes the casts that lowering adds around
//! registers. The rest is left to the code generator.

use crate::eval::evaluate;
use crate::{Builder, Expr, Inst, Op, Outcomes, Sign, Type};
use smallvec::SmallVec;

pub enum Folded<'a> {
    To(Expr<'a>),
    /// The instruction stays, perhaps with its operands reordered.
    Kept,
}

pub fn fold<'a>(builder: &'a Builder, inst: &mut Inst) -> Folded<'a> {
    if inst.args.is_empty() || inst.args.len() > 3 || !inst.op.is_pure() {
        return Folded::Kept;
    }
    let first = builder.expr(inst.args[0]);
    let known: Option<SmallVec<[u64; 3]>> = inst
        .args
        .iter()
        .map(|&arg| builder.expr(arg).as_constant())
        .collect();
    if let Some(bits) = known.and_then(|known| evaluate(inst.op, inst.ty, first.ty(), &known)) {
        return Folded::To(builder.constant(inst.ty, bits));
    }
    if inst.op.is_commutative() && first.as_constant().is_some() {
        inst.args.swap(0, 1);
    }
    let arg = |index: usize| builder.expr(inst.args[index]);
    let simpler = match inst.args.len() {
        1 => unary(inst.op, inst.ty, arg(0)),
        2 => match arg(1).as_constant() {
            Some(bits) if !arg(0).ty().is_float() => with_constant(inst.op, arg(0), bits),
            _ => binary(inst.op, arg(0), arg(1)),
        },
        _ if inst.op == Op::Select => select(arg(0), arg(1), arg(2)),
        _ => None,
    };
    simpler.map_or(Folded::Kept, Folded::To)
}

fn unary(op: Op, ty: Type, x: Expr<'_>) -> Option<Expr<'_>> {
    Some(match (op, x.op()) {
        (Op::Bitcast | Op::Truncate, Op::Undefined) => x.builder.undefined(ty),
        (Op::Bitcast, Op::Bitcast) => x.arg(0).cast(ty),
        (Op::Truncate, Op::Extend(sign)) => x.arg(0).resize(ty, sign),
        (Op::Truncate, Op::Truncate) => x.arg(0).to(ty),
        (Op::Truncate, Op::Concat) if ty.bits() <= x.arg(0).ty().bits() => x.arg(0).to(ty),
        (Op::Truncate, Op::Window(_)) => x.builder.constant(ty, 0),
        (Op::Truncate, Op::Add) if x.arg(1).as_constant().is_some() => {
            x.arg(0).to(ty) + x.arg(1).to(ty)
        }
        (Op::Truncate, Op::Add) if matches!(x.arg(0).op(), Op::Window(_)) => x.arg(1).to(ty),
        (Op::High, Op::Concat) => x.arg(1),
        (Op::Extend(outer), Op::Extend(inner)) if outer == inner || inner == Sign::Unsigned => {
            x.arg(0).resize(ty, inner)
        }
        (Op::Flush, Op::Negate | Op::FloatAbs) => x.arg(0).unary(Op::Flush).unary(x.op()),
        (
            Op::Flush,
            Op::Flush | Op::Approximate(_) | Op::IntToFloat(_) | Op::HalfToFloat | Op::Round(_),
        ) => x,
        _ => return None,
    })
}

/// The variable part of `x + constant`, and the constant.
fn offset(x: Expr<'_>) -> Option<(Expr<'_>, u64)> {
    (x.op() == Op::Add).then(|| Some((x.arg(0), x.arg(1).as_constant()?)))?
}

/// The condition and both values of `select(condition, a, b) + c`, for constants a, b and c.
fn two_constants(x: Expr<'_>) -> Option<(Expr<'_>, [u64; 2])> {
    let (x, added) = offset(x).unwrap_or((x, 0));
    let arm = |index| Some(x.arg(index).as_constant()?.wrapping_add(added));
    (x.op() == Op::Select).then(|| Some((x.arg(0), [arm(1)?, arm(2)?])))?
}

fn with_constant(op: Op, x: Expr<'_>, bits: u64) -> Option<Expr<'_>> {
    let all = x.ty().mask();
    Some(match op {
        Op::Add | Op::Or | Op::Xor | Op::Shl | Op::Shr(_) if bits == 0 => x,
        Op::Less(sign) if let Some((holds, [then, otherwise])) = two_constants(x) => {
            let [then, otherwise] = [then, otherwise].map(|it| x.like(it).less(bits, sign));
            holds & then | !holds & otherwise
        }
        Op::Mul | Op::Div(_) if bits == 1 => x,
        Op::And if bits == all => x,
        Op::And | Op::Mul if bits == 0 => x.like(0),
        Op::Or if bits == all => x.like(all),
        Op::Div(_) | Op::Rem(_) if bits == 0 => x.like(all),
        Op::Sub => x + bits.wrapping_neg(),
        Op::Add => {
            let (base, inner) = offset(x)?;
            base + inner.wrapping_add(bits)
        }
        Op::Xor if x.op() == Op::Xor => x.arg(0) ^ (x.arg(1).as_constant()? ^ bits),
        Op::Xor if let Op::Compare(Outcomes(outcomes)) = x.op() => {
            x.arg(0).compare(outcomes ^ 15, x.arg(1))
        }
        Op::Equal if x.ty() == Type::I1 => x ^ (bits ^ 1),
        Op::Less(Sign::Unsigned) if bits == 0 => x.builder.bool(false),
        _ => return None,
    })
}

fn is_not(x: Expr<'_>) -> bool {
    x.ty() == Type::I1 && x.op() == Op::Xor && x.arg(1).as_constant() == Some(1)
}

fn binary<'a>(op: Op, x: Expr<'a>, y: Expr<'a>) -> Option<Expr<'a>> {
    match op {
        Op::And | Op::Or | Op::Min(_) | Op::Max(_) if x.value == y.value => Some(x),
        // PTX branches on the opposite of what the source tests.
        Op::Or if is_not(x) && is_not(y) => Some(!(x.arg(0) & y.arg(0))),
        Op::Sub | Op::Xor if x.value == y.value => Some(x.like(0)),
        Op::Concat
            if x.op() == Op::Truncate && y.op() == Op::High && x.arg(0).value == y.arg(0).value =>
        {
            Some(x.arg(0))
        }
        _ => None,
    }
}

fn select<'a>(condition: Expr<'a>, then: Expr<'a>, otherwise: Expr<'a>) -> Option<Expr<'a>> {
    match condition.as_constant() {
        Some(holds) => Some(if holds == 1 { then } else { otherwise }),
        None if then.value == otherwise.value || otherwise.op() == Op::Undefined => Some(then),
        None if then.op() == Op::Undefined => Some(otherwise),
        None => None,
    }
}
