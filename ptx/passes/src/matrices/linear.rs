//! Takes an address apart into patterns of the thread's index and multiples of other values. Another lane's
//! address is then the same sum with other patterns, which needs no shuffle if those values are uniform.

use super::pattern::{Pattern, Recipe};
use super::presence::{Alike, Presence};
use super::spread::{Spread, member_and_lane};
use crate::meetings::low_zeros;
use ptx_ir::{Collective, Function, Inst, Op, Table, Type, Value, eval};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// These bound the effort. Past them a value is taken as it is.
const MOST_TERMS: usize = 6;
const MOST_DEPTH: u32 = 40;

#[derive(Clone)]
struct Term {
    value: Value,
    /// The lane of the wave whose value it is.
    from: Pattern,
    factor: Pattern,
}

#[derive(Clone)]
struct Sum {
    pattern: Pattern,
    terms: Vec<Term>,
}

/// How a lane gets a value from the lane that has it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reading {
    Own,
    OfWarp(u8),
    /// With the lane of the wave to read.
    Shuffle(Pattern),
}

/// A sum that is ready to be built.
pub struct Formula {
    pub pattern: Recipe,
    pub terms: Vec<(Value, Reading, Recipe)>,
}

impl Formula {
    pub fn needs_shuffles(&self) -> bool {
        let mut readings = self.terms.iter().map(|it| &it.1);
        readings.any(|it| matches!(it, Reading::Shuffle(_)))
    }
}

pub struct Sums<'a> {
    function: &'a Function,
    presence: &'a Presence,
    zeros: Table<Value, u32>,
    own_lane: Pattern,
    known: FxHashMap<Value, Rc<Sum>>,
    recipes: FxHashMap<(Pattern, Type), Option<Recipe>>,
}

impl Sum {
    fn of(pattern: Pattern) -> Self {
        let terms = Vec::new();
        Self { pattern, terms }
    }

    fn as_pattern(&self) -> Option<&Pattern> {
        self.terms.is_empty().then_some(&self.pattern)
    }

    fn times(&self, factor: &Pattern, ty: Type) -> Self {
        let scale = |it: &Pattern| it.zip(factor, |x, y| x.wrapping_mul(y) & ty.mask());
        let mut product = self.clone();
        product.pattern = scale(&self.pattern);
        (product.terms.iter_mut()).for_each(|term| term.factor = scale(&term.factor));
        product
    }

    fn plus(&self, other: &Self, ty: Type) -> Self {
        let add = |x: u64, y: u64| x.wrapping_add(y) & ty.mask();
        let mut terms = self.terms.clone();
        for term in &other.terms {
            let is_same = |it: &&mut Term| it.value == term.value && it.from == term.from;
            match terms.iter_mut().find(is_same) {
                Some(same) => same.factor = same.factor.zip(&term.factor, add),
                None => terms.push(term.clone()),
            }
        }
        terms.retain(|term| term.factor.as_constant() != Some(0));
        terms.sort_by_key(|term| term.value);
        let pattern = self.pattern.zip(&other.pattern, add);
        Self { pattern, terms }
    }

    fn period(&self) -> u32 {
        let of_term = |term: &Term| term.from.period().max(term.factor.period());
        (self.terms.iter().map(of_term)).fold(self.pattern.period(), u32::max)
    }
}

