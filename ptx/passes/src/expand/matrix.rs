//! Expands `mma`. Each lane shuffles in the rows of A and columns of B that its results need, and
//! multiplies them itself.

use ptx_ir::{Arithmetic, Element, Expr, MatrixProduct, Op, Sign, Type};
use ptx_numeric::Format;

/// The floats in a register.
pub fn floats(element: Element, register: Expr<'_>) -> Vec<Expr<'_>> {
    let format = match element {
        Element::F64 => return vec![register.cast(Type::F64)],
        Element::F32 => return vec![register.cast(Type::F32)],
        Element::Tf32 => return vec![(register & 0xffff_e000_u32).cast(Type::F32)],
        Element::Bf16 => Format::BF16,
        Element::E4m3 => Format::E4M3,
        Element::E5m2 => Format::E5M2,
        _ => Format::F16,
    };
    (0..element.per_register())
        .map(|n| format.widen(register >> (n * element.bits())))
        .collect()
}

/// `sum` plus the products of the elements of two registers.
fn dot<'a>(product: MatrixProduct, a: Expr<'a>, b: Expr<'a>, sum: Expr<'a>) -> Expr<'a> {
    match (product.a, product.b) {
        (Element::Bit { xor }, _) => sum + if xor { a ^ b } else { a & b }.unary(Op::CountOnes),
        (Element::I8(first), Element::I8(second)) => a.ternary(Op::DotBytes(first, second), b, sum),
        (Element::I4(first), Element::I4(second)) => (0..8).fold(sum, |sum, n| {
            sum + a.field(4 * n, 4, first) * b.field(4 * n, 4, second)
        }),
        _ => floats(product.a, a)
            .into_iter()
            .zip(floats(product.b, b))
            .fold(sum, |sum, (a, b)| {
                a.ternary(Op::Float(Arithmetic::Fma, product.rounding), b, sum)
            }),
    }
}

/// Adds A × B to the sums with shuffles and scalar arithmetic.
fn by_lanes<'a>(product: MatrixProduct, a: &[Expr<'a>], b: &[Expr<'a>], sums: &mut [Expr<'a>]) {
    let (lane, rows) = (a[0].builder.lane(), usize::from(product.rows / 8));
    for (step, holder) in (0..b.len()).flat_map(|step| (0..4).map(move |holder| (step, holder))) {
        let columns = [0, 4].map(|next| b[step].shuffle((lane & 3) << 3 | (next + holder)));
        for row in 0..rows {
            let of_row = a[step * rows + row].shuffle(lane & 28 | holder);
            for (column, &of_column) in columns.iter().enumerate() {
                sums[2 * row + column] = dot(product, of_row, of_column, sums[2 * row + column]);
            }
        }
    }
}

/// The sum of two `I32`, clamped to their range.
pub fn saturated<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let [x, y] = [x, y].map(|it| it.resize(Type::I64, Sign::Signed));
    (x + y).clamp(i32::MIN, i32::MAX).low()
}

/// The registers of D, from its elements as floats.
pub fn narrow_sums<'a>(element: Element, sums: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let half = |x: Expr<'a>| x.convert(Op::FloatToHalf, Type::I16);
    let pair = |pair: &[Expr<'a>]| half(pair[0]).concat(half(pair[1]));
    match element {
        Element::F16 => sums.chunks(2).map(pair).collect(),
        _ => sums.iter().map(|sum| sum.bits()).collect(),
    }
}

pub fn multiply<'a>(product: MatrixProduct, args: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let [a, b, c] = product.operands(args);
    let is_integer = product.c == Element::I32;
    let mut sums: Vec<_> = c
        .iter()
        .flat_map(|&register| {
            if is_integer {
                vec![register.like(0)]
            } else {
                floats(product.c, register)
            }
        })
        .collect();
    by_lanes(product, a, b, &mut sums);
    let terms = sums.iter().zip(c);
    match product.d {
        Element::I32 if product.saturate => terms.map(|(&sum, &c)| saturated(sum, c)).collect(),
        Element::I32 => terms.map(|(&sum, &c)| sum + c).collect(),
        element => narrow_sums(element, &sums),
    }
}
