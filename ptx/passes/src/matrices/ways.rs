//! Decides how each bundle gets into the target's layout.
//!
//! It starts from the products' operands and follows them backwards, for as long as all members of a bundle
//! are computed alike. A bundle that this way leads back to a product's results is *resident*: its members
//! exist in PTX's layout only where something else reads them. Then it follows residents forwards.

mod forward;

use super::arrangement::{Arrangement, Operand, Order, Register};
use super::linear::{Formula, Sums, shuffle_operands};
use super::pairs::{Group, may_change_memory};
use super::pattern::Pattern;
use super::presence::{Alike, Presence};
use super::spread::Spread;
use crate::dead_code::sources;
use ptx_abi::matrix::MatrixUnit;
use ptx_ir::{Arithmetic, Function, MatrixProduct, Op, Space, Table, TileProduct, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::rc::Rc;

/// Bounds the effort on code whose registers can be paired in very many ways.
const BUNDLES_PER_VALUE: usize = 4;

pub type Members = SmallVec<[Value; 2]>;
/// An index into [`Plan::bundles`].
pub type Id = usize;
/// A bundle, and one of its registers.
pub type Part = (Id, usize);

pub enum Way {
    /// The only member is already what every register holds.
    Same,
    /// From the members, by shuffles.
    Shuffled,
    Formulas(Vec<Formula>),
    /// By shuffles, from the same members in the layout of sums.
    Moved(Id),
    /// The rest take the place of their members' instructions.
    Product,
    /// With a bundle for each operand.
    Elementwise(Vec<Id>),
    /// With the addresses.
    Loaded(Id),
    /// The members are shuffles of this bundle's, from these lanes.
    Exchanged(Id, Pattern),
    /// The members are parameters. It has a bundle for each edge, in the order of [`sources`].
    Merged(Vec<Id>),
}

impl Way {
    pub fn inputs(&self) -> &[Id] {
        match self {
            Self::Elementwise(inputs) | Self::Merged(inputs) => inputs,
            Self::Moved(input) | Self::Loaded(input) | Self::Exchanged(input, _) => {
                std::slice::from_ref(input)
            }
            _ => &[],
        }
    }
}

pub struct Bundle {
    pub members: Members,
    pub spread: Rc<Spread>,
    pub way: Way,
    is_resident: bool,
    users: Vec<Id>,
}

/// Instructions that add to the same sums, one after another.
pub struct Chain {
    pub tile: TileProduct,
    /// The instruction's own A and B.
    pub factors: Vec<[Vec<Part>; 2]>,
    pub start: Vec<Part>,
    /// `None` for columns that no product has asked for.
    pub results: Vec<Option<Part>>,
}

#[derive(Default)]
pub struct Plan {
    pub bundles: Vec<Bundle>,
    /// For the last product of each group.
    pub chains: FxHashMap<Value, Vec<Chain>>,
    /// The resident bundle that holds a value, and which member it is.
    pub residents: FxHashMap<Value, (Id, usize)>,
    /// For a matrix access that stays in PTX's layout, its address without shuffles.
    pub addresses: FxHashMap<Value, Formula>,
}

struct Planner<'a> {
    function: &'a Function,
    presence: &'a Presence,
    sums: Sums<'a>,
    sources: Table<Value, Vec<Value>>,
    /// The instructions that read each value, and the parameters that it is passed to.
    users: Table<Value, Vec<Value>>,
    follows_product: FxHashSet<Value>,
    /// How many instructions of its basic block may change memory before each.
    epochs: Table<Value, u32>,
    /// The layouts of sums.
    homes: Vec<Rc<Spread>>,
    ids: FxHashMap<(Members, Rc<Spread>), Id>,
    unexplored: Vec<Id>,
    new_residents: std::collections::VecDeque<Id>,
    plan: Plan,
}