/// What each thread gets if it reads one of the sums, in the thread that `source` names.
fn gathered(
    sums: &[Rc<Sum>],
    period: u32,
    source: impl Fn(u32) -> (usize, u32),
    own: &Pattern,
) -> Sum {
    let period = sums.iter().map(|it| it.period()).fold(period, u32::max);
    let sources = Vec::from_iter((0..period).map(source));
    let read = |of: &dyn Fn(usize, u32) -> u64| {
        Pattern::new(period, |thread| {
            of(sources[thread as usize].0, sources[thread as usize].1)
        })
    };
    // A sum may have one value several times, from different lanes.
    let mut columns: Vec<(_, Vec<Option<&Term>>)> = Vec::new();
    for (index, sum) in sums.iter().enumerate() {
        for (at, term) in sum.terms.iter().enumerate() {
            let earlier = sum.terms[..at].iter().filter(|it| it.value == term.value);
            let key = (term.value, earlier.count());
            let column = columns
                .iter()
                .position(|it| it.0 == key)
                .unwrap_or_else(|| {
                    columns.push((key, vec![None; sums.len()]));
                    columns.len() - 1
                });
            columns[column].1[index] = Some(term);
        }
    }
    columns.sort_by_key(|it| it.0);
    let term = |((value, _), terms): (_, Vec<Option<&Term>>)| Term {
        value,
        from: read(&|sum, thread| terms[sum].map_or(own, |it| &it.from).at(thread)),
        factor: read(&|sum, thread| terms[sum].map_or(0, |it| it.factor.at(thread))),
    };
    Sum {
        pattern: read(&|sum, thread| sums[sum].pattern.at(thread)),
        terms: columns.into_iter().map(term).collect(),
    }
}

/// A shuffle's value and lane.
pub fn shuffle_operands(inst: &Inst) -> Option<[Value; 2]> {
    match (inst.op, &inst.args[..]) {
        (Op::Shuffle, &[value, lane])
        | (Op::Collective(Collective::Shuffle), &[_, value, lane]) => Some([value, lane]),
        _ => None,
    }
}

impl<'a> Sums<'a> {
    pub fn new(function: &'a Function, presence: &'a Presence) -> Self {
        Self {
            function,
            presence,
            zeros: low_zeros(function, &presence.flow, presence.wave.shape),
            own_lane: Pattern::new(presence.wave.lanes, u64::from),
            known: FxHashMap::default(),
            recipes: FxHashMap::default(),
        }
    }

    /// The value in each thread, if it depends on nothing else.
    pub fn pattern(&mut self, value: Value) -> Option<Pattern> {
        self.sum(value, MOST_DEPTH).as_pattern().cloned()
    }

    /// Each register of a bundle of integers.
    pub fn formulas(&mut self, members: &[Value], spread: &Spread) -> Option<Vec<Formula>> {
        let (ty, lanes) = (self.function[members[0]].ty, self.presence.wave.lanes);
        matches!(ty, Type::I32 | Type::I64).then_some(())?;
        let sums = Vec::from_iter(members.iter().map(|&it| self.sum(it, MOST_DEPTH)));
        let formula = |register| {
            let source = |thread: u32| {
                let (member, lane) = member_and_lane(spread.slot(register, thread % lanes));
                (member, thread - thread % lanes + lane)
            };
            let sum = gathered(&sums, lanes, source, &self.own_lane);
            let pattern = self.recipe(sum.pattern, ty)?;
            let term = |term: Term| {
                let reading = self.reading(term.value, term.from)?;
                Some((term.value, reading, self.recipe(term.factor, ty)?))
            };
            let terms = sum.terms.into_iter().map(term).collect::<Option<_>>()?;
            Some(Formula { pattern, terms })
        };
        (0..spread.register_count()).map(formula).collect()
    }

    fn recipe(&mut self, pattern: Pattern, ty: Type) -> Option<Recipe> {
        let entry = self.recipes.entry((pattern, ty));
        entry
            .or_insert_with_key(|(it, ty)| Recipe::of(it, *ty))
            .clone()
    }

    fn reading(&mut self, value: Value, from: Pattern) -> Option<Reading> {
        let warp = |lanes: &Pattern| lanes.zip(lanes, |lane, _| lane / 32);
        Some(match self.presence.alike(value) {
            Alike::Wave => Reading::Own,
            _ if from == self.own_lane => Reading::Own,
            Alike::Warp if warp(&from) == warp(&self.own_lane) => Reading::Own,
            Alike::Warp if let Some(warp) = warp(&from).as_constant() => {
                Reading::OfWarp(warp as u8)
            }
            _ => Reading::Shuffle(self.recipe(from.clone(), Type::I32).map(|_| from)?),
        })
    }

