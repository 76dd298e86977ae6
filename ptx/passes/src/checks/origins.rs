//! Pointer provenance: finds the pointer or the array that each address was derived from, so that an
//! access which lands in a neighbour is still out of bounds. See [`ptx_abi::checks::origin`].
//!
//! PTX has no pointer type. So every 64-bit value that may be a pointer counts as one, and where a sum has
//! two of them, the kernel decides as it runs.

use super::{append, edit_in_place};
use crate::dead_code::sources;
use ptx_abi::Hidden;
use ptx_abi::checks::origin::{ANY, LEAST_POINTER, LOCAL, NONE, SHARED};
use ptx_ir::{Block, Builder, Expr, Function, Layout, Op, SharedId, Sign, Table, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The two are followed apart, since only an array is sure to be what it seems.
#[derive(Clone, Copy, PartialEq)]
pub enum Roots {
    /// In shared or local memory.
    Arrays,
    Pointers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    None,
    Root(Value),
    /// It is computed beside the value.
    Varies,
}

/// How a value's origin follows from those of its operands.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    None,
    Root,
    First,
    Sum,
    Difference,
    Toggle,
    Select,
    Parameter,
    /// An operand that has an origin gives an address that may point anywhere.
    Scramble,
}

pub struct Origins<'a> {
    roots: Roots,
    shared: &'a Table<SharedId, Layout>,
    found: FxHashMap<Value, Origin>,
    /// The values whose origins lead to each value's.
    inputs: FxHashMap<Value, Vec<Value>>,
    computed: FxHashMap<Value, Value>,
}

fn rule(function: &Function, value: Value, roots: Roots) -> Rule {
    let (inst, arrays) = (&function[value], roots == Roots::Arrays);
    let constant = (inst.args.get(1)).and_then(|&arg| function.as_constant(arg));
    let is_negation = constant == Some(inst.ty.mask());
    if inst.ty != Type::I64 && !(arrays && inst.ty == Type::I32) {
        return Rule::None;
    }
    match inst.op {
        Op::SharedAddress(_) | Op::SlotAddress(_) => Rule::Root,
        Op::Parameter if !function[Function::ENTRY].params.contains(&value) => Rule::Parameter,
        Op::Xor | Op::Mul if is_negation => Rule::Scramble,
        Op::Add | Op::Or => Rule::Sum,
        Op::Sub => Rule::Difference,
        Op::Xor | Op::Min(_) | Op::Max(_) => Rule::Toggle,
        Op::Select => Rule::Select,
        // A mask either aligns an address, or takes its misalignment.
        Op::And if let Some(mask) = constant => match mask >> if arrays { 20 } else { 46 } {
            0 => Rule::None,
            _ => Rule::First,
        },
        Op::Extend(_) | Op::Truncate if arrays => Rule::First,
        op if arrays && op.is_pure() && op.access().is_none() => Rule::Scramble,
        _ if arrays => Rule::None,
        Op::Load(_) | Op::Atomic(..) | Op::CompareSwap(_) | Op::Parameter | Op::Result(_) => {
            Rule::Root
        }
        Op::Hidden(Hidden::Variable(_)) | Op::Arguments | Op::Concat | Op::Check(_) => Rule::Root,
        _ => Rule::None,
    }
}

impl<'a> Origins<'a> {
    /// Adds the code for those origins of `addresses` that vary. `order` has each block after its dominators.
    pub fn trace(
        function: &mut Function,
        order: &[Block],
        addresses: &[Value],
        roots: Roots,
        shared: &'a Table<SharedId, Layout>,
    ) -> Self {
        let mut origins = Self {
            roots,
            shared,
            found: FxHashMap::default(),
            inputs: FxHashMap::default(),
            computed: FxHashMap::default(),
        };
        origins.find_inputs(function, addresses);
        origins.settle(function, order);
        origins.compute(function, order);
        origins
    }

    fn find_inputs(&mut self, function: &Function, addresses: &[Value]) {
        let (sources, mut work) = (sources(function), addresses.to_vec());
        while let Some(value) = work.pop() {
            if self.inputs.contains_key(&value) {
                continue;
            }
            let args = &function[value].args;
            let inputs = match rule(function, value, self.roots) {
                _ if function[value].op.is_constant() => {
                    self.found.insert(value, Origin::None);
                    &[]
                }
                Rule::None | Rule::Root => &[][..],
                Rule::First => &args[..1],
                Rule::Select => &args[1..],
                Rule::Parameter => &sources[value],
                _ => args,
            };
            work.extend(inputs);
            self.inputs.insert(value, inputs.to_vec());
        }
    }

