//! Emulates CUDA's barriers and forward progress on a target with only OpenCL's guarantees: all threads of
//! a block must reach the same barrier instruction, and a spinning warp may starve the others.
//!
//! A kernel with no spin loop, whose barriers are provably convergent, is left alone. Any other becomes a
//! loop of *rounds*. In each, a thread runs to its next barrier, `Yield` or exit, and then all threads meet
//! at the one real barrier. Threads that yielded resume first; when there are none, those at a barrier do.
//! The kernel must have no calls. If its block is [folded](crate::fold), each part has a turn in each round.

use crate::fold::{self, Fold};
use crate::meetings::{Flow, Group, Meetings, Shape};
use crate::rewrite::isolate;
use crate::{Abilities, join_ends, reducible, rewrite, simplify, ssa};
use ptx_abi::CompileError;
use ptx_ir::analysis::Loops;
use ptx_ir::{
    Access, Block, Builder, End, EndKind, Function, Kernel, Layout, Op, Order, Scope, SharedId,
    Space, Type, Variable,
};

// Why a thread has stopped. The first two are also indices of the vote words in shared memory.
const AT_BARRIER: u32 = 0;
const YIELDED: u32 = 1;
const ENDED: u32 = 2;
/// Two words for even rounds and two for odd ones, so that one barrier a round is enough.
const VOTES: Layout = Layout { size: 16, align: 4 };
/// The resume point of a thread that is not resuming.
const NOWHERE: u32 = u32::MAX;

pub fn run(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let (shape, fold) = (Shape::of(kernel), Fold::take(kernel));
    let main = &mut kernel.functions[Kernel::MAIN];
    if fold.is_none() && (abilities.independent_warps || !main.contains(is_stop)) {
        return Ok(());
    }
    if kernel
        .block
        .is_some_and(|block| block.iter().product::<u32>() <= 32)
    {
        rewrite(
            main,
            |op| op == Op::Barrier,
            |old, _| Some(old.builder.effect(Op::WarpFence, &[])),
        );
        return Ok(());
    }
    simplify(main);
    reducible::run(main);
    let exit = join_ends(main, |kind| {
        matches!(kind, EndKind::Return | EndKind::Abort(_))
    });
    let flow = Flow::new(main);
    let meetings = Meetings::new(main, &flow, shape, Group::BLOCK);
    let yields = main.contains(|op| op == Op::Yield);
    if fold.is_some() || yields || meetings.is_ever_parted(main, is_stop) {
        let votes = kernel.shared.push(VOTES);
        run_in_rounds(main, exit, votes, fold);
        if abilities.places_scratch {
            crate::scratch::mark(kernel, votes);
        }
    }
    Ok(())
}

fn is_stop(op: Op) -> bool {
    matches!(op, Op::Barrier | Op::Yield)
}

