//! Keeps the part of a block's shared memory that the device has no room for in a buffer in global memory.
//!
//! It runs only for a kernel whose `info.fast_shared_bytes` is set. Addresses below that stay where they are.
//! An access whose bounds leave its side open tests its address at run time, once for a whole vector.

use crate::rewrite::{at_start, reachable};
use crate::{Abilities, arguments, rewrite, simplify};
use ptx_abi::{CompileError, Hidden};
use ptx_ir::analysis::Ranges;
use ptx_ir::{Builder, Expr, Function, Kernel, Op, Order, Scope, Sign, Space, Type, Value};
use rustc_hash::FxHashMap;

/// No aligned access lies on both sides of a multiple of this.
const BORDER_ALIGNMENT: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Fast,
    Buffer,
    Either,
}

/// Accesses that all lie in one aligned piece of memory, and so on one side.
struct Vector {
    side: Side,
    /// The first has the lowest address.
    parts: Vec<Value>,
}

/// Where a function finds the block's part of the buffer.
#[derive(Clone, Copy)]
struct Border<'a> {
    fast_bytes: u32,
    /// The global address that shared address 0 would have.
    origin: Expr<'a>,
}

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let Some(room) = kernel.info.fast_shared_bytes else {
        return Ok(());
    };
    arguments::place_shared(kernel, abilities);
    let fast_bytes = room.saturating_sub(kernel.scratch_bytes) & !(BORDER_ALIGNMENT - 1);
    kernel.info.fast_shared_bytes = Some(fast_bytes);
    let has_window =
        (kernel.functions.values()).any(|it| it.contains(|op| op == Op::Window(Space::Shared)));
    for id in kernel.functions.keys() {
        let function = &mut kernel.functions[id];
        let origin = at_start(function, |b| {
            let own = b.linear_block().to(Type::I64) * b.hidden(Hidden::OverflowBytes);
            (b.hidden(Hidden::Overflow) + own - fast_bytes).value
        });
        if has_window {
            redirect_generic(function, fast_bytes, origin);
        }
        let order = reachable(function).order().to_vec();
        let ranges = Ranges::new(kernel, &kernel.functions[id], &order);
        let function = &mut kernel.functions[id];
        let vectors = vectors(function, &ranges, fast_bytes);
        redirect_shared(function, &vectors, fast_bytes, origin, abilities);
        simplify(function);
    }
    Ok(())
}

fn is_in(op: Op, space: Space) -> bool {
    op.access()
        .is_some_and(|it| it.space == space && !it.is_scratch)
}

fn redirect_generic(function: &mut Function, fast_bytes: u32, origin: Value) {
    let is_generic = |op| is_in(op, Space::Generic);
    rewrite(function, is_generic, |old, args| {
        let (b, address, mut args) = (old.builder, args[0], args.to_vec());
        let window = b.op(Op::Window(Space::Shared), Type::I64, &[]);
        let is_beyond = address.high().equals(window.high()) & !address.low().below(fast_bytes);
        args[0] = address.unless(is_beyond, b.expr(origin) + address.low().to(Type::I64));
        Some(b.op(old.op(), old.ty(), &args))
    });
}

/// Groups the program's accesses to shared memory.
fn vectors(function: &Function, ranges: &Ranges, fast_bytes: u32) -> Vec<Vector> {
    let side_of = |address| match ranges.of(function, address) {
        (least, _) if fast_bytes == 0 || least >= fast_bytes.into() => Side::Buffer,
        (_, most) if most < fast_bytes.into() => Side::Fast,
        _ => Side::Either,
    };
    let continues = |first: Value, next: Value| {
        let is_alike = match (function[first].op, function[next].op) {
            (Op::Load(a), Op::Load(b)) | (Op::Store(a), Op::Store(b)) => {
                a.order == Order::Plain && b.order == Order::Plain
            }
            _ => false,
        };
        let [start, at] = [first, next].map(|it| function.split_offset(function[it].args[0]));
        let align = function[first].op.access().map_or(0, |it| it.align);
        is_alike && start.0 == at.0 && (0..align.into()).contains(&(at.1 - start.1))
    };
    let mut vectors: Vec<Vector> = Vec::new();
    for block in function.blocks.values() {
        let mut is_open = false;
        for &value in &block.insts {
            let inst = &function[value];
            if !is_in(inst.op, Space::Shared) {
                is_open &= inst.op.is_pure();
                continue;
            }
            match vectors.last_mut() {
                Some(last) if is_open && continues(last.parts[0], value) => last.parts.push(value),
                _ => vectors.push(Vector {
                    side: side_of(inst.args[0]),
                    parts: vec![value],
                }),
            }
            is_open = true;
        }
    }
    vectors
}

