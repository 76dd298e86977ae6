//! `wmma`. A fragment is a row or column of `mma` fragments, as it is on NVIDIA's hardware.

use super::matrix::{element, fragment, is_row_major, product, shape};
use super::warp::converge;
use crate::operand::{pack, unpack};
use crate::statement::Statement;
use ptx_ir::{Access, Element, Expr, Op, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

/// Fragments of f16 for A and B have this many registers, however few they need.
const HALF_REGISTERS: usize = 8;

#[derive(Clone, Copy)]
struct Tiling {
    shape: [u32; 3],
    /// NVIDIA holds a product of 8 × 32 as its transpose: B takes A's place, and A takes B's.
    transposed: bool,
}

impl Tiling {
    fn new(shape: [u32; 3]) -> Self {
        let transposed = shape == [8, 32, 16];
        let shape = if transposed { [32, 8, 16] } else { shape };
        Self { shape, transposed }
    }

    fn tile_rows(self) -> u32 {
        self.shape[0].min(16)
    }

    /// For each element that a lane of group 0 holds first, its row and column in the matrix.
    fn positions(self, matrix: &str, per_register: u32) -> Vec<(u32, u32)> {
        let [m, n, k] = self.shape;
        let (tiles_down, tiles_across) = ((0..m).step_by(16), (0..n).step_by(8));
        let (halves, steps) = (
            (0..self.tile_rows()).step_by(8),
            (0..k).step_by(4 * per_register as usize),
        );
        let mut positions = Vec::new();
        match matrix {
            "a" => tiles_down.for_each(|top| {
                steps
                    .clone()
                    .for_each(|k| positions.extend(halves.clone().map(|half| (top + half, k))))
            }),
            "b" => tiles_across.for_each(|left| positions.extend(steps.clone().map(|k| (k, left)))),
            _ => tiles_down.for_each(|top| {
                tiles_across.clone().for_each(|left| {
                    positions.extend(halves.clone().map(|half| (top + half, left)))
                });
            }),
        }
        positions
    }
}

pub fn wmma(s: &Statement<'_, '_>) -> Result<()> {
    converge(s)?;
    let tiling = Tiling::new(shape(s)?);
    let known = matches!(
        tiling.shape,
        [16, 16, 8 | 16] | [32, 8, 16] | [8, 8, 4 | 32 | 128]
    );
    s.require(known, "there is no such shape")?;
    match s.needs_one_of(&["load", "store", "mma"])? {
        "load" => transfer(s, tiling, s.needs_one_of(&["a", "b", "c"])?),
        "store" => transfer(s, tiling, s.needs_one_of(&["d"])?),
        _ => multiply(s, tiling),
    }
}

fn transfer<'a>(s: &Statement<'a, '_>, tiling: Tiling, matrix: &str) -> Result<()> {
    let (row_major, element) = (is_row_major(s)? != tiling.transposed, element(s)?);
    let matrix = match matrix {
        "a" if tiling.transposed => "b",
        "b" if tiling.transposed => "a",
        other => other,
    };
    let [m, n, k] = tiling.shape;
    let (space, base) = s.address(usize::from(matrix != "d"), s.space())?;
    let is_factor = matches!(matrix, "a" | "b");
    // A lane holds runs of elements: along k in a factor, and along the row in a sum.
    let run = if is_factor { element.per_register() } else { 2 };
    let contiguous = row_major != (matrix == "b");
    s.require(
        if is_factor {
            k >= 4 * run
        } else {
            element.bits() >= 16
        },
        "the type does not fit the shape",
    )?;
    s.require(
        contiguous || element.bits() >= 8,
        "elements below a byte are `.row` in A and `.col` in B",
    )?;
    let natural = match (matrix, row_major) {
        ("a", true) | ("b", false) => k,
        (_, true) => n,
        (_, false) => m,
    };
    let stride = if s.operand_count() > 2 {
        s.source(2, DataType::U32)?
    } else {
        s.b.i32(natural)
    };
    let (group, along) = (s.b.lane() >> 2, (s.b.lane() & 3) * run);
    let (own_row, own_column) = if matrix == "b" {
        (along, group)
    } else {
        (group, along)
    };
    let bytes = |elements: Expr<'a>| {
        if element.bits() < 8 {
            elements / (8 / element.bits())
        } else {
            elements * (element.bits() / 8)
        }
    };
    // In the address's own width, so that the offset is a sum of terms that passes can take apart.
    let offset = |row: Expr<'a>, column: Expr<'a>| {
        let [row, column, stride] = [row, column, stride].map(|it| it.to(base.ty()));
        bytes(if row_major {
            row * stride + column
        } else {
            column * stride + row
        })
    };
    let own = base + offset(own_row, own_column);
    let (piece, step) = if contiguous {
        (element.register(), element.per_register())
    } else {
        (Type::int(element.bits()), 1)
    };
    let addresses = tiling
        .positions(matrix, element.per_register())
        .into_iter()
        .flat_map(|(row, column)| {
            (0..run).step_by(step as usize).map(move |at| {
                if matrix == "b" {
                    (row + at, column)
                } else {
                    (row, column + at)
                }
            })
        });
    let addresses: Vec<_> = addresses
        .map(|(row, column)| own + offset(s.b.i32(row), s.b.i32(column)))
        .collect();
    let pieces = (element.register().bits() / piece.bits()) as usize;
    if matrix == "d" {
        let parts = fragment(s, 1, addresses.len() / pieces, element)?
            .into_iter()
            .flat_map(|register| unpack(register, pieces));
        addresses
            .into_iter()
            .zip(parts)
            .for_each(|(address, part)| s.b.store(space, address, part));
        s.b.effect(Op::WarpFence, &[]);
        return Ok(());
    }
    let access = Access {
        is_matrix: is_factor && element.bits() < 64 && (contiguous || element.bits() < 32),
        ..Access::plain(space, piece)
    };
    let parts: Vec<_> = addresses
        .into_iter()
        .map(|address| address.convert(Op::Load(access), piece))
        .collect();
    give(
        s,
        parts.chunks(pieces).map(pack).collect(),
        is_factor && element == Element::F16,
    )
}

