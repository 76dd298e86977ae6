//! Moves, loads, stores and addresses.

use crate::address::to_generic;
use crate::operand::{Fit, ir_type, pack, unpack};
use crate::statement::Statement;
use ptx_abi::Hidden;
use ptx_ir::{Access, Expr, Op, Order, Scope, Space, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::{Class, DataType, Operand};

const STORED: &str =
    "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";
pub const ORDERS: [(&str, Order); 4] = [
    ("relaxed", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcquireRelease),
];
/// Every cluster is one block.
pub const SCOPES: [(&str, Scope); 4] = [
    ("cta", Scope::Block),
    ("cluster", Scope::Block),
    ("gpu", Scope::Device),
    ("sys", Scope::System),
];

pub fn mov<'a>(s: &Statement<'a, '_>) -> Result<()> {
    let (ty, length) = (s.any_type()?, s.vector_length());
    let (to, from) = (s.operand(0)?, s.operand(1)?);
    if length > 1 {
        return s.results(&s.read_vector(from, length, ty, Fit::Exact)?);
    }
    let parts = |operand: &'a Operand<'a>| {
        let count = match operand {
            Operand::List(items) => items.len(),
            _ => s.vector_register_length(operand).unwrap_or(1),
        };
        let fits = count == 1 || matches!(count, 2 | 4) && ty.width() >= 8 * count as u32;
        s.require(fits, "a value splits into 2 or 4 parts of 8 bits or more")
            .map(|()| count)
    };
    let value = match parts(from)? {
        1 => s.read(from, ty, Fit::Exact)?,
        count => pack(&s.read_vector(
            from,
            count,
            DataType::of(Class::Bits, ty.width() / count as u32),
            Fit::Exact,
        )?),
    };
    s.results(&unpack(value, parts(to)?))
}

/// Consumes the cache hints, and the cache policy operand of `.L2::cache_hint`.
pub fn skip_cache_hints(s: &Statement<'_, '_>, policy: usize) -> Result<()> {
    if s.flag("L2::cache_hint") && s.operand_count() > policy {
        s.source(policy, DataType::B64)?;
    }
    while s
        .take(|modifier| {
            (modifier.starts_with("L1::") || modifier.starts_with("L2::")).then_some(())
        })
        .is_some()
    {}
    Ok(())
}

/// An access to `length` values at once.
fn access(s: &Statement<'_, '_>, space: Space, ty: DataType, length: usize) -> Result<Access> {
    skip_cache_hints(s, 2)?;
    s.flag("weak");
    s.flag("mmio");
    let scope = s.choice(&SCOPES);
    let (order, scope) = match (
        s.choice(&ORDERS[..3]),
        s.one_of(&["volatile", "cv", "wt", "cg", "ca", "cs", "lu", "wb"]),
    ) {
        (Some(order), _) => (order, scope.ok_or_else(|| s.missing("a scope"))?),
        (None, Some("volatile" | "cv" | "wt")) => (Order::Volatile, Scope::System),
        // `.cg` bypasses L1, and programs rely on that to communicate between blocks.
        (None, Some("cg")) => (Order::Relaxed, Scope::Device),
        _ => (Order::Plain, Scope::Block),
    };
    let wrong_way = if s.opcode() == "st" {
        Order::Acquire
    } else {
        Order::Release
    };
    s.require(
        order != wrong_way,
        "a load can't release, nor a store acquire",
    )?;
    let order = if matches!(space, Space::Constant | Space::Local) {
        Order::Plain
    } else {
        order
    };
    let scope = if space == Space::Shared {
        Scope::Block
    } else {
        scope
    };
    let bytes = ty.bytes() * length as u32;
    s.require(bytes <= 32, "a vector has at most 256 bits")?;
    Ok(Access {
        space,
        align: bytes as u8,
        order,
        scope,
        may_poll: order != Order::Plain,
        is_async: false,
        is_matrix: false,
        is_scratch: false,
    })
}

/// How a vector is cut into accesses: the type of each, and its offset and `Access`. Programs rely
/// on an ordered vector not tearing, so up to 16 bytes of one stay together.
pub fn pieces(
    access: Access,
    element: Type,
    length: usize,
) -> (Type, impl Iterator<Item = (u32, Access)>) {
    let bytes = element.bytes() * length as u32;
    let ty = match access.order {
        Order::Plain if element == Type::I128 => Type::I64,
        // Narrow elements move as words.
        Order::Plain if element.bits() < 32 => Type::int(8 * bytes.min(4)),
        Order::Plain => element,
        _ => Type::int(8 * bytes.min(16)),
    };
    let piece = move |offset: u32| {
        (
            offset,
            Access {
                align: 1 << (offset | u32::from(access.align)).trailing_zeros(),
                ..access
            },
        )
    };
    (ty, (0..bytes).step_by(ty.bytes() as usize).map(piece))
}

/// Regroups integers or floats into others of the same total size.
fn regroup<'a>(values: &[Expr<'a>], ty: Type) -> Vec<Expr<'a>> {
    let (from, to) = (values[0].ty().bits() as usize, ty.bits() as usize);
    if from < to {
        return values
            .chunks(to / from)
            .map(|parts| pack(parts).cast(ty))
            .collect();
    }
    values
        .iter()
        .flat_map(|&value| unpack(value, from / to))
        .map(|part| part.cast(ty))
        .collect()
}

