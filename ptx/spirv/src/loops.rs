//! Finds what decides how often a kernel's loops repeat. The back end can then tell whether a launch will be as quick
//! as an earlier one.

use crate::flow::{Construct, Structure};
use ptx_abi::vulkan::Loops;
use ptx_ir::{Block, EndKind, Function, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

pub fn find(function: &Function, structure: &Structure) -> Loops {
    let Some(mut deciding) = conditions(function, structure) else {
        return Loops::None;
    };
    let sources = sources(function, structure);
    let (mut seen, mut words) = (FxHashSet::default(), BTreeSet::new());
    while let Some(value) = deciding.pop() {
        let inst = &function[value];
        match inst.op {
            _ if !seen.insert(value) => {}
            Op::Parameter => deciding.extend(sources.get(&value).into_iter().flatten()),
            Op::Load(_) => {
                let (base, offset) = function.split_offset(inst.args[0]);
                let (Op::Arguments, Ok(offset)) = (function[base].op, u32::try_from(offset)) else {
                    return Loops::ByData;
                };
                words.extend((offset & !3..offset + inst.ty.bytes()).step_by(4));
            }
            op if op.is_pure() || op.is_convergent() || op == Op::Opaque => {
                deciding.extend(&inst.args)
            }
            _ => return Loops::ByData,
        }
    }
    Loops::ByArguments(words.into_iter().collect())
}

/// Those of the selections that hold a loop or a way out of one, or a return before one. `None` if there is no loop.
fn conditions(function: &Function, structure: &Structure) -> Option<Vec<Value>> {
    let places: FxHashMap<Block, usize> = structure.order.iter().copied().zip(0..).collect();
    let ends = structure.constructs.values().filter_map(|it| match *it {
        Construct::Loop { merge, latch } => Some([merge, latch]),
        Construct::Selection { .. } => None,
    });
    let ends = FxHashSet::from_iter(ends.flatten());
    let last = ends.iter().map(|block| places[block]).max()?;
    let matters = |block: &Block| {
        function.successors(*block).any(|it| ends.contains(&it))
            || matches!(
                structure.constructs.get(block),
                Some(Construct::Loop { .. })
            )
            || function[*block].end.kind == EndKind::Return
    };
    let mattering = Vec::from_iter((0..last).filter(|&at| matters(&structure.order[at])));
    let holds_one = |(header, merge): &(Block, Block)| {
        let first = mattering.partition_point(|&at| at < places[header]);
        mattering.get(first).is_some_and(|&at| at < places[merge])
    };
    let deciding = selections(structure).filter(holds_one);
    Some(Vec::from_iter(
        deciding.flat_map(|it| function[it.0].end.args.iter().copied()),
    ))
}

/// The header and the merge block of each.
fn selections(structure: &Structure) -> impl Iterator<Item = (Block, Block)> {
    (structure.constructs.iter()).filter_map(|(&header, construct)| match *construct {
        Construct::Selection { merge } => Some((header, merge)),
        Construct::Loop { .. } => None,
    })
}

/// What each parameter of a block may be, and the condition that picks among those.
fn sources(function: &Function, structure: &Structure) -> FxHashMap<Value, Vec<Value>> {
    let mut sources = FxHashMap::<_, Vec<_>>::default();
    for edge in structure
        .order
        .iter()
        .flat_map(|&it| &function[it].end.edges)
    {
        for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
            sources.entry(param).or_default().push(arg);
        }
    }
    for (header, merge) in selections(structure) {
        for &param in &function[merge].params {
            sources
                .entry(param)
                .or_default()
                .extend(&function[header].end.args);
        }
    }
    sources
}