fn give<'a>(s: &Statement<'a, '_>, registers: Vec<Expr<'a>>, is_half_factor: bool) -> Result<()> {
    let count = if is_half_factor {
        HALF_REGISTERS
    } else {
        registers.len()
    };
    s.results(&Vec::from_iter(registers.into_iter().cycle().take(count)))
}

fn multiply(s: &Statement<'_, '_>, tiling: Tiling) -> Result<()> {
    is_row_major(s)?;
    is_row_major(s)?;
    let (first, second) = (element(s)?, element(s)?);
    let mut elements = match element(s) {
        Ok(third) => [first, second, third, element(s)?],
        Err(_) => [first, Element::F16, Element::F16, second],
    };
    let (a_operand, b_operand) = if tiling.transposed { (2, 1) } else { (1, 2) };
    elements.swap(1, a_operand);
    let [m, n, k] = tiling.shape;
    let product = product(s, tiling.tile_rows(), k, elements)?;
    let ([in_a, in_b, in_c, _], down, across) =
        (product.registers(), m.div_ceil(16) as usize, n as usize / 8);
    let factor = |index, needed| {
        fragment(
            s,
            index,
            if product.a == Element::F16 {
                HALF_REGISTERS
            } else {
                needed
            },
            product.a,
        )
    };
    let (a, b, c) = (
        factor(a_operand, in_a * down)?,
        factor(b_operand, in_b * across)?,
        fragment(s, 3, in_c * down * across, product.c)?,
    );
    let tile = |(index, c): (usize, _)| {
        let a = &a[index / across * in_a..][..in_a];
        product.compute([a, &b[index % across * in_b..][..in_b], c])
    };
    s.results(
        &c.chunks(in_c)
            .enumerate()
            .flat_map(tile)
            .collect::<Vec<_>>(),
    )
}
