//! `cp.async.bulk` of plain ranges. The thread that asks for a copy makes it at once, so its groups never wait.

use super::mbarrier::complete_bytes;
use super::memory::skip_cache_hints;
use crate::statement::Statement;
use ptx_ir::{Access, Expr, Op, Space, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::DataType;

/// Sizes and addresses are multiples of this.
const PIECE_BYTES: u32 = 16;

pub fn copy(s: &Statement<'_, '_>) -> Result<()> {
    if s.one_of(&["tensor", "reduce", "multicast::cluster", "cp_mask"])
        .is_some()
    {
        return Err(s.unsupported("this kind of bulk copy"));
    }
    s.needs_one_of(&["async"])?;
    match s.one_of(&["commit_group", "wait_group", "prefetch"]) {
        Some("commit_group") => return Ok(()),
        Some("wait_group") => {
            s.flag("read");
            return s.immediate(0).map(drop);
        }
        Some(_) => {
            s.needs_one_of(&["L2"])?;
            s.address(0, s.space())?;
            s.source(1, DataType::U32)?;
            return skip_cache_hints(s, 2);
        }
        None => {}
    }
    let (to, from) = (s.address(0, s.space())?, s.address(1, s.space())?);
    let bytes = s.source(2, DataType::U32)?;
    move_pieces(to, from, bytes);
    if s.needs_one_of(&["bulk_group", "mbarrier::complete_tx::bytes"])? == "bulk_group" {
        return skip_cache_hints(s, 3);
    }
    s.require(to.0 == Space::Shared, "it copies to shared memory")?;
    complete_bytes(s.shared_address(3, Some(Space::Shared))?, bytes);
    skip_cache_hints(s, 4)
}

fn move_pieces<'a>(to: (Space, Expr<'a>), from: (Space, Expr<'a>), bytes: Expr<'a>) {
    let b = bytes.builder;
    let done = b.variable(b.i32(0));
    let word = |(space, start): (Space, Expr<'a>), offset: u32| {
        let access = Access {
            align: if offset == 0 { PIECE_BYTES as u8 } else { 4 },
            ..Access::plain(space, Type::I32)
        };
        (access, start + b.get(done).to(start.ty()) + offset)
    };
    b.when(bytes.differs(0), || {
        b.repeat(|| {
            let offsets = [0, 4, 8, 12];
            let values = offsets.map(|offset| {
                let (access, address) = word(from, offset);
                address.convert(Op::Load(access), Type::I32)
            });
            for (offset, value) in offsets.into_iter().zip(values) {
                let (access, address) = word(to, offset);
                b.effect(Op::Store(access), &[address, value]);
            }
            b.set(done, b.get(done) + PIECE_BYTES);
            bytes.above(b.get(done))
        })
    });
}
