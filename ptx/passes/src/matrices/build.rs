//! Writes the code that [`super::ways`] has planned. The old instructions stay, for whatever still reads
//! them.

use super::linear::{Formula, Reading};
use super::pattern::{Pattern, Recipe, Varying};
use super::presence::Presence;
use super::spread::{MEMBER_SHIFT, Slot, Spread, deposit, member_and_lane};
use super::ways::{Chain, Id, Part, Plan, Way};
use ptx_ir::{Block, Builder, Collective, Expr, Function, Op, Position, Space, Table, Type, Value};
use rustc_hash::FxHashMap;

/// Code that is built where it is needed, or better outside the loops around that.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Movable {
    Bundle(Id),
    Member(Value),
    Reading(Value, Reading),
    Pattern(Varying, Type),
}

struct Writer<'a> {
    b: &'a Builder,
    presence: &'a Presence,
    plan: &'a Plan,
    /// Those of the bundles that take the place of instructions, once they are built.
    registers: Vec<Vec<Expr<'a>>>,
    moved: FxHashMap<Movable, Vec<(Block, Vec<Expr<'a>>)>>,
}

fn live_bundles(plan: &Plan) -> Vec<Id> {
    let chains = plan.chains.values().flatten();
    let parts = chains.flat_map(|it| it.factors.iter().flatten().flatten().chain(&it.start));
    let mut work = Vec::from_iter(parts.chain(plan.residents.values()).map(|it| it.0));
    let mut is_live = vec![false; plan.bundles.len()];
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut is_live[id], true) {
            work.extend(plan.bundles[id].way.inputs());
        }
    }
    (0..is_live.len()).filter(|&id| is_live[id]).collect()
}

pub fn run(function: &mut Function, presence: &Presence, plan: &Plan) {
    let mut places = Table::from(vec![0; function.values.len()]);
    (function.insts().zip(0_u32..)).for_each(|((value, _), place)| places[value] = place);
    let mut behind: FxHashMap<Value, Vec<Id>> = FxHashMap::default();
    let mut merged = Table::from(vec![Vec::new(); function.blocks.len()]);
    for id in live_bundles(plan) {
        let members = &plan.bundles[id].members;
        match (&plan.bundles[id].way, presence.homes.get(members[0])) {
            (Way::Elementwise(_) | Way::Loaded(_) | Way::Exchanged(..), _) => {
                let last = members.iter().max_by_key(|&&it| places[it]);
                behind
                    .entry(*last.unwrap_or(&members[0]))
                    .or_default()
                    .push(id);
            }
            (Way::Merged(_), Some(&Some(block))) => merged[block].push(id),
            _ => {}
        }
    }
    Builder::edit(function, |b| {
        let mut writer = Writer {
            b,
            presence,
            plan,
            registers: vec![Vec::new(); plan.bundles.len()],
            moved: FxHashMap::default(),
        };
        for &block in presence.flow.dominators.order() {
            b.switch_to(block);
            merged[block]
                .iter()
                .for_each(|&id| writer.add_parameters(id));
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            for value in insts {
                writer.instruction(value);
                let replacing = behind.get(&value).into_iter().flatten();
                replacing.for_each(|&id| writer.registers[id] = writer.replacement(id));
            }
        }
        b.function_mut().current_position = Position::default();
        let mut edges_so_far = Table::from(vec![0; merged.len()]);
        for block in merged.keys().filter(|&it| presence.flow.cfg.reaches(it)) {
            b.switch_to(block);
            let mut end = b.function()[block].end.clone();
            end.uses_mut().for_each(|arg| *arg = writer.old(*arg).value);
            for edge in &mut end.edges {
                for &id in &merged[edge.target] {
                    let input = plan.bundles[id].way.inputs()[edges_so_far[edge.target]];
                    edge.args
                        .extend(writer.bundle(input).iter().map(|it| it.value));
                }
                edges_so_far[edge.target] += 1;
            }
            b.end(end);
        }
    });
}

/// Applies an operation on 32-bit words to a value of any type.
fn by_words<'a>(value: Expr<'a>, apply: &impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    let bits = value.bits();
    let result = match bits.ty().bits() {
        ..=32 => apply(bits.to(Type::I32)).to(bits.ty()),
        _ => by_words(bits.low(), apply).concat(by_words(bits.high(), apply)),
    };
    result.cast(value.ty())
}

impl<'a> Writer<'a> {
    fn add_parameters(&mut self, id: Id) {
        let (b, bundle) = (self.b, &self.plan.bundles[id]);
        let ty = b.expr(bundle.members[0]).ty();
        let add = |_| b.expr(b.function_mut().add_parameter(b.block(), ty));
        self.registers[id] = (0..bundle.spread.register_count()).map(add).collect();
    }