    fn sum(&mut self, value: Value, depth: u32) -> Rc<Sum> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let found = depth
            .checked_sub(1)
            .and_then(|it| self.take_apart(value, it));
        let is_uniform = self.presence.alike(value) != Alike::Nowhere;
        // One uniform value serves better than its several parts.
        let most = if is_uniform { 1 } else { MOST_TERMS };
        let sum = found.filter(|it| it.terms.len() <= most);
        let sum = Rc::new(sum.unwrap_or_else(|| self.whole(value)));
        self.known.insert(value, sum.clone());
        sum
    }

    fn whole(&self, value: Value) -> Sum {
        let term = Term {
            value,
            from: self.own_lane.clone(),
            factor: Pattern::constant(1),
        };
        Sum {
            pattern: Pattern::constant(0),
            terms: vec![term],
        }
    }

    fn take_apart(&mut self, value: Value, depth: u32) -> Option<Sum> {
        let (function, block) = (self.function, self.presence.wave.shape.block);
        let inst = &function[value];
        let ty = inst.ty;
        match inst.op {
            _ if ty.is_float() => return None,
            Op::Const(bits) => return Some(Sum::of(Pattern::constant(bits))),
            Op::LaneId => return Some(Sum::of(Pattern::new(32, u64::from))),
            Op::ThreadId(axis) => return Some(Sum::of(thread_ids(block?, axis.into()))),
            _ if let Some([moved, lane]) = shuffle_operands(inst) => {
                let lanes = self.sum(lane, depth).as_pattern()?.clone();
                let source = |thread: u32| (0, thread & !31 | lanes.at(thread) as u32 & 31);
                let period = lanes.period().max(32);
                return Some(gathered(
                    &[self.sum(moved, depth)],
                    period,
                    source,
                    &self.own_lane,
                ));
            }
            op if !op.is_pure() || op.access().is_some() || inst.args.is_empty() => return None,
            _ => {}
        }
        let args = Vec::from_iter(inst.args.iter().map(|&arg| self.sum(arg, depth)));
        if let Some(patterns) = args
            .iter()
            .map(|it| it.as_pattern())
            .collect::<Option<Vec<_>>>()
        {
            let (from, periods) = (
                function[inst.args[0]].ty,
                patterns.iter().map(|it| it.period()),
            );
            let in_thread = |thread| {
                let at = |index: usize| patterns.get(index).map_or(0, |it| it.at(thread));
                eval::evaluate(inst.op, ty, from, &[0, 1, 2].map(at))
            };
            let all: Vec<_> = (0..periods.max()?).map(in_thread).collect::<Option<_>>()?;
            return Some(Sum::of(Pattern::shortest(&all)));
        }
        let [x, y] = &args[..] else { return None };
        let fits_below = |small: &Sum, other: usize| {
            let zeros = self.zeros[inst.args[other]].min(63);
            let is_small = |it: &Pattern| (0..it.period()).all(|at| it.at(at) >> zeros == 0);
            small.as_pattern().is_some_and(is_small)
        };
        Some(match inst.op {
            Op::Add => x.plus(y, ty),
            Op::Or | Op::Xor if fits_below(x, 1) || fits_below(y, 0) => x.plus(y, ty),
            Op::Sub => x.plus(&y.times(&Pattern::constant(ty.mask()), ty), ty),
            Op::Mul if let Some(factor) = x.as_pattern() => y.times(factor, ty),
            Op::Mul => x.times(y.as_pattern()?, ty),
            Op::Shl => {
                let count = y.as_pattern()?.as_constant()? % u64::from(ty.bits());
                x.times(&Pattern::constant(1 << count), ty)
            }
            _ => return None,
        })
    }
}

/// Past the block's end its last axis goes on, which keeps the pattern simple.
fn thread_ids(block: [u32; 3], axis: usize) -> Pattern {
    let threads = block.iter().product::<u32>().next_power_of_two();
    let step: u32 = block[..axis].iter().product();
    let is_last = block[axis] > 1 && block[axis + 1..].iter().all(|&it| it == 1);
    let size = if is_last { threads } else { block[axis] };
    Pattern::new(threads, |thread| u64::from(thread / step % size))
}
