//! The sites of loads, stores and atomics.
//!
//! With `memcheck`, an access takes its address from the checker, which swaps a bad one for a harmless one.
//! Where an access has one known origin, the kernel tests the bounds itself, and calls only if that fails.

use super::origins::{Origin, Origins, Roots};
use super::proofs::Reach;
use super::{Call, Sites, append, edit_in_place};
use crate::rewrite::reachable;
use crate::simplify;
use ptx_abi::checks::{self, Action, Event, Strength, Tools, origin};
use ptx_abi::{Hidden, Pointer};
use ptx_ir::analysis::{Cfg, Dominators, Ranges};
use ptx_ir::{
    Access, Builder, Combine, Expr, Function, Kernel, Layout, Op, Order, Scope, SharedId, Sign,
    Space, Table, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The accesses that lowering made of one vector, which the checker sees as one.
struct Group {
    members: Vec<Value>,
    /// That of the first.
    access: Access,
    bytes: u32,
}

/// What holds for the whole kernel.
struct Facts<'a> {
    tools: Tools,
    shared: &'a Table<SharedId, Layout>,
    parameter_bytes: u32,
}

pub fn strength(order: Order, scope: Scope) -> Strength {
    match (order, scope) {
        (Order::Plain, _) => Strength::Plain,
        (_, Scope::Block) => Strength::Block,
        _ => Strength::Device,
    }
}

fn releases(order: Order) -> bool {
    matches!(
        order,
        Order::Release | Order::AcquireRelease | Order::Sequential
    )
}

pub fn run(kernel: &mut Kernel, sites: &mut Sites, tools: Tools) {
    let ranges_of = |function| Ranges::new(kernel, function, Cfg::new(function).order());
    let ranges = Vec::from_iter(kernel.functions.values().map(ranges_of));
    let facts = Facts {
        tools,
        shared: &kernel.shared,
        parameter_bytes: kernel.info.hidden_offset,
    };
    sites.plan.written = Some(Vec::new());
    for (function, ranges) in kernel.functions.values_mut().zip(&ranges) {
        instrument(function, ranges, &facts, sites);
        simplify(function);
    }
}

fn bytes_of(function: &Function, access: Value) -> u32 {
    let inst = &function[access];
    (inst.args.get(1))
        .map_or(inst.ty, |&it| function[it].ty)
        .bytes()
}

impl Facts<'_> {
    /// Whether the access is to something that the kernel is known to have, and no tool follows it.
    fn is_harmless(
        &self,
        function: &Function,
        ranges: &Ranges,
        value: Value,
        access: Access,
    ) -> bool {
        let reach = Reach::of(function, ranges, function[value].args[0]);
        let (size, align) = (bytes_of(function, value), access.align.into());
        let is_inside = |base| reach.fits(Layout { size, align }, base);
        let follows_shared = self.tools.racecheck || self.tools.initcheck;
        match (reach.base, access.space) {
            (Op::Arguments, Space::Constant) => is_inside(Layout {
                size: self.parameter_bytes,
                align: u32::MAX,
            }),
            (Op::Hidden(Hidden::Services), _) => true,
            (Op::SlotAddress(slot), Space::Local) if is_inside(function.slots[slot]) => true,
            (Op::SharedAddress(array), Space::Shared) if is_inside(self.shared[array]) => {
                !follows_shared
            }
            (_, Space::Local) => !self.tools.memcheck,
            _ => !self.tools.memcheck && !follows_shared,
        }
    }

    fn groups(&self, function: &Function, ranges: &Ranges, cfg: &Cfg) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        for &block in cfg.order() {
            let mut is_open = false;
            for &value in &function[block].insts {
                let op = function[value].op;
                let wanted = |&access: &Access| !self.is_harmless(function, ranges, value, access);
                let Some(access) = op.access().filter(wanted) else {
                    is_open &= op.is_pure();
                    continue;
                };
                let bytes = bytes_of(function, value);
                match groups.last_mut() {
                    Some(group) if is_open && group.goes_on_with(function, value) => {
                        group.members.push(value);
                        group.bytes += bytes;
                    }
                    _ => groups.push(Group {
                        members: vec![value],
                        access,
                        bytes,
                    }),
                }
                is_open = bytes >= 4 && matches!(op, Op::Load(_) | Op::Store(_));
            }
        }
        groups
    }
}

