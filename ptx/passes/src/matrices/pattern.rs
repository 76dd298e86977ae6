//! Numbers that depend only on the thread's index, and short code that computes them.

use ptx_ir::{Builder, Expr, Sign, Type};
use std::rc::Rc;

/// Longer code would cost more than shuffles.
const MOST_TERMS: usize = 24;

/// A number for each thread of a block. It repeats after a power of two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(Rc<[u64]>);

impl Pattern {
    pub fn new(period: u32, of_thread: impl Fn(u32) -> u64) -> Self {
        Self::shortest(&Vec::from_iter((0..period).map(of_thread)))
    }

    pub fn shortest(mut all: &[u64]) -> Self {
        while let (first, second) = all.split_at(all.len() / 2)
            && first == second
        {
            all = first;
        }
        Self(all.into())
    }

    pub fn constant(number: u64) -> Self {
        Self([number].into())
    }

    pub fn as_constant(&self) -> Option<u64> {
        (self.0.len() == 1).then(|| self.0[0])
    }

    pub fn period(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn at(&self, thread: u32) -> u64 {
        self.0[thread as usize & (self.0.len() - 1)]
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let period = self.period().max(other.period());
        Self::new(period, |thread| combine(self.at(thread), other.at(thread)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Term {
    /// These bits of the index, moved down to bit 0, times a factor.
    Field { mask: u32, factor: u32 },
    /// A number, if all these bits are set.
    Corner { mask: u32, number: u32 },
}

/// A pattern as a constant, plus the sum or the exclusive or of some terms. Patterns that differ by a
/// constant get the same terms, so that one register serves all their addresses.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub offset: u64,
    pub varying: Option<Varying>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Varying {
    terms: Vec<Term>,
    /// For an exclusive or, its constant operand.
    flipped: Option<u32>,
    is_of_lane: bool,
}

/// Adds `number` times a bit of the index, to a field that it fits if there is one.
fn add_bit(terms: &mut Vec<Term>, bit: u32, number: u32) {
    for term in terms.iter_mut() {
        if let Term::Field { mask, factor } = term
            && *factor << (bit - mask.trailing_zeros()) == number
        {
            *mask |= 1 << bit;
            return;
        }
    }
    let (mask, factor) = (1 << bit, number);
    terms.push(Term::Field { mask, factor });
}

/// Any function of bits is a sum of products of them.
fn as_sum(mut numbers: Vec<u32>) -> Vec<Term> {
    for bit in (0..numbers.len().ilog2()).map(|bit| 1 << bit) {
        for index in (0..numbers.len()).filter(|index| index & bit != 0) {
            numbers[index] = numbers[index].wrapping_sub(numbers[index ^ bit]);
        }
    }
    let mut terms = Vec::new();
    for (mask, number) in (0_u32..).zip(numbers).skip(1).filter(|it| it.1 != 0) {
        match mask.is_power_of_two() {
            true => add_bit(&mut terms, mask.ilog2(), number),
            false => terms.push(Term::Corner { mask, number }),
        }
    }
    terms
}

/// For a swizzle: its terms, and the bits that they reach.
fn as_swizzle(numbers: &[u32]) -> Option<(Vec<Term>, u32)> {
    let change = |index: usize| numbers[index] ^ numbers[0];
    let is_linear = |index: usize| {
        let rest = index & (index - 1);
        change(index) == change(rest) ^ change(index ^ rest)
    };
    (1..numbers.len()).all(is_linear).then_some(())?;
    let (mut terms, mut reached) = (Vec::new(), 0);
    for bit in 0..numbers.len().ilog2() {
        let flips = (0..32).map(|it| 1 << it & change(1 << bit));
        (flips.filter(|&it| it != 0)).for_each(|number| add_bit(&mut terms, bit, number));
        reached |= change(1 << bit);
    }
    Some((terms, reached))
}

impl Recipe {
    /// `None` if it would be long.
    pub fn of(pattern: &Pattern, ty: Type) -> Option<Self> {
        let first = pattern.at(0);
        let is_near = |it: &u64| (it.wrapping_sub(first) as i64).unsigned_abs() < 1 << 30;
        let recipe = Self::of_any_length(pattern);
        let is_short = (recipe.varying.as_ref()).is_none_or(|it| it.terms.len() <= MOST_TERMS);
        (is_short && (ty != Type::I64 || pattern.0.iter().all(is_near))).then_some(recipe)
    }

    /// It is exact in 32 bits.
    pub fn of_any_length(pattern: &Pattern) -> Self {
        let first = pattern.at(0);
        if pattern.period() == 1 {
            let (offset, varying) = (first, None);
            return Self { offset, varying };
        }
        let numbers = Vec::from_iter(pattern.0.iter().map(|&it| it as u32));
        let swizzle = as_swizzle(&numbers).filter(|&(_, reached)| reached < 1 << 30);
        let sum = as_sum(numbers);
        let is_plain_sum = sum.iter().all(|it| matches!(it, Term::Field { .. }));
        let (terms, flipped) = match swizzle {
            Some((terms, reached)) if !is_plain_sum || terms.len() < sum.len() => {
                (terms, Some(first as u32 & reached))
            }
            _ => (sum, None),
        };
        Self {
            offset: first - u64::from(flipped.unwrap_or(0)),
            varying: Some(Varying {
                terms,
                flipped,
                is_of_lane: pattern.period() <= 32,
            }),
        }
    }
}

impl Varying {
    pub fn build<'a>(&self, b: &'a Builder, ty: Type) -> Expr<'a> {
        let index = match self.is_of_lane {
            true => b.lane(),
            false => b.linear_thread(),
        };
        let terms = self.terms.iter().map(|&term| match term {
            Term::Field { mask, factor } if factor.is_power_of_two() => {
                let (from, to) = (mask.trailing_zeros(), factor.ilog2());
                (index & mask) >> from.saturating_sub(to) << to.saturating_sub(from)
            }
            Term::Field { mask, factor } => ((index & mask) >> mask.trailing_zeros()) * factor,
            Term::Corner { mask, number } => (index & mask).equals(mask).select(b.i32(number), 0),
        });
        let all = match self.flipped {
            Some(flipped) => terms.fold(b.i32(0), |all, term| all ^ term) ^ flipped,
            None => terms.fold(b.i32(0), |all, term| all + term),
        };
        all.resize(ty, Sign::Signed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ptx_ir::{Function, Op, eval};

    fn in_lane(x: Expr<'_>, lane: u64) -> u64 {
        let inst = x.builder.inst(x.value);
        let args = (0..inst.args.len()).map(|index| in_lane(x.arg(index), lane));
        match inst.op {
            Op::LaneId => lane,
            Op::Const(bits) => bits,
            op => eval::evaluate(op, inst.ty, x.arg(0).ty(), &Vec::from_iter(args)).unwrap(),
        }
    }

    #[test]
    fn recipes_compute_their_patterns() {
        let b = Builder::new(Function::default());
        let rules: [fn(u64) -> u64; 5] = [
            |l| l % 16 * 144 + l / 16 * 16 + 4096,
            |l| l % 8 * 128 + ((l / 8) ^ (l % 8) ^ 5) * 16 + 1024,
            |l| 1000 - 3 * l,
            |l| l / 16 * 1152 + ((l % 4) ^ (l / 4 % 4)) * 16,
            |l| (l * 7).wrapping_sub(100),
        ];
        for (rule, ty) in rules
            .iter()
            .flat_map(|it| [(it, Type::I32), (it, Type::I64)])
        {
            let pattern = Pattern::new(32, |lane| rule(lane.into()) & ty.mask());
            let recipe = Recipe::of(&pattern, ty).unwrap();
            let code = recipe.varying.unwrap().build(&b, ty) + recipe.offset;
            (0..32).for_each(|lane| assert_eq!(in_lane(code, lane.into()), pattern.at(lane)));
        }
    }

    #[test]
    fn patterns_that_differ_by_a_constant_share_their_code() {
        let swizzled = |offset| Pattern::new(32, |l| u64::from(((l % 8) ^ (l / 8)) * 16 + offset));
        let [near, far] = [0, 2048].map(|it| Recipe::of(&swizzled(it), Type::I32).unwrap());
        assert!(near.varying == far.varying && far.offset == near.offset + 2048);
    }
}
