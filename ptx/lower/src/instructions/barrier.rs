//! `bar` and `barrier`.

use super::memory::ORDERS;
use crate::statement::Statement;
use ptx_ir::{Collective, Expr, Op, Rendezvous, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

pub fn barrier(s: &Statement<'_, '_>) -> Result<()> {
    if s.flag("warp") {
        s.needs_one_of(&["sync"])?;
        s.b.effect(
            Op::Collective(Collective::Sync),
            &[s.source(0, DataType::B32)?],
        );
        return Ok(());
    }
    // `.aligned` promises a converged warp. It is ignored: unrolling breaks that, and hardware tolerates
    // it.
    s.flag("aligned");
    let meet = |wait, count, args: &[Expr<'_>; 3]| {
        let args = args.map(|arg| s.b.expr(arg.value));
        s.b.op(Op::Rendezvous(Rendezvous { wait, count }), Type::I32, &args)
    };
    let whole_block = s.b.i32(0);
    if s.flag("cluster") {
        // Every cluster is one block. `arrive` does nothing, and `wait` is a full barrier, which implies
        // it.
        s.choice(&ORDERS);
        if s.needs_one_of(&["arrive", "wait"])? == "wait" {
            meet(true, false, &[s.b.i32(0), whole_block, s.b.bool(false)]);
        }
        return Ok(());
    }
    s.flag("cta");
    let kind = s.needs_one_of(&["sync", "arrive", "red"])?;
    let first = usize::from(kind == "red");
    let id = s.source(first, DataType::U32)?;
    s.require(
        id.as_constant().is_none_or(|id| id < 16),
        "barriers are numbered 0 to 15",
    )?;
    let counted = kind == "arrive" || s.operand_count() > 2 * first + 1;
    let threads = if counted {
        s.source(first + 1, DataType::U32)?
    } else {
        whole_block
    };
    if kind != "red" {
        meet(kind == "sync", false, &[id, threads, s.b.bool(false)]);
        return Ok(());
    }
    let holds = s.source(2 + usize::from(counted), DataType::PRED)?;
    let reduction = s.needs_one_of(&["popc", "and", "or"])?;
    s.ty(if reduction == "popc" { "u32" } else { "pred" })?;
    let count = meet(
        true,
        true,
        &[id, threads, if reduction == "and" { !holds } else { holds }],
    );
    s.result(match reduction {
        "popc" => count,
        "and" => count.equals(0),
        _ => count.differs(0),
    })
}