impl Group {
    fn goes_on_with(&self, function: &Function, next: Value) -> bool {
        let first = self.members[0];
        let unaligned = |value: Value| {
            let mut op = function[value].op;
            op.access_mut().into_iter().for_each(|it| it.align = 0);
            (op, function.positions[value], bytes_of(function, value))
        };
        let [(base, start), (same, offset)] =
            [first, next].map(|it| function.split_offset(function[it].args[0]));
        unaligned(first) == unaligned(next)
            && (same, offset) == (base, start.wrapping_add(self.bytes.into()))
            && self.bytes + bytes_of(function, next) <= self.access.align.into()
    }
}

/// The plain loads that only guess what an atomic on the same address will find, as before a loop of
/// compare-and-swap. Other threads' atomics do no harm to those.
fn guesses(function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let (homes, dominators) = (function.homes(), Dominators::new(cfg));
    let (mut atomics, mut found) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
    for &block in cfg.order().iter().rev() {
        for &value in function[block].insts.iter().rev() {
            let inst = &function[value];
            let follows =
                |atomic: &Value| homes[*atomic].is_some_and(|it| dominators.dominates(block, it));
            match inst.op {
                Op::Atomic(..) | Op::CompareSwap(_) => {
                    atomics.entry(inst.args[0]).or_default().push(value)
                }
                Op::Load(_)
                    if atomics
                        .get(&inst.args[0])
                        .is_some_and(|it| it.iter().any(follows)) =>
                {
                    found.insert(value);
                }
                _ => {}
            }
        }
    }
    found
}

/// The pointer whose allocation the checker can look up when the launch starts.
fn launch_pointer(function: &Function, root: Value) -> Option<Pointer> {
    match function[root].op {
        Op::Hidden(Hidden::Variable(id)) => Some(Pointer::Variable(id)),
        Op::Load(access) if access.space == Space::Constant => {
            let (base, offset) = function.split_offset(function[root].args[0]);
            let offset = u32::try_from(offset).ok()?;
            (function[base].op == Op::Arguments).then_some(Pointer::Parameter(offset))
        }
        _ => None,
    }
}

struct Instrumenter<'a> {
    facts: &'a Facts<'a>,
    arrays: Origins<'a>,
    pointers: Origins<'a>,
    guesses: FxHashSet<Value>,
    uses: Table<Value, u32>,
}

fn instrument(function: &mut Function, ranges: &Ranges, facts: &Facts<'_>, sites: &mut Sites) {
    let cfg = reachable(function);
    let groups = facts.groups(function, ranges, &cfg);
    let addresses = |wanted: &dyn Fn(&Group) -> bool| {
        let chosen = groups.iter().filter(|&it| wanted(it));
        Vec::from_iter(chosen.map(|it| function[it.members[0]].args[0]))
    };
    let is_wide = |group: &Group| group.access.space.address_type() == Type::I64;
    let near = addresses(&|it| !matches!(it.access.space, Space::Global | Space::Constant));
    let far = addresses(&is_wide);
    let written =
        addresses(&|it| is_wide(it) && !matches!(function[it.members[0]].op, Op::Load(_)));
    let instrumenter = Instrumenter {
        facts,
        guesses: guesses(function, &cfg),
        uses: function.use_counts(),
        arrays: Origins::trace(function, cfg.order(), &near, Roots::Arrays, facts.shared),
        pointers: Origins::trace(function, cfg.order(), &far, Roots::Pointers, facts.shared),
    };
    let all_have_origins = (written.iter()).all(|&it| instrumenter.pointers.of(it) != Origin::None);
    let roots = instrumenter.pointers.roots_of(&written).into_iter();
    let pointers: Option<FxHashSet<_>> = roots.map(|it| launch_pointer(function, it)).collect();
    match (&mut sites.plan.written, pointers) {
        (Some(known), Some(more)) if all_have_origins => known.extend(more),
        (known, _) => *known = None,
    }

    let members = groups
        .iter()
        .flat_map(|it| it.members.iter().map(move |&member| (member, it)));
    let groups = FxHashMap::from_iter(members);
    edit_in_place(function, cfg.order(), |b, value| {
        let Some(group) = groups.get(&value) else {
            return append(b, value);
        };
        // Stores wait for all of their values, and loads come before any use of theirs.
        let leader = match b.expr(value).op() {
            Op::Store(_) => group.members.last(),
            _ => group.members.first(),
        };
        if leader == Some(&value) {
            instrumenter.check(b, group, sites);
        }
    });
}