    /// Starts from the hope that a loop keeps each origin.
    fn settle(&mut self, function: &Function, order: &[Block]) {
        let blocks = order.iter().map(|&block| &function[block]);
        let values = blocks.flat_map(|data| data.params.iter().chain(&data.insts));
        let values = Vec::from_iter(values.copied().filter(|it| self.inputs.contains_key(it)));
        // A value that has gained an origin may have made another vary that would now have one root.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in &values {
                let Some(new) = self.derive(function, value) else {
                    continue;
                };
                let old = self.found.get(&value).copied();
                let new = match old {
                    Some(old) if old != new && old != Origin::None => Origin::Varies,
                    _ => new,
                };
                changed |= old != Some(new);
                self.found.insert(value, new);
            }
        }
    }

    fn derive(&self, function: &Function, value: Value) -> Option<Origin> {
        let mut known = (self.inputs[&value].iter()).filter_map(|it| self.found.get(it).copied());
        Some(match rule(function, value, self.roots) {
            Rule::None => Origin::None,
            Rule::Root => Origin::Root(value),
            Rule::Scramble if known.all(|it| it == Origin::None) => Origin::None,
            Rule::Scramble => Origin::Varies,
            Rule::First | Rule::Select | Rule::Parameter => {
                known.reduce(|a, b| if a == b { a } else { Origin::Varies })?
            }
            rule => match (known.next()?, known.next()?) {
                (only, Origin::None) => only,
                (Origin::None, only) if rule != Rule::Difference => only,
                _ => Origin::Varies,
            },
        })
    }

    fn compute(&mut self, function: &mut Function, order: &[Block]) {
        if !self.found.values().any(|&it| it == Origin::Varies) {
            return;
        }
        let mut twinned = Table::from(vec![Vec::new(); function.blocks.len()]);
        for &block in order {
            for (index, param) in function[block].params.clone().into_iter().enumerate() {
                if self.of(param) == Origin::Varies {
                    (self.computed).insert(param, function.add_parameter(block, Type::I64));
                    twinned[block].push(index);
                }
            }
        }
        edit_in_place(function, order, |b, value| {
            append(b, value);
            if self.of(value) == Origin::Varies {
                let origin = self.combine(b.expr(value));
                self.computed.insert(value, origin.value);
            }
        });
        Builder::edit(function, |b| {
            for &block in order {
                b.switch_to(block);
                let mut end = b.function()[block].end.clone();
                for edge in &mut end.edges {
                    for &index in &twinned[edge.target] {
                        edge.args.push(self.value(b.expr(edge.args[index])).value);
                    }
                }
                b.end(end);
            }
        });
    }

    fn combine<'b>(&self, value: Expr<'b>) -> Expr<'b> {
        let b = value.builder;
        let rule = rule(&b.function(), value.value, self.roots);
        let inputs = self.inputs[&value.value].iter();
        let of = Vec::from_iter(inputs.map(|&it| self.value(b.expr(it))));
        let is_real = |origin: Expr<'b>| !origin.less(LEAST_POINTER, Sign::Signed);
        let larger = |a: Expr<'b>, b: Expr<'b>| a.max(b, Sign::Signed);
        match rule {
            Rule::Sum => larger(of[0], of[1]),
            Rule::Difference => of[0].unless(is_real(of[1]), ANY),
            Rule::Toggle => larger(of[0], of[1]).unless(is_real(of[0]) & is_real(of[1]), ANY),
            Rule::Select => value.arg(0).select(of[0], of[1]),
            Rule::Scramble => {
                let most = of.into_iter().fold(b.i64(NONE), larger);
                is_real(most).select(b.i64(ANY), NONE)
            }
            _ => of[0],
        }
    }

    pub fn of(&self, value: Value) -> Origin {
        self.found.get(&value).copied().unwrap_or(Origin::None)
    }

    /// The origin, as the checker takes it.
    pub fn value<'b>(&self, address: Expr<'b>) -> Expr<'b> {
        let b = address.builder;
        match self.of(address.value) {
            Origin::None => b.i64(NONE),
            Origin::Varies => b.expr(self.computed[&address.value]),
            Origin::Root(root) if self.roots == Roots::Pointers => b.expr(root),
            Origin::Root(root) => {
                let root = b.expr(root);
                let is_shared = matches!(root.op(), Op::SharedAddress(_));
                root.concat(self.array_bytes(root)) | if is_shared { SHARED } else { LOCAL }
            }
        }
    }

    pub fn array_bytes<'b>(&self, root: Expr<'b>) -> Expr<'b> {
        let b = root.builder;
        let layout = match root.op() {
            Op::SharedAddress(array) if self.shared[array].size == 0 => {
                return b.hidden(Hidden::DynamicSharedBytes).low();
            }
            Op::SharedAddress(array) => self.shared[array],
            Op::SlotAddress(slot) => b.function().slots[slot],
            _ => Layout::default(),
        };
        b.i32(layout.size)
    }

    /// Every root that may be the origin of one of these addresses.
    pub fn roots_of(&self, addresses: &[Value]) -> Vec<Value> {
        let (mut work, mut seen, mut roots) =
            (addresses.to_vec(), FxHashSet::default(), Vec::new());
        while let Some(value) = work.pop() {
            match self.of(value) {
                Origin::Root(root) => roots.push(root),
                Origin::Varies if seen.insert(value) => work.extend(&self.inputs[&value]),
                _ => {}
            }
        }
        roots
    }
}
