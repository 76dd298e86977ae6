//! `cp.async`. The `copies` pass decides when each copy is stored.

use super::mbarrier::arrive;
use super::memory::skip_cache_hints;
use crate::statement::Statement;
use ptx_ir::{CopyStep, Op, Space};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

pub fn copy(s: &Statement<'_, '_>) -> Result<()> {
    if s.flag("bulk") {
        return super::bulk::copy(s);
    }
    s.needs_one_of(&["async"])?;
    let step = |step| _ = s.b.effect(Op::Copy(step), &[]);
    match s.needs_one_of(&[
        "ca",
        "cg",
        "commit_group",
        "wait_all",
        "wait_group",
        "mbarrier",
    ])? {
        "ca" | "cg" => copy_to_shared(s)?,
        "commit_group" => step(CopyStep::Commit),
        "wait_group" => step(CopyStep::Wait(s.immediate(0)? as u32)),
        "mbarrier" => {
            s.needs_one_of(&["arrive"])?;
            s.ty("b64")?;
            let barrier = s.shared_address(0, s.space())?;
            step(CopyStep::Wait(0));
            // Without `.noinc`, it increments the pending count and then arrives, which cancels out.
            if s.flag("noinc") {
                arrive(barrier);
            }
        }
        _ => step(CopyStep::Wait(0)),
    }
    Ok(())
}

fn copy_to_shared(s: &Statement<'_, '_>) -> Result<()> {
    let b = s.b;
    let to = s.shared_address(0, s.space())?;
    let (space, from) = s.address(1, s.space())?;
    let bytes = s.immediate(2)?;
    s.require(
        matches!(bytes, 4 | 8 | 16) && space == Space::Global,
        "it copies 4, 8 or 16 bytes of global memory",
    )?;
    let (bytes, has_policy) = (bytes as u32, s.syntax.modifiers.contains(&"L2::cache_hint"));
    let present = match s.operand_count() > 3 + usize::from(has_policy) {
        true => s
            .source(3, DataType::U32)
            .or_else(|_| Ok(s.source(3, DataType::PRED)?.select(b.i32(0), bytes)))?,
        false => b.i32(bytes),
    };
    skip_cache_hints(s, s.operand_count().max(4) - 1)?;
    let load = b.effect(Op::Copy(CopyStep::Load(bytes as u8 / 4)), &[from, present]);
    b.effect(Op::Copy(CopyStep::End), &[load, to]);
    Ok(())
}