impl Instrumenter<'_> {
    fn describe(&self, first: Expr<'_>, group: &Group, sites: &Sites) -> checks::Access {
        let Access { order, scope, .. } = group.access;
        let action = match first.op() {
            Op::Load(_) => Action::Read,
            Op::Store(_) => Action::Write,
            Op::Atomic(Combine::Exchange, _) => Action::Exchange,
            _ => Action::Update,
        };
        let is_used = group.members.iter().any(|&it| self.uses[it] > 0);
        let ptx_line = first.builder.function().current_position.ptx_line;
        checks::Access {
            space: match group.access.space {
                Space::Global | Space::Constant => checks::Space::Global,
                Space::Shared => checks::Space::Shared,
                Space::Local => checks::Space::Local,
                Space::Generic => checks::Space::Generic,
            },
            action,
            bytes: group.bytes as u8,
            align: (group.access.align).clamp(group.bytes.next_power_of_two() as u8, 32),
            strength: match self.guesses.contains(&first.value) {
                true => Strength::Device,
                false => strength(order, scope),
            },
            releases: action != Action::Read && releases(order),
            observes: order != Order::Plain && is_used,
            is_async: action == Action::Write && group.access.is_async,
            is_widened: sites.notes.half_atomics.contains(&ptx_line),
        }
    }

    /// Appends the site and the group's accesses.
    fn check(&self, b: &Builder, group: &Group, sites: &mut Sites) {
        let (first, tools) = (b.expr(group.members[0]), self.facts.tools);
        let (address, access) = (first.arg(0), self.describe(first, group, sites));
        let mut words = Vec::new();
        if tools.racecheck && access.action == Action::Write && access.space != checks::Space::Local
        {
            let values = group.members.iter().map(|&it| b.expr(it).arg(1).bits());
            values.for_each(|value| push_words(value, &mut words));
        }
        let call = Call {
            first: address,
            second: self.origin(address, access),
            is_fine: (self.is_fine(address, access)).unwrap_or_else(|| b.bool(false)),
            words,
        };
        let ty = if tools.memcheck {
            address.ty()
        } else {
            Type::Void
        };
        let checked = sites.call(Event::Access(access), ty, call);
        let piece = group.bytes / group.members.len() as u32;
        for (&member, index) in group.members.iter().zip(0..) {
            let place = if tools.memcheck { checked } else { address } + index * piece;
            b.function_mut()[member].args[0] = place.value;
            append(b, member);
        }
        if tools.racecheck && access.observes {
            sites.tell(b, Event::Acquire(access.space), &[address]);
        }
    }

    fn origin<'b>(&self, address: Expr<'b>, access: checks::Access) -> Expr<'b> {
        match access.space {
            _ if !self.facts.tools.memcheck => address.builder.undefined(Type::I64),
            checks::Space::Global => self.pointers.value(address),
            checks::Space::Generic => {
                let array = self.arrays.value(address);
                array.unless(array.equals(origin::NONE), self.pointers.value(address))
            }
            _ => self.arrays.value(address),
        }
    }

    /// A test that makes the call needless. The checker gives empty bounds for memory whose reads it follows.
    fn is_fine<'b>(&self, address: Expr<'b>, access: checks::Access) -> Option<Expr<'b>> {
        let (b, tools) = (address.builder, self.facts.tools);
        let only_bounds = !tools.racecheck && !tools.initcheck;
        let is_plain_read = access.action == Action::Read && access.strength == Strength::Plain;
        let origins = (
            self.arrays.of(address.value),
            self.pointers.of(address.value),
        );
        let (start, bytes) = match (access.space, origins) {
            (
                checks::Space::Global | checks::Space::Generic,
                (Origin::None, Origin::Root(root)),
            ) if only_bounds || is_plain_read => {
                let pointer = launch_pointer(&b.function(), root)?;
                let start = b.hidden(Hidden::OwnStart(pointer));
                (start, b.hidden(Hidden::OwnEnd(pointer)) - start)
            }
            (space, (Origin::Root(root), _)) => {
                let root = b.expr(root);
                match (space, root.op()) {
                    (checks::Space::Shared, Op::SharedAddress(_)) if only_bounds => {}
                    (checks::Space::Local, Op::SlotAddress(_)) => {}
                    _ => return None,
                }
                (root, self.arrays.array_bytes(root))
            }
            _ => return None,
        };
        let last = u32::from(access.bytes) - 1;
        let room = bytes.max(last, Sign::Unsigned) - last;
        let is_aligned = !address.to(Type::I32).has_bits(u32::from(access.align) - 1);
        Some((address - start).below(room) & is_aligned)
    }
}

fn push_words<'b>(value: Expr<'b>, words: &mut Vec<Expr<'b>>) {
    if value.ty().bits() <= 32 {
        return words.push(value.to(Type::I32));
    }
    push_words(value.low(), words);
    push_words(value.high(), words);
}
