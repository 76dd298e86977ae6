//! `mbarrier`.

use super::memory::{ORDERS, SCOPES};
use crate::statement::Statement;
use ptx_ir::{Access, Combine, Expr, Op, Order, Scope, Sign, Space, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

// An mbarrier's word holds the pending count, the expected count of each phase, the bytes that bulk copies
// have yet to bring, and the phase's parity.
const COUNT_BITS: u32 = 21;
const BYTES_SHIFT: u32 = 2 * COUNT_BITS;
/// Bytes may come before they are expected. With this bias, that borrows nothing from the parity.
const NO_BYTES: u64 = 1 << 20;
const PHASE_BIT: u32 = 63;

fn ordered(order: Order) -> Access {
    Access {
        may_poll: order == Order::Acquire,
        ..Access::ordered(Space::Shared, Type::I64, order, Scope::Block)
    }
}

/// Adds to the word, and ends the phase if it then waits for nothing. Gives the state before.
fn update<'a>(barrier: Expr<'a>, change: Expr<'a>) -> Expr<'a> {
    let b = barrier.builder;
    let add = |amount| {
        b.op(
            Op::Atomic(Combine::Add, ordered(Order::AcquireRelease)),
            Type::I64,
            &[barrier, amount],
        )
    };
    let old = add(change);
    let new = |shift| (old + change).field(shift, COUNT_BITS, Sign::Unsigned);
    b.when(new(0).equals(0) & new(BYTES_SHIFT).equals(NO_BYTES), || {
        add(new(COUNT_BITS) | 1_u64 << PHASE_BIT);
    });
    old
}

fn of_bytes(bytes: Expr<'_>) -> Expr<'_> {
    bytes.to(Type::I64) << BYTES_SHIFT
}

pub fn arrive(barrier: Expr<'_>) {
    update(barrier, -barrier.builder.i64(1));
}

pub fn complete_bytes<'a>(barrier: Expr<'a>, bytes: Expr<'a>) {
    update(barrier, -of_bytes(bytes));
}

pub fn memory_barrier(s: &Statement<'_, '_>) -> Result<()> {
    // The first of these modifiers names the operation.
    let kind = s.needs_one_of(&[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "test_wait",
        "try_wait",
        "pending_count",
        "expect_tx",
        "complete_tx",
    ])?;
    s.ty("b64")?;
    s.choice(&ORDERS);
    s.choice(&SCOPES);
    let space = s.space();
    match kind {
        "inval" => s.shared_address(0, space).map(drop),
        "init" => {
            let count = s.source(1, DataType::U32)?.to(Type::I64);
            s.b.effect(
                Op::Store(ordered(Order::Relaxed)),
                &[
                    s.shared_address(0, space)?,
                    count | count << COUNT_BITS | NO_BYTES << BYTES_SHIFT,
                ],
            );
            Ok(())
        }
        "pending_count" => s.result(
            s.source(1, DataType::B64)?
                .field(0, COUNT_BITS, Sign::Unsigned)
                .low(),
        ),
        "expect_tx" | "complete_tx" => {
            let bytes = of_bytes(s.source(1, DataType::U32)?);
            update(
                s.shared_address(0, space)?,
                if kind == "expect_tx" { bytes } else { -bytes },
            );
            Ok(())
        }
        "arrive" | "arrive_drop" => {
            s.flag("noComplete");
            let (count, bytes) = match (s.flag("expect_tx"), s.operand_count() > 2) {
                (true, _) => (s.b.i32(1), s.source(2, DataType::U32)?),
                (false, true) => (s.source(2, DataType::U32)?, s.b.i32(0)),
                (false, false) => (s.b.i32(1), s.b.i32(0)),
            };
            let count = count.to(Type::I64);
            let gone = if kind == "arrive" {
                count
            } else {
                count | count << COUNT_BITS
            };
            s.result(update(s.shared_address(1, space)?, of_bytes(bytes) - gone))
        }
        _ => {
            let awaited = match s.flag("parity") {
                true => s.source(2, DataType::U32)?.has_bits(1),
                false => s.source(2, DataType::B64)?.is_negative(),
            };
            if kind == "try_wait" && s.operand_count() > 3 {
                s.source(3, DataType::U32)?;
            }
            let state = s
                .shared_address(1, space)?
                .convert(Op::Load(ordered(Order::Acquire)), Type::I64);
            s.result(state.is_negative() ^ awaited)
        }
    }
}
