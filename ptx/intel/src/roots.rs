//! OpenCL's reciprocal root takes subnormal numbers, so the scaling that the passes put around one can go.

use ptx_ir::{Approximation, Arithmetic, Expr, Op, Outcomes, Type};

const ROOT: Op = Op::Approximate(Approximation::ReciprocalSqrt);

fn operands<const N: usize>(x: Expr<'_>) -> Option<[Expr<'_>; N]> {
    let args = <[_; N]>::try_from(&x.builder.inst(x.value).args[..]).ok()?;
    Some(args.map(|arg| x.builder.expr(arg)))
}

fn is(x: Expr<'_>, number: f32) -> bool {
    x.ty() == Type::F32 && x.as_constant() == Some(number.to_bits().into())
}

/// The factor and the condition, if the operands are those of a product that scales only if that holds.
fn scaled<'a>(op: Op, [x, scale]: [Expr<'a>; 2], by: f32) -> Option<[Expr<'a>; 2]> {
    let is_choice = matches!(op, Op::Float(Arithmetic::Mul, _)) && scale.op() == Op::Select;
    let [condition, large, one] = operands(scale).filter(|_| is_choice)?;
    (is(large, by) && is(one, 1.0)).then_some([x, condition])
}

/// The same, for a number that was scaled so as not to be subnormal.
pub fn normalised(product: Expr<'_>) -> Option<[Expr<'_>; 2]> {
    let [x, is_small] = scaled(product.op(), operands(product)?, 16_777_216.0)?;
    let [compared, least] = operands(is_small)?;
    let is_test =
        is_small.op() == Op::Compare(Outcomes(Outcomes::LESS)) && is(least, f32::MIN_POSITIVE);
    (is_test && compared.value == x.value).then_some([x, is_small])
}

pub fn unscale<'a>(old: Expr<'a>, args: &[Expr<'a>]) -> Option<Expr<'a>> {
    let [root, condition] = scaled(old.op(), args.try_into().ok()?, 4096.0)?;
    let [operand] = operands(root).filter(|_| root.op() == ROOT)?;
    let [x, is_small] = normalised(operand)?;
    (condition.value == is_small.value).then(|| x.unary(ROOT))
}