    fn instruction(&mut self, value: Value) {
        let (b, plan) = (self.b, self.plan);
        let position = b.function().positions[value];
        b.function_mut().current_position = position;
        let mut inst = b.inst(value);
        inst.args
            .iter_mut()
            .for_each(|arg| *arg = self.old(*arg).value);
        if let Some(address) = plan.addresses.get(&value) {
            inst.args[0] = self.formula(address, Type::I32).value;
        }
        b.function_mut()[value] = inst;
        b.function_mut()[b.block()].insts.push(value);
        let chains = plan.chains.get(&value).into_iter().flatten();
        chains.for_each(|chain| self.multiply(chain));
    }

    fn multiply(&mut self, chain: &Chain) {
        let parts = |this: &mut Self, parts: &[Part]| {
            Vec::from_iter(parts.iter().map(|&(id, index)| this.bundle(id)[index]))
        };
        let mut sums = parts(self, &chain.start);
        for [first, second] in &chain.factors {
            let operands = [parts(self, first), parts(self, second), sums].concat();
            let all = self.b.effect(Op::Tile(chain.tile), &operands);
            sums = Vec::from_iter((0..chain.start.len()).map(|it| all.result(it, Type::I32)));
        }
        for (&part, sum) in chain.results.iter().zip(sums) {
            if let Some((id, index)) = part {
                let count = self.plan.bundles[id].spread.register_count();
                self.registers[id].resize(count as usize, sum);
                self.registers[id][index] = sum;
            }
        }
    }

