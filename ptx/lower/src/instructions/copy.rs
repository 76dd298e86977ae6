//! `cp.async`. The copy is done at once, so there is never anything to wait for.

use super::barrier::arrive;
use super::memory::{load_vector, skip_cache_hints, store_vector};
use crate::statement::Statement;
use ptx_ir::{Access, Space, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

pub fn copy(s: &Statement<'_, '_>) -> Result<()> {
    if s.one_of(&["bulk", "reduce"]).is_some() {
        return Err(s.unsupported("a bulk copy"));
    }
    s.needs_one_of(&["async"])?;
    match s.needs_one_of(&[
        "ca",
        "cg",
        "commit_group",
        "wait_all",
        "wait_group",
        "mbarrier",
    ])? {
        "ca" | "cg" => copy_to_shared(s),
        "wait_group" => s.immediate(0).map(drop),
        "mbarrier" => {
            s.needs_one_of(&["arrive"])?;
            s.ty("b64")?;
            let barrier = s.shared_address(0, s.space())?;
            // Without it, the instruction adds the arrival that it then makes.
            if s.flag("noinc") {
                arrive(barrier, s.b.i32(1), false);
            }
            Ok(())
        }
        _ => Ok(()),
    }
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
    let access = |space| Access {
        align: bytes as u8,
        ..Access::plain(space, Type::I32)
    };
    let words: Vec<_> = (0..bytes / 4).map(|_| b.variable(b.i32(0))).collect();
    b.when(!present.below(bytes), || {
        let loaded = load_vector(access(Space::Global), from, Type::I32, words.len());
        words
            .iter()
            .zip(loaded)
            .for_each(|(&word, value)| b.set(word, value));
    });
    store_vector(
        access(Space::Shared),
        to,
        &words.iter().map(|&word| b.get(word)).collect::<Vec<_>>(),
    );
    b.when((present - 1).below(bytes - 1), || {
        let index = b.variable(b.i32(0));
        b.repeat(|| {
            let at = b.get(index);
            b.store(
                Space::Shared,
                to + at,
                b.load(Space::Global, Type::I8, from + at.to(Type::I64)),
            );
            b.set(index, at + 1);
            (at + 1).below(present)
        });
    });
    Ok(())
}
