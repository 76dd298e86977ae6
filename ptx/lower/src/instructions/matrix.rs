//! `mma`, and the instructions that move its fragments.

use super::half::to_nearest;
use super::sparse;
use super::warp::converge;
use crate::operand::{Fit, pack, unpack};
use crate::statement::Statement;
use ptx_ir::{Access, Element, Expr, MatrixProduct, Op, Rounding, Sign, Space, Type};
use ptx_numeric::Format;
use ptx_syntax::Result;
use ptx_syntax::ast::{Class, DataType};

const ELEMENTS: [(&str, Element); 13] = [
    ("b1", Element::Bit { xor: false }),
    ("u4", Element::I4(Sign::Unsigned)),
    ("s4", Element::I4(Sign::Signed)),
    ("u8", Element::I8(Sign::Unsigned)),
    ("s8", Element::I8(Sign::Signed)),
    ("s32", Element::I32),
    ("e4m3", Element::E4m3),
    ("e5m2", Element::E5m2),
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("tf32", Element::Tf32),
    ("f32", Element::F32),
    ("f64", Element::F64),
];

pub fn element(s: &Statement<'_, '_>) -> Result<Element> {
    s.choice(&ELEMENTS)
        .ok_or_else(|| s.missing("the types of its matrices"))
}

/// The numbers of `.m16n8k16`.
pub fn shape(s: &Statement<'_, '_>) -> Result<[u32; 3]> {
    let read = |modifier: &str| {
        let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    };
    s.take(read)
        .filter(|sizes| {
            sizes
                .iter()
                .all(|size: &u32| size.is_power_of_two() && *size <= 256)
        })
        .ok_or_else(|| s.missing("a shape"))
}

pub fn is_row_major(s: &Statement<'_, '_>) -> Result<bool> {
    Ok(s.needs_one_of(&["row", "col"])? == "row")
}

/// Checks the types of D, A, B and C, and takes the modifiers that go with them.
pub fn product(
    s: &Statement<'_, '_>,
    rows: u32,
    depth: u32,
    [d, mut a, mut b, c]: [Element; 4],
) -> Result<MatrixProduct> {
    use Element::*;
    if let Bit { .. } = a {
        s.needs_one_of(&["popc"])?;
        a = Bit {
            xor: s.needs_one_of(&["and", "xor"])? == "xor",
        };
        b = if b.bits() == 1 { a } else { b };
    }
    let valid = match (a, b) {
        (Bit { .. }, Bit { .. }) | (I4(_), I4(_)) | (I8(_), I8(_)) => (c, d) == (I32, I32),
        (F16, F16) | (E4m3 | E5m2, E4m3 | E5m2) => matches!((c, d), (F16 | F32, F16 | F32)),
        (Bf16, Bf16) | (Tf32, Tf32) => (c, d) == (F32, F32),
        _ => [a, b, c, d] == [F64; 4],
    };
    if !valid || !matches!(rows, 8 | 16) || !matches!(depth / a.per_register(), 4 | 8 | 16) {
        return Err(s.unknown("this shape with these types"));
    }
    let rounding = if a == F64 { s.rounding() } else { None };
    Ok(MatrixProduct {
        rounding: rounding.unwrap_or(Rounding::Nearest),
        rows: rows as u8,
        depth: depth as u16,
        a,
        b,
        c,
        d,
        saturate: s.flag("satfinite") && c == I32,
    })
}

pub fn fragment<'a>(
    s: &Statement<'a, '_>,
    index: usize,
    count: usize,
    element: Element,
) -> Result<Vec<Expr<'a>>> {
    let ty = match element {
        Element::F32 => DataType::F32,
        Element::F64 => DataType::F64,
        _ => DataType::B32,
    };
    Ok(s.read_vector(s.operand(index)?, count, ty, Fit::Exact)?
        .into_iter()
        .map(Expr::bits)
        .collect())
}

pub fn multiply(s: &Statement<'_, '_>) -> Result<()> {
    converge(s)?;
    let is_sparse = s.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    let ([m, n, k], row_major) = (shape(s)?, [is_row_major(s)?, is_row_major(s)?]);
    let elements = [element(s)?, element(s)?, element(s)?, element(s)?];
    if [m, n, k] == [8, 8, 4] && elements[1] == Element::F16 {
        return multiply_in_eights(s, row_major, elements[3], elements[0]);
    }
    s.require(
        n == 8 && row_major == [true, false],
        "it takes `.row.col` and 8 columns",
    )?;
    let product = product(s, m, k, elements)?;
    let [in_a, in_b, in_c, _] = product.registers();
    let a = if is_sparse {
        sparse::dense_fragment(s, product)?
    } else {
        fragment(s, 1, in_a, product.a)?
    };
    s.results(&product.compute([
        &a,
        &fragment(s, 2, in_b, product.b)?,
        &fragment(s, 3, in_c, product.c)?,
    ]))
}