fn run_in_rounds(function: &mut Function, exit: Block, votes: SharedId, fold: Option<Fold>) {
    isolate(function, is_stop);
    // Keep the entry block outside the loop, so that its values are not loop-carried. Each part has to run it, though.
    let outside = fold.map_or(function[Function::ENTRY].insts.len(), |_| 0);
    let start = function.split_block(Function::ENTRY, outside);
    let exit = if exit == Function::ENTRY { start } else { exit };
    let part = function.variables.push(Type::I32);
    ssa::destruct(function);
    if let Some(fold) = fold {
        fold.separate(function, part);
    }
    let loops = Flow::new(function).loops;
    let stop_in = |block: Block| {
        let first = function[*function[block].insts.first()?].op;
        is_stop(first).then(|| (block, first, function[block].end.edges[0].target))
    };
    let stops: Vec<_> = loops
        .order()
        .iter()
        .filter_map(|&block| stop_in(block))
        .collect();

    Builder::edit(function, |b| {
        let [place, state] = [(); 2].map(|()| b.add_variable(Type::I32));
        let own = b.function().variables.keys().filter(|&it| it != part);
        let shadows = fold.map_or_else(Vec::new, |fold| fold.shadows(b, own));
        let [round, wanted] = [(); 2].map(|()| b.add_variable(Type::I32));
        let [header, turn, resume, meet] = [(); 4].map(|()| b.add_block());
        let mut places = Vec::new();
        for (number, &(block, op, rest)) in (0..).zip(&stops) {
            b.switch_to(block);
            b.function_mut()[block].insts.retain(|_| op == Op::Yield);
            b.set(place, b.i32(number));
            b.set(
                state,
                b.i32(if op == Op::Yield { YIELDED } else { AT_BARRIER }),
            );
            b.jump(meet);
            b.switch_to(b.add_block());
            b.set(place, b.i32(NOWHERE));
            b.jump(rest);
            places.push((block, b.block()));
        }
        let targets = enter_through_headers(b, &loops, &places, place);
        b.switch_to(resume);
        go_to_place(b, place, 0, &targets, start);
        b.switch_to(exit);
        b.set(state, b.i32(ENDED));
        b.jump(meet);

        b.switch_to(Function::ENTRY);
        for (variable, first) in [(place, NOWHERE), (state, YIELDED), (round, 0)] {
            b.set(variable, b.i32(first));
        }
        b.set(wanted, b.i32(YIELDED));
        if let Some(fold) = fold {
            for part in 0..fold.parts {
                b.set(place, b.i32(NOWHERE));
                b.set(state, fold.has(b, part).select(b.i32(YIELDED), ENDED));
                fold::rotate(b, &shadows[shadows.len() - 2..]);
            }
        }
        b.jump(header);
        b.switch_to(header);
        b.set(part, b.i32(0));
        b.jump(turn);
        b.switch_to(turn);
        b.branch(b.get(state).equals(b.get(wanted)), resume, meet);

        // A vote is the round's number, so nothing needs clearing: a stale match costs an idle round.
        b.switch_to(meet);
        let (state, number) = (b.get(state), b.get(round) + 1);
        let words = b.op(Op::SharedAddress(votes), Type::I32, &[]) + ((number & 1) << 3);
        b.when(state.differs(ENDED), || {
            let access = Access::ordered(Space::Shared, Type::I32, Order::Plain, Scope::Block);
            b.effect(Op::Store(access), &[words + (state << 2), number])
        });
        if let Some(fold) = fold {
            fold::rotate(b, &shadows);
            b.set(part, b.get(part) + 1);
            let all_have_run = b.add_block();
            b.branch(b.get(part).below(fold.parts), turn, all_have_run);
            b.switch_to(all_have_run);
        }
        b.set(round, number);
        b.effect(Op::Barrier, &[]);
        let any = |wanted: u32| {
            b.load(Space::Shared, Type::I32, words + 4 * wanted)
                .equals(number)
        };
        let (any_yielded, done) = (any(YIELDED), b.add_block());
        b.set(wanted, any_yielded.select(b.i32(YIELDED), AT_BARRIER));
        b.branch(any_yielded | any(AT_BARRIER), header, done);
        b.switch_to(done);
        b.end(End::new(EndKind::Return, &[], &[]));
    });
}

/// Switches on the resume point. `targets` are for those numbered from `first` on.
fn go_to_place(b: &Builder, place: Variable, first: usize, targets: &[Block], otherwise: Block) {
    let index = (b.get(place) - first as u32).value;
    b.end(End::new(
        EndKind::Switch,
        &[index],
        &[targets, &[otherwise]].concat(),
    ));
}

/// Gives each loop around a stop a new header, which forwards resuming threads to their resume points. That
/// keeps loops reducible and their reconvergence unchanged. Returns the jump target for each resume point.
fn enter_through_headers(
    b: &Builder,
    loops: &Loops,
    places: &[(Block, Block)],
    place: Variable,
) -> Vec<Block> {
    let mut targets: Vec<Block> = places.iter().map(|&(_, target)| target).collect();
    for &header in loops
        .order()
        .iter()
        .rev()
        .filter(|&&block| loops.is_header(block))
    {
        // Resume points are in `Loops::order`, so those of one loop are contiguous.
        let first =
            places.partition_point(|&(stop, _)| loops.position(stop) < loops.position(header));
        let count = places[first..].partition_point(|&(stop, _)| loops.contains(header, stop));
        if count > 0 {
            let body = b.function_mut().split_block(header, 0);
            b.switch_to(header);
            go_to_place(b, place, first, &targets[first..first + count], body);
            targets[first..first + count].fill(header);
        }
    }
    targets
}
