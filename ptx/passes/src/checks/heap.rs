//! Hands `malloc` and `free` to the checker, whose blocks have red zones and are not reused at once.

use super::{Call, Sites};
use crate::rewrite;
use ptx_abi::checks::Event;
use ptx_abi::{Hidden, services};
use ptx_ir::{Kernel, Op, Space, Type};

pub fn run(kernel: &mut Kernel, sites: &mut Sites) {
    let [allocate, free] = [sites.notes.allocate, sites.notes.free].map(|it| it.map(Op::Call));
    if allocate.or(free).is_none() {
        return;
    }
    let wanted = |op| [allocate, free].contains(&Some(op)) || op == Op::Result(0);
    for function in kernel.functions.values_mut() {
        rewrite(function, wanted, |old, args| {
            let b = old.builder;
            match old.op() {
                Op::Result(_) => matches!(args[0].op(), Op::Check(_)).then_some(args[0]),
                op if Some(op) == free => Some(sites.tell(b, Event::Free, args)),
                _ => {
                    let field = b.hidden(Hidden::Services) + services::HEAP_BYTES as u64;
                    let limit = b.load(Space::Constant, Type::I64, field);
                    let call = Call {
                        // The result differs between lanes only if this does.
                        first: b.lane().to(Type::I64),
                        second: args[0],
                        is_fine: b.bool(false),
                        words: vec![limit.low(), limit.high()],
                    };
                    Some(sites.call(Event::Allocate, Type::I64, call))
                }
            }
        });
    }
}