pub fn plan(
    function: &mut Function,
    presence: &Presence,
    units: &[MatrixUnit],
    groups: &[Group],
    orders: &[Order],
) -> Plan {
    let zero = function.constant(Type::I32, 0);
    let mut planner = Planner::new(function, presence, groups);
    let mut arrangements = FxHashMap::default();
    for (group, &order) in groups.iter().zip(orders) {
        let find = |order| Arrangement::best(group.kind, units, order);
        let arrange = || {
            find(order)
                .or_else(|| find(Order::Usual))
                .expect("a group has a unit")
        };
        let arrangement = arrangements
            .entry((group.kind, order))
            .or_insert_with(arrange);
        match arrangement.takes_pairs {
            true => planner.add_group(group.kind, &group.products, arrangement, zero),
            false => (group.products.chunks(1))
                .for_each(|it| planner.add_group(group.kind, it, arrangement, zero)),
        }
    }
    planner.explore_all();
    planner.follow_residents();
    planner.shuffle_once();
    planner.simplify_addresses();
    planner.plan
}

impl<'a> Planner<'a> {
    fn new(function: &'a Function, presence: &'a Presence, groups: &[Group]) -> Self {
        let sources = sources(function);
        let mut users = Table::from(vec![Vec::new(); function.values.len()]);
        let mut epochs = Table::from(vec![0; function.values.len()]);
        for data in presence.flow.cfg.order().iter().map(|&it| &function[it]) {
            let mut epoch = 0;
            for &value in data.params.iter().chain(&data.insts) {
                epoch += u32::from(may_change_memory(function[value].op));
                epochs[value] = epoch;
                let inputs = function[value].args.iter().chain(&sources[value]);
                inputs.for_each(|&input| users[input].push(value));
            }
        }
        let products = groups.iter().flat_map(|group| &group.products);
        let mut work = Vec::from_iter(products.map(|it| it.0));
        let mut follows_product = FxHashSet::default();
        while let Some(value) = work.pop() {
            if follows_product.insert(value) {
                work.extend(&users[value]);
            }
        }
        Self {
            function,
            presence,
            sums: Sums::new(function, presence),
            sources,
            users,
            follows_product,
            epochs,
            homes: Vec::new(),
            ids: FxHashMap::default(),
            unexplored: Vec::new(),
            new_residents: Default::default(),
            plan: Plan::default(),
        }
    }

    fn add_group(
        &mut self,
        kind: MatrixProduct,
        products: &[(Value, Vec<Value>)],
        arrangement: &Arrangement,
        zero: Value,
    ) {
        let (function, last) = (self.function, &products[products.len() - 1]);
        let spreads = (arrangement.operands.each_ref()).map(|it| Rc::new(it.spread.clone()));
        if !self.homes.contains(&spreads[2]) {
            self.homes.push(spreads[2].clone());
        }
        // A product without a partner is computed twice.
        let member = |side: usize, (is_second, number): Register| {
            let product = if is_second { last.0 } else { products[0].0 };
            let fragment = kind.operands(&function[product].args)[side];
            fragment.get(number).copied().unwrap_or(zero)
        };
        let result =
            |(is_second, number): Register| Some(products.get(usize::from(is_second))?.1[number]);
        let operand = |side: usize| -> &Operand { &arrangement.operands[side] };
        let mut chains = Vec::new();
        for starts in arrangement.instructions() {
            let mut parts = |side: usize, start| {
                let part = |(registers, index): (Vec<Register>, usize)| {
                    let members = registers.into_iter().map(|it| member(side, it)).collect();
                    (self.demand(members, &spreads[side]), index)
                };
                Vec::from_iter(operand(side).sources(start).map(part))
            };
            let sides = if arrangement.is_transposed {
                [1, 0]
            } else {
                [0, 1]
            };
            let factors =
                Vec::from_iter(starts.iter().map(|&it| sides.map(|side| parts(side, it))));
            let start = parts(2, starts[0]);
            let results = operand(2).sources(starts[0]).map(|(registers, index)| {
                // Where a bundle spans both products, the results of a missing one are dropped.
                let first = result(registers[0])?;
                let members = registers.into_iter().map(|it| result(it).unwrap_or(first));
                let id = self.demand(members.collect(), &spreads[2]);
                self.plan.bundles[id].way = Way::Product;
                self.make_resident(id);
                Some((id, index))
            });
            chains.push(Chain {
                tile: arrangement.tile,
                factors,
                start,
                results: results.collect(),
            });
        }
        self.plan.chains.insert(last.0, chains);
    }

    fn demand(&mut self, members: Members, spread: &Rc<Spread>) -> Id {
        let bundles = &mut self.plan.bundles;
        let entry = self.ids.entry((members, spread.clone()));
        *entry.or_insert_with_key(|(members, spread)| {
            self.unexplored.push(bundles.len());
            bundles.push(Bundle {
                members: members.clone(),
                spread: spread.clone(),
                way: Way::Shuffled,
                is_resident: false,
                users: Vec::new(),
            });
            bundles.len() - 1
        })
    }