/// `m8n8k4` of f16: four independent products, each by a quad of lanes and the quad 16 lanes above it.
fn multiply_in_eights<'a>(
    s: &Statement<'a, '_>,
    row_major: [bool; 2],
    c: Element,
    d: Element,
) -> Result<()> {
    s.require(
        matches!(
            (c, d),
            (Element::F16, Element::F16 | Element::F32) | (Element::F32, Element::F32)
        ),
        "it sums in f16 or f32",
    )?;
    let lane = s.b.lane();
    // A lane holds four elements: along k, or else along the other side.
    let pick = |whole: Expr<'a>, along_k: bool, outer: Expr<'a>, k: u32| {
        let (within, index) = if along_k {
            (outer & 3, s.b.i32(k))
        } else {
            (s.b.i32(k), outer & 3)
        };
        Format::F16.widen(
            whole.shuffle(lane & 12 | (outer & 4) << 2 | within) >> (index << 4).to(Type::I64),
        )
    };
    let (a, b) = (
        pack(&fragment(s, 1, 2, Element::F16)?),
        pack(&fragment(s, 2, 2, Element::F16)?),
    );
    let start = fragment(s, 3, 8 / c.per_register() as usize, c)?;
    let halves = |row: Expr<'a>, column: Expr<'a>| {
        let from = lane & 12 | (row & 4) << 2 | row & 3;
        let [low, high] = [&start[..2], &start[2..]].map(|registers| pack(registers).shuffle(from));
        Format::F16.widen(column.below(4).select(low, high) >> ((column & 3) << 4).to(Type::I64))
    };
    let sum = |index: u32| {
        let (row, column) = match d {
            Element::F16 => (lane & 3 | lane >> 2 & 4, s.b.i32(index)),
            _ => (lane & 1 | index & 2 | lane >> 2 & 4, lane & 2 | index & 5),
        };
        let first = if c == Element::F16 {
            halves(row, column)
        } else {
            start[index as usize].cast(Type::F32)
        };
        (0..4).fold(first, |sum, k| {
            pick(a, row_major[0], row, k).fma(pick(b, !row_major[1], column, k), sum)
        })
    };
    let sums: Vec<_> = (0..8)
        .map(sum)
        .map(|sum| {
            if d == Element::F16 {
                to_nearest(Format::F16, sum)
            } else {
                sum
            }
        })
        .collect();
    s.results(
        &sums
            .chunks(d.per_register() as usize)
            .map(pack)
            .collect::<Vec<_>>(),
    )
}

/// `ldmatrix` and `stmatrix`: lanes `8n` to `8n + 7` give the addresses of the rows of matrix n.
pub fn transfer<'a>(s: &Statement<'a, '_>) -> Result<()> {
    converge(s)?;
    s.needs_one_of(&["m8n8"])?;
    s.ty("b16")?;
    let count = s
        .choice(&[("x1", 1), ("x2", 2), ("x4", 4)])
        .ok_or_else(|| s.missing("`.x1`, `.x2` or `.x4`"))?;
    let loads = s.opcode() == "ldmatrix";
    let rows = s.shared_address(usize::from(loads), s.space())?;
    let (group, within, transposed) = (s.b.lane() >> 2, s.b.lane() & 3, s.flag("trans"));
    let addresses = |matrix: u32| -> Vec<Expr<'a>> {
        if transposed {
            return (0..2)
                .map(|half| rows.shuffle((within << 1) + (8 * matrix + half)) + (group << 1))
                .collect();
        }
        vec![rows.shuffle(group + 8 * matrix) + (within << 2)]
    };
    let piece = if transposed { Type::I16 } else { Type::I32 };
    let access = Access::matrix(Space::Shared, piece);
    if loads {
        let load = |address: Expr<'a>| address.convert(Op::Load(access), piece);
        return s.results(
            &(0..count)
                .map(|matrix| pack(&addresses(matrix).into_iter().map(load).collect::<Vec<_>>()))
                .collect::<Vec<_>>(),
        );
    }
    for (matrix, register) in (0..).zip(fragment(s, 1, count as usize, Element::F16)?) {
        let addresses = addresses(matrix);
        unpack(register, addresses.len())
            .into_iter()
            .zip(addresses)
            .for_each(|(part, address)| _ = s.b.effect(Op::Store(access), &[address, part]));
    }
    s.b.effect(Op::WarpFence, &[]);
    Ok(())
}

pub fn transpose(s: &Statement<'_, '_>) -> Result<()> {
    converge(s)?;
    s.needs_one_of(&["m8n8"])?;
    s.needs_one_of(&["trans"])?;
    s.ty("b16")?;
    let (value, lane) = (s.source(1, DataType::of(Class::Bits, 32))?, s.b.lane());
    let half = |row: u32| {
        (value.shuffle(((lane & 3) << 3) + 4 * row + (lane >> 3)) >> ((lane & 4) << 2)).low()
    };
    s.result(half(0).concat(half(1)))
}
