//! Finds the products that the target's units will run. Where an instruction has 16 columns and `mma` has 8,
//! it moves two products with the same A together.

use super::arrangement::{Arrangement, Order};
use super::presence::Presence;
use crate::rewrite::Replacements;
use ptx_abi::matrix::MatrixUnit;
use ptx_ir::{Collective, Function, MatrixProduct, Op, Space, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many instructions a product may move up. Its results take registers all that way.
const REACH: usize = 256;

/// One product, or two that are neighbours in their basic block.
pub struct Group {
    pub kind: MatrixProduct,
    /// Each with all its results, which follow the last product.
    pub products: Vec<(Value, Vec<Value>)>,
}

/// Whether a load may have another result if it moves past this.
pub fn may_change_memory(op: Op) -> bool {
    match op {
        Op::Collective(collective) => collective == Collective::Sync,
        _ => op.has_effect() && op != Op::HoldLoads,
    }
}

pub fn find(
    function: &mut Function,
    presence: &Presence,
    units: &[MatrixUnit],
    always_pair: bool,
) -> Vec<Group> {
    let mut known = FxHashMap::default();
    let mut takes_pairs = |kind| {
        let find =
            || Some(Arrangement::best(kind, units, Order::Usual)?.takes_pairs || always_pair);
        *known.entry(kind).or_insert_with(find)
    };
    let mut found: Vec<(MatrixProduct, Vec<Value>)> = Vec::new();
    for block in function.blocks.keys().filter(|&it| presence.is_full(it)) {
        let (mut insts, mut at) = (std::mem::take(&mut function[block].insts), 0);
        while let Some(&value) = insts.get(at) {
            if let Op::Matrix(kind) = function[value].op
                && let Some(takes_pairs) = takes_pairs(kind)
            {
                let end = insts.len().min(at + REACH);
                let moved = takes_pairs.then(|| bring_partner(function, kind, &mut insts[at..end]));
                match moved.flatten() {
                    // What the partner needed comes first now.
                    Some(needed) if needed > 0 => continue,
                    Some(_) => found.push((kind, insts[at..at + 2].to_vec())),
                    None => found.push((kind, vec![value])),
                }
                at += found[found.len() - 1].1.len() - 1;
            }
            at += 1;
        }
        function[block].insts = insts;
    }
    with_results(function, found)
}

/// Moves the first product's partner to just behind it, and what the partner needs to before both. Gives
/// how many instructions those are.
fn bring_partner(function: &Function, kind: MatrixProduct, insts: &mut [Value]) -> Option<usize> {
    let first = insts[0];
    let a = |value: Value| kind.operands(&function[value].args)[0];
    let is_alike =
        |&at: &usize| function[insts[at]].op == Op::Matrix(kind) && a(insts[at]) == a(first);
    let last_load = (insts.iter()).position(|&it| may_change_memory(function[it].op));
    let needs = |partner: usize| {
        let mut wanted = FxHashSet::from_iter(function[insts[partner]].args.iter().copied());
        let mut needed = Vec::new();
        for (at, &value) in insts[..partner].iter().enumerate().rev() {
            if wanted.contains(&value) {
                let can_move = match function[value].op {
                    Op::Load(access) if access.space != Space::Constant => {
                        !function[value].op.has_effect() && last_load.is_none_or(|end| at < end)
                    }
                    op => op.is_pure(),
                };
                can_move.then_some(())?;
                wanted.extend(&function[value].args);
                needed.push(value);
            }
        }
        needed.reverse();
        Some((insts[partner], needed))
    };
    let (partner, mut order) = (1..insts.len()).filter(is_alike).take(4).find_map(needs)?;
    let needed = order.len();
    order.extend([first, partner]);
    let moved = FxHashSet::from_iter(order.iter().copied());
    order.extend(insts.iter().filter(|it| !moved.contains(it)));
    insts.copy_from_slice(&order);
    Some(needed)
}

/// Gives each product one `Result` for each register, right behind its group.
fn with_results(function: &mut Function, found: Vec<(MatrixProduct, Vec<Value>)>) -> Vec<Group> {
    let mut results = FxHashMap::default();
    let mut behind: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut groups = Vec::new();
    for (kind, values) in found {
        let mut products = Vec::new();
        for &product in &values {
            let result = |index| function.add_value(Op::Result(index), Type::I32, &[product]);
            let own = Vec::from_iter((0..kind.registers()[3] as u16).map(result));
            let last = values[values.len() - 1];
            behind.entry(last).or_default().extend(&own);
            results.insert(product, own.clone());
            products.push((product, own));
        }
        groups.push(Group { kind, products });
    }
    let mut replacements = Replacements::new(function);
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].insts) {
            if let Op::Result(index) = function[value].op
                && let Some(own) = results.get(&function[value].args[0])
            {
                replacements.set(value, own[usize::from(index)]);
                continue;
            }
            function[block].insts.push(value);
            function[block]
                .insts
                .extend(behind.remove(&value).unwrap_or_default());
        }
    }
    replacements.apply(function);
    groups
}