    fn make_resident(&mut self, id: Id) {
        let mut work = vec![id];
        while let Some(id) = work.pop() {
            let bundle = &mut self.plan.bundles[id];
            if std::mem::replace(&mut bundle.is_resident, true)
                || !self.homes.contains(&bundle.spread)
            {
                continue;
            }
            work.extend(&bundle.users);
            for (index, &member) in bundle.members.iter().enumerate() {
                self.plan.residents.entry(member).or_insert((id, index));
            }
            self.new_residents.push_back(id);
        }
    }

    fn explore_all(&mut self) {
        while let Some(id) = self.unexplored.pop() {
            let Bundle {
                members,
                spread,
                way,
                ..
            } = &self.plan.bundles[id];
            if !matches!(way, Way::Shuffled) {
                continue;
            }
            let way = self.explore(members.clone(), &spread.clone());
            let mut is_resident = false;
            for &input in way.inputs() {
                self.plan.bundles[input].users.push(id);
                is_resident |= self.plan.bundles[input].is_resident;
            }
            self.plan.bundles[id].way = way;
            if is_resident {
                self.make_resident(id);
            }
        }
    }

    fn are_alike(&self, x: Value, y: Value) -> bool {
        let facts = |value: Value| {
            let inst = &self.function[value];
            let mut op = inst.op;
            op.access_mut().into_iter().for_each(|it| it.align = 0);
            (
                op,
                inst.ty,
                self.presence.homes.get(value).copied().flatten(),
            )
        };
        facts(x) == facts(y)
    }

    fn explore(&mut self, members: Members, spread: &Rc<Spread>) -> Way {
        let (first, function) = (members[0], self.function);
        let is_one = members.iter().all(|&it| it == first);
        if spread.is_identity() || is_one && self.presence.alike(first) == Alike::Wave {
            return Way::Same;
        }
        if !members.iter().any(|it| self.follows_product.contains(it)) {
            let formulas = self.sums.formulas(&members, spread);
            if let Some(formulas) = formulas.filter(|all| !all.iter().any(Formula::needs_shuffles))
            {
                return Way::Formulas(formulas);
            }
        } else if !self.homes.contains(spread) {
            let home = self
                .homes
                .iter()
                .find(|it| it.member_count() == members.len());
            return (home.cloned())
                .map_or(Way::Shuffled, |it| Way::Moved(self.demand(members, &it)));
        }
        let is_open = self.plan.bundles.len() < BUNDLES_PER_VALUE * function.values.len()
            && members.iter().all(|&it| self.are_alike(first, it));
        let home = self.presence.homes.get(first).copied().flatten();
        let Some(block) = home.filter(|&it| is_open && self.presence.is_full(it)) else {
            return Way::Shuffled;
        };
        let each =
            |of: &dyn Fn(Value) -> Value| members.iter().copied().map(of).collect::<Members>();
        let found = match function[first].op {
            Op::Parameter => self.presence.enter_together(block).then(|| {
                let edges = 0..self.sources[first].len();
                let passed = Vec::from_iter(edges.map(|edge| each(&|it| self.sources[it][edge])));
                Way::Merged(
                    passed
                        .into_iter()
                        .map(|it| self.demand(it, spread))
                        .collect(),
                )
            }),
            Op::Load(access) => {
                let is_common = !matches!(access.space, Space::Local | Space::Generic);
                let at_once = members
                    .iter()
                    .all(|&it| self.epochs[it] == self.epochs[first]);
                (is_common && at_once && access.order == ptx_ir::Order::Plain).then(|| {
                    let addresses = each(&|it| function[it].args[0]);
                    let formulas = access
                        .is_matrix
                        .then(|| self.sums.formulas(&addresses, spread));
                    let id = self.demand(addresses, spread);
                    let bundle = &mut self.plan.bundles[id];
                    if let (Some(formulas), Way::Shuffled) = (formulas.flatten(), &bundle.way) {
                        bundle.way = Way::Formulas(formulas);
                    }
                    Way::Loaded(id)
                })
            }
            _ if let Some([_, lane]) = shuffle_operands(&function[first]) => {
                let operand = |index: usize| {
                    each(&|it| shuffle_operands(&function[it]).map_or(it, |all| all[index]))
                };
                let (values, lanes) = (operand(0), operand(1));
                let pattern = self.sums.pattern(lane).filter(|it| it.period() <= 32);
                let is_shared = lanes.iter().all(|&it| self.sums.pattern(it) == pattern);
                let pattern = pattern.filter(|_| is_shared && self.homes.contains(spread));
                pattern.map(|it| Way::Exchanged(self.demand(values, spread), it))
            }
            Op::Result(_) => None,
            op => (op.is_pure() && !function[first].args.is_empty()).then(|| {
                let operands = self.operands(&members).into_iter();
                Way::Elementwise(operands.map(|it| self.demand(it, spread)).collect())
            }),
        };
        found.unwrap_or(Way::Shuffled)
    }