/// A vector's loads all take the place of its first, and its stores that of its last.
fn redirect_shared(
    function: &mut Function,
    vectors: &[Vector],
    fast_bytes: u32,
    origin: Value,
    abilities: &Abilities<'_>,
) {
    let moved = vectors.iter().filter(|it| it.side != Side::Fast);
    let parts = moved.flat_map(|vector| {
        let offset = |part: Value| function.split_offset(function[part].args[0]).1;
        let offsets = Vec::from_iter(vector.parts.iter().map(|&part| offset(part)));
        let distances = Vec::from_iter(offsets.iter().map(|it| it - offsets[0]));
        (vector.parts.iter()).map(move |&part| (part, (vector, distances.clone())))
    });
    let vector_of: FxHashMap<Value, (&Vector, Vec<i64>)> = parts.collect();
    let mut results: FxHashMap<Value, Value> = FxHashMap::default();
    let is_shared = |op| is_in(op, Space::Shared);
    rewrite(function, is_shared, |old, _| {
        let (b, (vector, distances)) = (old.builder, vector_of.get(&old.value)?);
        let place = match old.op() {
            Op::Store(_) => vector.parts.last(),
            _ => vector.parts.first(),
        };
        if place == Some(&old.value) {
            let border = Border {
                fast_bytes,
                origin: b.expr(origin),
            };
            let new = border.access(vector, distances, abilities.has_generic_accesses);
            results.extend(vector.parts.iter().copied().zip(new));
        }
        Some(results.get(&old.value).map_or(old, |&it| b.expr(it)))
    });
}

impl<'a> Border<'a> {
    /// The constant offset comes last, so that code generators still see which accesses are neighbours.
    fn in_buffer(self, address: Expr<'a>) -> Expr<'a> {
        let b = address.builder;
        let (base, offset) = b.function().split_offset(address.value);
        // The base alone may lie below 0.
        self.origin + b.expr(base).resize(Type::I64, Sign::Signed) + offset
    }

    /// Gives the result of each part.
    fn access(self, vector: &Vector, distances: &[i64], has_generic: bool) -> Vec<Value> {
        let b = self.origin.builder;
        let address = b.expr(vector.parts[0]).arg(0);
        let all_at = |space, start: Expr<'a>| {
            let parts = vector.parts.iter().zip(distances);
            Vec::from_iter(parts.map(|(&part, &distance)| moved(b, part, space, start + distance)))
        };
        if vector.side == Side::Buffer {
            return all_at(Space::Global, self.in_buffer(address));
        }
        let is_fast = address.below(self.fast_bytes);
        if has_generic {
            let window = b.op(Op::Window(Space::Shared), Type::I64, &[]);
            let start = is_fast.select(window, self.origin) + address.to(Type::I64);
            return all_at(Space::Generic, start);
        }
        let (fast, slow, after) = (b.add_block(), b.add_block(), b.add_block());
        b.branch(is_fast, fast, slow);
        let has_results = b.expr(vector.parts[0]).ty() != Type::Void;
        let arm = |block, build: &dyn Fn() -> Vec<Value>| {
            b.switch_to(block);
            let results = build();
            b.end(ptx_ir::End::jump(ptx_ir::Edge {
                target: after,
                args: if has_results { results } else { Vec::new() },
            }));
        };
        arm(fast, &|| all_at(Space::Shared, address));
        arm(slow, &|| all_at(Space::Global, self.in_buffer(address)));
        b.switch_to(after);
        let result = |&part: &Value| match b.expr(part).ty() {
            Type::Void => part,
            ty => b.function_mut().add_parameter(after, ty),
        };
        vector.parts.iter().map(result).collect()
    }
}

/// The same access at another address.
fn moved<'a>(b: &'a Builder, access: Value, space: Space, address: Expr<'a>) -> Value {
    let mut inst = b.inst(access);
    if let Some(access) = inst.op.access_mut() {
        (access.space, access.scope) = (space, Scope::Block);
    }
    let mut args = Vec::from_iter(inst.args.iter().map(|&arg| b.expr(arg)));
    args[0] = address;
    b.op(inst.op, inst.ty, &args).value
}
