//! The first operand of `mma.sp`, in which half of the elements are left out.

use super::matrix::fragment;
use crate::statement::Statement;
use ptx_ir::{Expr, MatrixProduct, Sign, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

/// The registers of A with the zeros put back.
pub fn dense_fragment<'a>(s: &Statement<'a, '_>, product: MatrixProduct) -> Result<Vec<Expr<'a>>> {
    let dense = product.registers()[0];
    s.require(
        product.rows == 16 && dense >= 4 && (4..=32).contains(&product.a.bits()),
        "no sparse product has this shape",
    )?;
    let sparse = fragment(s, 1, dense / 2, product.a)?;
    let (metadata, selector) = (s.source(4, DataType::B32)?, s.immediate(5)? as u32 & 3);
    let (quad, within) = (s.b.lane() & 28, s.b.lane() & 3);
    // Each two bits of metadata place one unit among four.
    let unit = if product.a.bits() >= 16 { 16 } else { 8 };
    let spread = |register: Expr<'a>, index: u32| {
        let (row, half) = (index % 2, index / 2);
        let (supplier, shift) = match unit {
            16 => (
                selector * (dense as u32 / 4) + half,
                (within << 2) + 16 * row,
            ),
            _ => (selector * 2 + half * 2 + row, within << 3),
        };
        let places = metadata.shuffle(quad | supplier & 3) >> shift;
        (0..32 / unit).fold(s.b.i64(0), |all, n| {
            let place = (places.field(2 * n, 2, Sign::Unsigned) + n / 2 * 4) * unit;
            all | register.field(n * unit, unit, Sign::Unsigned).to(Type::I64)
                << place.to(Type::I64)
        })
    };
    let wide: Vec<_> = sparse
        .into_iter()
        .zip(0..)
        .map(|(register, index)| spread(register, index))
        .collect();
    let register = |index: usize| {
        let (row, step) = (index % 2, index / 2);
        let pair = wide[step / 2 * 2 + row].shuffle(quad | within >> 1 | (step as u32 % 2 * 2));
        within.has_bits(1).select(pair.high(), pair.low())
    };
    Ok((0..dense).map(register).collect())
}
