//! Matrix products by shuffles: each lane fetches the rows of A and the columns of B that its
//! results need.

use ptx_ir::{Arithmetic, Element, Expr, MatrixProduct, Op, Sign, Type};
use ptx_numeric::Format;

/// The floats in a register.
fn floats(element: Element, register: Expr<'_>) -> Vec<Expr<'_>> {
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

pub fn multiply<'a>(product: MatrixProduct, args: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let [in_a, in_b, ..] = product.registers();
    let (a, b, c) = (&args[..in_a], &args[in_a..][..in_b], &args[in_a + in_b..]);
    let (lane, rows) = (a[0].builder.lane(), usize::from(product.rows / 8));
    let is_integer = product.c == Element::I32;
    let mut sums: Vec<_> = c
        .iter()
        .flat_map(|&register| {
            if is_integer {
                vec![lane.like(0)]
            } else {
                floats(product.c, register)
            }
        })
        .collect();
    for (step, holder) in (0..in_b).flat_map(|step| (0..4).map(move |holder| (step, holder))) {
        let columns = [0, 4].map(|next| b[step].shuffle((lane & 3) << 3 | (next + holder)));
        for row in 0..rows {
            let of_row = a[step * rows + row].shuffle(lane & 28 | holder);
            for (column, &of_column) in columns.iter().enumerate() {
                sums[2 * row + column] = dot(product, of_row, of_column, sums[2 * row + column]);
            }
        }
    }
    let wide = |x: Expr<'a>| x.resize(Type::I64, Sign::Signed);
    let half = |x: Expr<'a>| x.convert(Op::FloatToHalf, Type::I16);
    match product.d {
        Element::I32 if product.saturate => sums
            .into_iter()
            .zip(c)
            .map(|(sum, &c)| (wide(sum) + wide(c)).clamp(i32::MIN, i32::MAX).low())
            .collect(),
        Element::I32 => sums.into_iter().zip(c).map(|(sum, &c)| sum + c).collect(),
        Element::F16 => sums
            .chunks(2)
            .map(|pair| half(pair[0]).concat(half(pair[1])))
            .collect(),
        _ => sums.into_iter().map(Expr::bits).collect(),
    }
}
