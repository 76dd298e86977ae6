//! Picks the [`Order`] in which each product's operands load quickest.

use super::arrangement::{Arrangement, Order};
use super::pairs::Group;
use crate::dead_code::sources;
use ptx_abi::matrix::MatrixUnit;
use ptx_ir::{Element, Function, MatrixProduct, Op, Table, Type, Value};
use rustc_hash::FxHashSet;

/// How a register of a factor is loaded.
#[derive(PartialEq)]
enum Load {
    Word,
    /// From a matrix that is stored the other way round.
    Halves,
    Bytes,
}

fn load(function: &Function, sources: &Table<Value, Vec<Value>>, mut value: Value) -> Option<Load> {
    if function[value].op == Op::Parameter {
        let is_made = |it: &&Value| function[**it].op != Op::Parameter;
        value = *sources[value].iter().find(is_made)?;
    }
    while function[value].op == Op::Concat {
        value = function[value].args[0];
    }
    function[value]
        .op
        .access()?
        .is_matrix
        .then_some(match function[value].ty {
            Type::I32 => Load::Word,
            Type::I16 => Load::Halves,
            _ => Load::Bytes,
        })
}

fn has_ptx_layout(kind: MatrixProduct, units: &[MatrixUnit]) -> bool {
    let usual = Arrangement::best(kind, units, Order::Usual);
    usual.is_some_and(|it| {
        it.operands
            .iter()
            .all(|operand| operand.spread.is_identity())
    })
}

/// Whether the function is a plain product whose B comes in halves, on a unit that needs no other change of
/// layout. A lane that takes two neighbouring columns, one for each of two products, loads whole words.
pub fn gains_from_column_runs(function: &Function, units: &[MatrixUnit]) -> bool {
    let (sources, mut kinds) = (sources(function), FxHashSet::default());
    let gains = function.insts().all(|(_, inst)| {
        let Op::Matrix(kind) = inst.op else {
            return true;
        };
        kinds.insert(kind);
        let is_halves = |&it: &Value| load(function, &sources, it) == Some(Load::Halves);
        kind.c == Element::F32 && kind.operands(&inst.args)[1].iter().all(is_halves)
    });
    gains && kinds.into_iter().all(|kind| has_ptx_layout(kind, units))
}

/// Whether each product keeps its partner from one step to the next.
fn are_steady(function: &Function, sources: &Table<Value, Vec<Value>>, groups: &[Group]) -> bool {
    let results = |group: &Group| Vec::from_iter(group.products.iter().map(|it| it.1[0]));
    let pairs = FxHashSet::from_iter(groups.iter().map(results));
    let is_steady =
        |sums: Vec<Value>| pairs.contains(&sums) || !matches!(function[sums[0]].op, Op::Result(_));
    groups.iter().all(|group| {
        let start = |it: &(Value, _)| group.kind.operands(&function[it.0].args)[2][0];
        let [first, second] = Vec::from_iter(group.products.iter().map(start))[..] else {
            return false;
        };
        let passed = sources[first].iter().zip(&sources[second]);
        is_steady(vec![first, second]) && passed.map(|(&x, &y)| vec![x, y]).all(is_steady)
    })
}

/// One for each group.
pub fn choose(
    function: &Function,
    units: &[MatrixUnit],
    groups: &[Group],
    column_runs: bool,
) -> Vec<Order> {
    let sources = sources(function);
    if column_runs && are_steady(function, &sources, groups) {
        return vec![Order::ColumnsInRuns; groups.len()];
    }
    let kinds = FxHashSet::from_iter(groups.iter().map(|it| it.kind));
    let moving = Vec::from_iter(kinds.into_iter().filter(|&it| !has_ptx_layout(it, units)));
    let order = |group: &Group| {
        let [a, b, _] = group.kind.operands(&function[group.products[0].0].args);
        let loads: Option<Vec<_>> = a
            .iter()
            .chain(b)
            .map(|&it| load(function, &sources, it))
            .collect();
        match moving.contains(&group.kind) && loads.is_some_and(|it| it.contains(&Load::Word)) {
            true => Order::DepthInRuns,
            false => Order::Usual,
        }
    };
    groups.iter().map(order).collect()
}