    /// A bundle that takes the place of its members' instructions.
    fn replacement(&mut self, id: Id) -> Vec<Expr<'a>> {
        let (b, bundle) = (self.b, &self.plan.bundles[id]);
        let (lead, spread) = (b.expr(bundle.members[0]), &bundle.spread);
        let inputs = Vec::from_iter(bundle.way.inputs().iter().map(|&it| self.bundle(it)));
        let registers = 0..spread.register_count();
        match &bundle.way {
            Way::Exchanged(_, lanes) => {
                let read = |slot: Slot| slot & !31 | lanes.at(slot % 32) as u32 & 31;
                let holder = |register, lane| spread.holder(read(spread.slot(register, lane)));
                (registers.map(|it| self.gather(&inputs[0], |lane| holder(it, lane)))).collect()
            }
            Way::Loaded(_) => load(lead, spread, &inputs[0]),
            _ => {
                let args = |at: u32| Vec::from_iter(inputs.iter().map(|it| it[at as usize]));
                (registers.map(|at| b.op(lead.op(), lead.ty(), &args(at)))).collect()
            }
        }
    }

    fn bundle(&mut self, id: Id) -> Vec<Expr<'a>> {
        let plan = self.plan;
        let (members, spread) = (&plan.bundles[id].members, &plan.bundles[id].spread);
        let from =
            |this: &mut Self, sources: &[Expr<'a>], holder: &dyn Fn(Slot) -> (usize, u32)| {
                let register = |it| this.gather(sources, |lane| holder(spread.slot(it, lane)));
                Vec::from_iter((0..spread.register_count()).map(register))
            };
        match &plan.bundles[id].way {
            Way::Same => vec![self.old(members[0]); spread.register_count() as usize],
            Way::Formulas(formulas) => {
                let ty = self.b.expr(members[0]).ty();
                formulas.iter().map(|it| self.formula(it, ty)).collect()
            }
            Way::Shuffled => self.movable(Movable::Bundle(id), members, |this| {
                let sources = Vec::from_iter(members.iter().map(|&it| this.old(it)));
                from(this, &sources, &member_and_lane)
            }),
            &Way::Moved(home) => self.movable(Movable::Bundle(id), members, |this| {
                let sources = this.bundle(home);
                from(this, &sources, &|slot| {
                    plan.bundles[home].spread.holder(slot)
                })
            }),
            _ => self.registers[id].clone(),
        }
    }

    /// A value of the program, in PTX's layout. Before its bundle is there, its own instruction serves.
    fn old(&mut self, value: Value) -> Expr<'a> {
        let resident = self.plan.residents.get(&value);
        let Some(&(id, member)) = resident.filter(|it| !self.registers[it.0].is_empty()) else {
            return self.b.expr(value);
        };
        let (spread, sources) = (&self.plan.bundles[id].spread, self.registers[id].clone());
        let holder = |lane| spread.holder((member as Slot) << MEMBER_SHIFT | lane);
        let build = |this: &mut Self| vec![this.gather(&sources, holder)];
        self.movable(Movable::Member(value), &[value], build)[0]
    }

    fn movable(
        &mut self,
        key: Movable,
        operands: &[Value],
        build: impl FnOnce(&mut Self) -> Vec<Expr<'a>>,
    ) -> Vec<Expr<'a>> {
        let (user, flow) = (self.b.block(), &self.presence.flow);
        let place = self.presence.best_place(user, operands);
        // A copy within a loop that has ended may be dead, and should stay so.
        let serves = |home: Block| {
            let is_around = |header| flow.loops.contains(header, place);
            flow.dominators.dominates(home, place)
                && flow.loops.innermost(home).is_none_or(is_around)
        };
        let mut copies = self.moved.get(&key).into_iter().flatten().rev();
        if let Some((_, built)) = copies.find(|it| serves(it.0)) {
            return built.clone();
        }
        self.b.switch_to(place);
        let built = build(self);
        self.b.switch_to(user);
        self.moved
            .entry(key)
            .or_default()
            .push((place, built.clone()));
        built
    }

    fn varying(&mut self, recipe: &Recipe, ty: Type) -> Option<Expr<'a>> {
        let varying = recipe.varying.as_ref()?;
        let key = Movable::Pattern(varying.clone(), ty);
        Some(self.movable(key, &[], |this| vec![varying.build(this.b, ty)])[0])
    }

    fn pattern(&mut self, pattern: &Pattern) -> Expr<'a> {
        let recipe = Recipe::of_any_length(pattern);
        let varying = self.varying(&recipe, Type::I32);
        varying.unwrap_or(self.b.i32(0)) + recipe.offset
    }

    fn formula(&mut self, formula: &Formula, ty: Type) -> Expr<'a> {
        let zero = self.b.constant(ty, 0);
        let (mut steady, mut varying) = (zero, self.varying(&formula.pattern, ty).unwrap_or(zero));
        for (value, reading, factor) in &formula.terms {
            let read = |this: &mut Self| {
                let own = this.old(*value);
                vec![match reading {
                    Reading::Own => own,
                    Reading::OfWarp(warp) => own.unary(Op::OfWarp(*warp)),
                    Reading::Shuffle(lanes) => this.shuffle(own, lanes),
                }]
            };
            let term = self.movable(Movable::Reading(*value, reading.clone()), &[*value], read)[0];
            steady = steady + term * factor.offset;
            varying = varying + term * self.varying(factor, ty).unwrap_or(zero);
        }
        steady + varying + formula.pattern.offset
    }

    /// Each lane's copy of the value in the lane of the wave that the pattern gives.
    fn shuffle(&mut self, value: Expr<'a>, from: &Pattern) -> Expr<'a> {
        let lanes = self.presence.wave.lanes;
        let own = Pattern::new(lanes, u64::from);
        if *from == own || value.op().is_constant() {
            return value;
        }
        let (op, from) = match from.zip(&own, |from, own| (from ^ own) / 32).as_constant() {
            Some(0) => (Op::Shuffle, from.zip(from, |lane, _| lane % 32)),
            _ => (Op::WaveShuffle, from.clone()),
        };
        let from = self.pattern(&from);
        by_words(value, &|word| word.binary(op, from))
    }

    /// Each lane gets one of the sources from one lane, as `holder` says.
    fn gather(&mut self, sources: &[Expr<'a>], holder: impl Fn(u32) -> (usize, u32)) -> Expr<'a> {
        let lanes = self.presence.wave.lanes;
        let first = |index: usize| {
            sources
                .iter()
                .position(|it| it.value == sources[index].value)
        };
        let which = Pattern::new(lanes, |lane| first(holder(lane).0).unwrap_or(0) as u64);
        let from = Pattern::new(lanes, |lane| holder(lane).1.into());
        let mut result = self.shuffle(sources[which.at(0) as usize], &from);
        for (index, &source) in (0..).zip(sources) {
            if index != which.at(0) && (0..lanes).any(|lane| which.at(lane) == index) {
                let is_taken = self.pattern(&which).equals(index);
                result = result.unless(is_taken, self.shuffle(source, &from));
            }
        }
        result
    }
}

fn load<'a>(lead: Expr<'a>, spread: &Spread, addresses: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let (b, ty, mut op) = (lead.builder, lead.ty(), lead.op());
    let access = op.access_mut().expect("it is a load");
    let (is_row, original) = (access.is_matrix && ty == Type::I32, *access);
    // A lane now reads what another would have, which may be that lane's own store.
    let fence = || {
        if !original.is_matrix && original.space != Space::Constant {
            b.effect(Op::Collective(Collective::Converge), &[b.i32(u32::MAX)]);
        }
    };
    let load = |(register, &address): (u32, &Expr<'a>)| {
        let word = (spread.slot(register, 0) | deposit(u32::MAX, &spread.lanes)) % 4;
        let align = match is_row {
            true => 4 << (word | 4).trailing_zeros(),
            false => ty.bytes() as u8,
        };
        address.convert(Op::Load(ptx_ir::Access { align, ..original }), ty)
    };
    // Halves of one word, where registers hold neighbouring columns.
    let neighbour = spread.registers.iter().position(|&slot| slot == 4);
    if let Some(bit) = neighbour.filter(|_| original.is_matrix && ty == Type::I16) {
        let word = Op::Load(ptx_ir::Access::plain(original.space, Type::I32));
        let mut loaded: Vec<Expr<'a>> = Vec::new();
        for (register, address) in addresses.iter().enumerate() {
            loaded.push(match register >> bit & 1 {
                0 => address.convert(word, Type::I32).low(),
                _ => (loaded[register ^ 1 << bit].arg(0) >> 16).low(),
            });
        }
        return loaded;
    }
    fence();
    let loaded = (0..).zip(addresses).map(load).collect();
    fence();
    loaded
}