    /// How well two values would do as members of one bundle.
    fn likeness(&self, x: Value, y: Value) -> i32 {
        match [x, y].map(|it| self.plan.residents.get(&it)) {
            [Some(x), Some(y)] if x.0 == y.0 => 4,
            _ if x == y => 3,
            [None, None] => i32::from(self.are_alike(x, y)),
            _ => -8,
        }
    }

    /// The operands of `other` in the order in which they best match those of `lead`, and how well.
    fn matched(&self, lead: Value, other: Value) -> (SmallVec<[Value; 4]>, i32) {
        let (lead, inst) = (&self.function[lead], &self.function[other]);
        let rate = |args: SmallVec<[Value; 4]>| {
            let score = lead
                .args
                .iter()
                .zip(&args)
                .map(|(&x, &y)| self.likeness(x, y))
                .sum();
            (args, score)
        };
        let commutes = inst.op.is_commutative()
            || matches!(
                inst.op,
                Op::Float(Arithmetic::Add | Arithmetic::Mul | Arithmetic::Fma, _)
                    | Op::FloatMin
                    | Op::FloatMax
            );
        let straight = rate(inst.args.clone());
        let swapped = commutes.then(|| {
            let mut args = inst.args.clone();
            args.swap(0, 1);
            rate(args)
        });
        swapped.filter(|it| it.1 > straight.1).unwrap_or(straight)
    }

    fn operands(&self, members: &[Value]) -> Vec<Members> {
        let all = Vec::from_iter(members.iter().map(|&it| self.matched(members[0], it).0));
        let operand = |index| all.iter().map(|args: &SmallVec<_>| args[index]).collect();
        (0..all[0].len()).map(operand).collect()
    }

    /// A bundle that is not resident has its members anyway. If any of its inputs would need shuffles, it is
    /// cheaper to shuffle those members.
    fn shuffle_once(&mut self) {
        let bundles = &mut self.plan.bundles;
        for id in 0..bundles.len() {
            if matches!(bundles[id].way, Way::Moved(home) if !bundles[home].is_resident) {
                bundles[id].way = Way::Shuffled;
            }
        }
        let is_shuffled = |&id: &Id| matches!(bundles[id].way, Way::Shuffled);
        let mut work = Vec::from_iter((0..bundles.len()).filter(is_shuffled));
        while let Some(id) = work.pop() {
            for user in std::mem::take(&mut bundles[id].users) {
                let bundle = &mut bundles[user];
                if !bundle.is_resident && !matches!(bundle.way, Way::Merged(_) | Way::Shuffled) {
                    bundle.way = Way::Shuffled;
                    work.push(user);
                }
            }
        }
    }

    fn simplify_addresses(&mut self) {
        let identity = Spread::identity(self.presence.wave.lanes);
        let is_replaced = |bundle: &&Bundle| matches!(bundle.way, Way::Loaded(_));
        let replaced = self.plan.bundles.iter().filter(is_replaced);
        let replaced = FxHashSet::from_iter(replaced.flat_map(|it| it.members.iter().copied()));
        for (value, inst) in self.function.insts() {
            let is_matrix = inst
                .op
                .access()
                .is_some_and(|it| it.is_matrix && it.space == Space::Shared);
            if is_matrix && !replaced.contains(&value) {
                let formulas = self.sums.formulas(&inst.args[..1], &identity);
                let own = formulas.into_iter().flatten();
                self.plan.addresses.extend(own.map(|it| (value, it)));
            }
        }
    }
}