pub fn load_vector(
    access: Access,
    address: Expr<'_>,
    element: Type,
    length: usize,
) -> Vec<Expr<'_>> {
    let (ty, pieces) = pieces(access, element, length);
    regroup(
        &pieces
            .map(|(offset, access)| (address + offset).convert(Op::Load(access), ty))
            .collect::<Vec<_>>(),
        element,
    )
}

pub fn store_vector<'a>(access: Access, address: Expr<'a>, values: &[Expr<'a>]) {
    let (ty, pieces) = pieces(access, values[0].ty(), values.len());
    for ((offset, access), value) in pieces.zip(regroup(values, ty)) {
        address
            .builder
            .effect(Op::Store(access), &[address + offset, value]);
    }
}

pub fn load(s: &Statement<'_, '_>) -> Result<()> {
    let (ty, length) = (s.ty(STORED)?, s.vector_length());
    let (space, address) = s.address(1, s.space())?;
    let space = if s.flag("nc") && space == Space::Global {
        Space::Constant
    } else {
        space
    };
    let values = load_vector(access(s, space, ty, length)?, address, ir_type(ty), length);
    s.write_vector(s.operand(0)?, &values, ty, Fit::OrWider)
}

pub fn store(s: &Statement<'_, '_>) -> Result<()> {
    let (ty, length) = (s.ty(STORED)?, s.vector_length());
    let (space, address) = s.address(0, s.space())?;
    s.require(
        space != Space::Constant,
        "constants and a kernel's parameters can't be written",
    )?;
    store_vector(
        access(s, space, ty, length)?,
        address,
        &s.read_vector(s.operand(1)?, length, ty, Fit::OrWider)?,
    );
    Ok(())
}

fn stated_space(s: &Statement<'_, '_>) -> Result<Space> {
    // The parameter window is that of the kernel, in every function.
    s.flag("param")
        .then_some(Space::Constant)
        .or_else(|| s.space())
        .ok_or_else(|| s.missing("a state space"))
}

pub fn convert_address(s: &Statement<'_, '_>) -> Result<()> {
    let (ty, space) = (s.ty("u32 u64")?, stated_space(s)?);
    if ty.bits == 32 {
        return Err(s.unsupported("a 32-bit generic address"));
    }
    let (named, address) = s.location(s.operand(1)?)?;
    if s.flag("to") {
        return s.result(address.to(space.address_type()).to(Type::I64));
    }
    s.result(to_generic(named.unwrap_or(space), s.widen_constant(address)).to(Type::I64))
}

pub fn is_in_space(s: &Statement<'_, '_>) -> Result<()> {
    let is_parameter = s
        .syntax
        .modifiers
        .iter()
        .any(|modifier| modifier.starts_with("param"));
    let (space, address) = (stated_space(s)?, s.source(1, DataType::B64)?);
    let in_window = |space| {
        address
            .high()
            .equals(s.b.op(Op::Window(space), Type::I64, &[]).high())
    };
    let is_constant =
        || (address - s.hidden(Hidden::Constants)).below(s.hidden(Hidden::ConstantBytes));
    s.result(match space {
        Space::Shared | Space::Local => in_window(space),
        Space::Constant if is_parameter => {
            let bytes = s.function.context.state.borrow().kernel.info.hidden_offset;
            (address - s.b.op(Op::Arguments, Type::I64, &[])).below(bytes)
        }
        Space::Constant => is_constant(),
        _ => !(in_window(Space::Shared) | in_window(Space::Local) | is_constant()),
    })
}

/// Every cluster is one block, so an address maps to itself and its rank is 0.
pub fn cluster_address(s: &Statement<'_, '_>) -> Result<()> {
    s.flag("shared::cluster");
    let address = s.source(1, s.ty("u32 u64")?)?;
    s.result(if s.opcode() == "mapa" {
        s.source(2, DataType::U32).map(|_| address)?
    } else {
        s.b.i32(0)
    })
}

pub fn stack(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty("u32 u64")?;
    let address = match s.opcode() {
        "stacksave" => s.b.op(Op::SaveStack, Type::I32, &[]),
        "stackrestore" => {
            return s
                .source(0, ty)
                .map(|saved| _ = s.b.effect(Op::RestoreStack, &[saved.to(Type::I32)]));
        }
        _ => {
            s.flag("local");
            let align = if s.operand_count() > 2 {
                s.immediate(2)?
            } else {
                8
            };
            s.require(
                align.is_power_of_two() && align <= 1 << 23,
                "an alignment is a power of two up to 2^23",
            )?;
            s.source(1, ty)?
                .to(Type::I32)
                .unary(Op::Alloca(align as u32))
        }
    };
    s.result(address.to(ir_type(ty)))
}

/// Cache hints, which are validated and then ignored.
pub fn hint(s: &Statement<'_, '_>) -> Result<()> {
    let known = ["L1", "L2", "tensormap", "range", "fractional", "cvt", "b64"];
    while s.one_of(&known).is_some() || s.space().is_some() {}
    skip_cache_hints(s, usize::MAX)?;
    s.operand(s.operand_count().max(1) - 1)?;
    if s.opcode() == "createpolicy" {
        s.result(s.b.i64(0))
    } else {
        s.location(s.operand(0)?).map(drop)
    }
}
