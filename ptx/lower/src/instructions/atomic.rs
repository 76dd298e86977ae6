//! Atomic operations and fences.

use super::half::{format_of, to_nearest};
use super::memory::{ORDERS, SCOPES, skip_cache_hints};
use crate::operand::{Fit, pack, unpack};
use crate::statement::{Statement, sign_of};
use ptx_ir::{Access, Combine, Element, Expr, Op, Order, Scope, Space, Type};
use ptx_numeric::Format;
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

/// Takes the modifier that names an operation on values of this type.
pub fn combination(s: &Statement<'_, '_>, ty: DataType) -> Result<Combine> {
    let sign = sign_of(ty);
    let arithmetic = [
        ("add", Combine::Add),
        ("min", Combine::Min(sign)),
        ("max", Combine::Max(sign)),
    ];
    let integer = [
        ("exch", Combine::Exchange),
        ("and", Combine::And),
        ("or", Combine::Or),
        ("xor", Combine::Xor),
        ("inc", Combine::Increment),
        ("dec", Combine::Decrement),
    ];
    let found = match ty.bits {
        _ if ty.is_integer() => s.choice(&arithmetic).or_else(|| s.choice(&integer)),
        16 => s.choice(&arithmetic),
        _ => s.choice(&arithmetic[..1]),
    };
    found.ok_or_else(|| s.missing("an operation for this type"))
}

pub fn atomic(s: &Statement<'_, '_>) -> Result<()> {
    let ty = s.ty("b16 b32 b64 u32 u64 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64")?;
    let first = usize::from(s.opcode() == "atom");
    let (space, address) = s.address(first, s.space())?;
    s.require(
        !matches!(space, Space::Constant | Space::Local),
        "it works on global or shared memory",
    )?;
    let order = s.choice(&ORDERS).unwrap_or(Order::Relaxed);
    let scope = s.choice(&SCOPES).unwrap_or(Scope::Device);
    let scope = if space == Space::Shared {
        Scope::Block
    } else {
        scope
    };
    let access = Access {
        space,
        align: ty.bytes().max(4) as u8,
        order,
        scope,
        may_poll: true,
        is_async: false,
        is_matrix: false,
        is_scratch: false,
    };
    if ty.is_integer() && first == 1 && s.flag("cas") {
        let (expected, new) = (s.source(2, ty)?, s.source(3, ty)?);
        return s.result(match ty.bits {
            16 => update(access, address, Type::I16, |old| {
                old.equals(expected).select(new, old)
            }),
            _ => {
                s.b.op(Op::CompareSwap(access), new.ty(), &[address, expected, new])
            }
        });
    }
    skip_cache_hints(s, first + 2)?;
    s.flag("noftz");
    let combine = combination(s, ty)?;
    s.require(ty != DataType::B16, "only `.cas` takes `.b16`")?;
    let operands = s.read_vector(s.operand(first + 1)?, s.vector_length(), ty, Fit::Exact)?;
    let apply = |(index, operand): (u32, _)| {
        let address = address + index * ty.bytes();
        match ty.bits {
            16 if ty.count == 2 && combine == Combine::Add => {
                let element = match format_of(ty) == Format::BF16 {
                    true => Element::Bf16,
                    false => Element::F16,
                };
                let add = Op::Atomic(Combine::AddPair(element), access);
                s.b.op(add, Type::I32, &[address, operand])
            }
            16 => update(access, address, Expr::ty(operand), |old| {
                combine_halves(combine, ty, old, operand)
            }),
            _ => s.b.op(
                Op::Atomic(combine, access),
                operand.ty(),
                &[address, operand],
            ),
        }
    };
    let old: Vec<_> = (0..).zip(operands).map(apply).collect();
    if first == 1 { s.results(&old) } else { Ok(()) }
}

fn combine_halves<'a>(
    combine: Combine,
    ty: DataType,
    old: Expr<'a>,
    operand: Expr<'a>,
) -> Expr<'a> {
    let format = format_of(ty);
    let pairs = unpack(old, ty.count as usize)
        .into_iter()
        .zip(unpack(operand, ty.count as usize));
    let results =
        pairs
            .map(|(a, b)| (format.widen(a), format.widen(b)))
            .map(|(a, b)| match combine {
                Combine::Min(_) => a.binary(Op::FloatMin, b),
                Combine::Max(_) => a.binary(Op::FloatMax, b),
                _ => a + b,
            });
    pack(
        &results
            .map(|result| to_nearest(format, result))
            .collect::<Vec<_>>(),
    )
}

/// Changes 16 or 32 bits atomically through the word that holds them, and gives their old value.
fn update<'a>(
    access: Access,
    address: Expr<'a>,
    ty: Type,
    change: impl Fn(Expr<'a>) -> Expr<'a>,
) -> Expr<'a> {
    let b = address.builder;
    let within = if ty == Type::I16 {
        address.to(Type::I32) & 2
    } else {
        b.i32(0)
    };
    let (word_address, shift) = (address - within.to(address.ty()), within << 3);
    // This loop never waits, although one around it may.
    let first = Access {
        order: Order::Relaxed,
        ..access
    };
    let word = b.variable(word_address.convert(Op::Load(first), Type::I32));
    b.repeat(|| {
        let expected = b.get(word);
        let old = (expected >> shift).to(ty);
        let new = expected ^ (old ^ change(old)).to(Type::I32) << shift;
        let found = b.op(
            Op::CompareSwap(access),
            Type::I32,
            &[word_address, expected, new],
        );
        b.set(word, found);
        found.differs(expected)
    });
    (b.get(word) >> shift).to(ty)
}

pub fn fence(s: &Statement<'_, '_>) -> Result<()> {
    if s.one_of(&["proxy", "mbarrier_init"]).is_some() {
        // The target has no separate memory proxies, so the strongest fence covers each of these.
        while s.take(Some).is_some() {}
        s.operand(s.operand_count().max(1) - 1).ok();
        s.b.effect(Op::Fence(Order::Sequential, Scope::System), &[]);
        return Ok(());
    }
    let order = match s.opcode() {
        "membar" => Order::Sequential,
        _ => s
            .choice(&[("sc", Order::Sequential)])
            .or_else(|| s.choice(&ORDERS[1..]))
            .unwrap_or(Order::AcquireRelease),
    };
    let scope = s
        .choice(&SCOPES)
        .or_else(|| s.flag("gl").then_some(Scope::Device));
    s.b.effect(
        Op::Fence(order, scope.ok_or_else(|| s.missing("a scope"))?),
        &[],
    );
    Ok(())
}
