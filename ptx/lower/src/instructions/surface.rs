//! Surface loads, stores and reductions. The x coordinate counts bytes.

use super::atomic::combination;
use super::convert::{limit, range};
use super::memory::{load_vector, store_vector};
use super::texture::{Lookup, lookup};
use crate::operand::{Fit, ir_type};
use crate::statement::Statement;
use crate::system::Image;
use ptx_abi::services::Fault;
use ptx_abi::texture::{ChannelKind, offset};
use ptx_ir::{Access, End, EndKind, Expr, Op, Order, Rounding, Scope, Sign, Space, Type};
use ptx_numeric::{Format, Narrowing};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

pub fn access(s: &Statement<'_, '_>) -> Result<()> {
    let (b, loads) = (s.b, s.opcode() == "suld");
    let formatted = s.needs_one_of(&["b", "p"])? == "p";
    s.require(!(formatted && loads), "it takes `.b`")?;
    s.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
    let (ty, length) = (s.ty("b8 b16 b32 b64 u32 u64 s32 s64")?, s.vector_length());

    let Lookup {
        image,
        geometry,
        layer,
        coordinates,
        ..
    } = lookup(s, usize::from(loads), DataType::S32)?;
    let (level, moved) = (b.i32(0), ty.bytes() * length as u32);
    let bytes = if formatted {
        image.texel_bytes()
    } else {
        b.i32(moved)
    };
    let mut position = [0, 1, 2].map(|axis| coordinates.get(axis).copied().unwrap_or(level));
    if geometry.layered {
        position[2] = layer;
    }
    if !formatted {
        position[0] = position[0].shift_right(moved.ilog2(), Sign::Signed);
    }
    let sizes = [
        image.size(level, 0) * image.texel_bytes() / bytes,
        image.size(level, 1),
        image.size(level, 2),
    ];
    let mut inside = (0..3).fold(b.bool(true), |inside, axis| {
        inside & position[axis].below(sizes[axis])
    });
    match s.one_of(&["trap", "clamp", "zero"]) {
        Some("zero") => {}
        Some("clamp") => {
            position = [0, 1, 2].map(|axis| position[axis].clamp(0, sizes[axis] - 1));
            inside = b.bool(true);
        }
        _ => {
            b.when(!inside, || {
                b.leave(End::new(EndKind::Abort(Fault::IllegalAddress), &[], &[]))
            });
            inside = b.bool(true);
        }
    }
    let address = image.address(level, position[0] * bytes, position[1], position[2]);
    let access = Access {
        align: moved as u8,
        ..Access::plain(Space::Global, ir_type(ty))
    };
    if loads {
        let values: Vec<_> = (0..length)
            .map(|_| b.variable(b.constant(ir_type(ty), 0)))
            .collect();
        b.when(inside, || {
            values
                .iter()
                .zip(load_vector(access, address, ir_type(ty), length))
                .for_each(|(&to, value)| b.set(to, value))
        });
        return s.write_vector(
            s.operand(0)?,
            &values.iter().map(|&value| b.get(value)).collect::<Vec<_>>(),
            ty,
            Fit::OrWider,
        );
    }
    let values = s.read_vector(s.operand(1)?, length, ty, Fit::OrWider)?;
    if s.opcode() == "sust" {
        b.when(inside, || {
            if formatted {
                store_texel(image, address, &values)
            } else {
                store_vector(access, address, &values)
            }
        });
        return Ok(());
    }
    s.require(
        ty.bits >= 32 && length == 1,
        "it takes one value of 32 or 64 bits",
    )?;
    let reduction = Op::Atomic(
        combination(s, ty)?,
        Access::ordered(Space::Global, ir_type(ty), Order::Relaxed, Scope::Device),
    );
    b.when(inside, || {
        b.op(reduction, ir_type(ty), &[address, values[0]])
    });
    Ok(())
}

/// Converts 32-bit channels to the surface's own format.
fn store_texel<'a>(image: Image<'a>, address: Expr<'a>, channels: &[Expr<'a>]) {
    let b = address.builder;
    for ty in [Type::I8, Type::I16, Type::I32] {
        b.when(image.word(offset::CHANNEL_BYTES).equals(ty.bytes()), || {
            for (index, &value) in (0_u32..).zip(channels) {
                let [signed, unsigned] = [Sign::Signed, Sign::Unsigned]
                    .map(|sign| limit(value, sign, range(ty.bits(), sign)).to(ty));
                let mut stored = image.is_kind(ChannelKind::Signed).select(signed, unsigned);
                if ty == Type::I16 {
                    let half = Format::F16.narrow(
                        value.cast(Type::F32),
                        Narrowing::Round(Rounding::Zero),
                        false,
                    );
                    stored = stored.unless(image.is_kind(ChannelKind::Float), half);
                }
                b.when(image.word(offset::CHANNELS).above(index), || {
                    b.store(Space::Global, address + index * ty.bytes(), stored)
                });
            }
        });
    }
}
