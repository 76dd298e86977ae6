//! Reductions of vectors. Several blocks write partial results, which a second launch of one block
//! combines. The order is fixed, so results are reproducible.

use super::Arguments;
use super::frame::Frame;
use crate::builder::{Address, Kind, Number, Value};
use crate::view::View;
use std::mem::offset_of;

/// Room for a state: up to three values.
pub const PARTIAL_BYTES: i64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Dot,
    SumOfSizes,
    Length,
    /// The 1-based index of the first largest element. `Smallest` is alike.
    Largest,
    Smallest,
}

type State<'c> = Vec<Value<'c>>;

/// Blue's method: the bounds of the numbers whose squares are safe to add, and the scales for those beyond.
fn blue(kind: Kind) -> [f64; 4] {
    let exponents = if kind == Kind::F32 {
        [-63, 52, 75, -76]
    } else {
        [-511, 486, 537, -538]
    };
    exponents.map(|exponent| 2_f64.powi(exponent))
}

impl Reduction {
    fn empty(self, frame: Frame<'_>) -> State<'_> {
        let zero = || frame.code.constant(frame.kind(), 0.0);
        match self {
            Self::Dot => frame.zero().parts().collect(),
            Self::SumOfSizes => vec![zero()],
            Self::Length => vec![zero(), zero(), zero()],
            Self::Largest | Self::Smallest => vec![zero(), frame.code.index(0)],
        }
    }

    fn of_element<'c>(self, [x, y]: [View<'c>; 2], at: Value<'c>) -> State<'c> {
        let value = x.get(at, at.like(0.0));
        match self {
            Self::Dot => (value * y.get(at, at.like(0.0))).parts().collect(),
            Self::SumOfSizes => vec![value.size()],
            Self::Largest | Self::Smallest => {
                // A NaN loses to any number.
                let (size, worst) = (value.size(), [f64::INFINITY, -1.0]);
                let worst = worst[usize::from(self == Self::Largest)];
                vec![size.equals(size).select(size, worst), at + 1]
            }
            Self::Length => {
                let [least, most, up, down] = blue(value.real.kind);
                let size = value
                    .parts()
                    .map(Value::abs)
                    .reduce(Value::max)
                    .unwrap_or(value.real);
                let (small, large) = (size.below(least), size.above(most));
                let scale = small.select(size.like(up), large.select(size.like(down), 1));
                let square = value.map(|part| part * scale).norm();
                Vec::from([small, !(small | large), large].map(|class| class.select(square, 0)))
            }
        }
    }

    fn absorb<'c>(self, state: &State<'c>, other: State<'c>) {
        if let (Self::Largest | Self::Smallest, &[size, index]) = (self, &state[..]) {
            let beats = if self == Self::Largest {
                other[0].above(size)
            } else {
                other[0].below(size)
            };
            let is_earlier = other[0].equals(size) & other[1].below(index);
            let wins = other[1].above(0) & (index.equals(0) | beats | is_earlier);
            size.set(wins.select(other[0], size));
            index.set(wins.select(other[1], index));
        } else {
            state
                .iter()
                .zip(other)
                .for_each(|(&sum, term)| sum.set(sum + term));
        }
    }

    fn result<'c>(self, state: &State<'c>) -> Number<'c> {
        match (self, &state[..]) {
            (Self::Largest | Self::Smallest, &[_, index]) => index.into(),
            (Self::Length, &[small, medium, large]) => {
                let [_, _, up, down] = blue(medium.kind);
                let of_large = (large + medium * down * down).sqrt() / down;
                let of_rest = medium
                    .equals(0)
                    .select(small.sqrt() / up, (medium + small / up / up).sqrt());
                // An infinity wins over a NaN, as in `hypot`.
                let of_large = large.equals(f64::INFINITY).select(large, of_large);
                large.equals(0).select(of_rest, of_large).into()
            }
            _ => Number {
                real: state[0],
                imaginary: state.get(1).copied(),
            },
        }
    }
}

pub fn write(frame: Frame<'_>, reduction: Reduction) {
    let (code, threads, thread) = (frame.code, frame.threads(), frame.thread(0));
    let (block, blocks, zero) = (code.block(0), code.blocks(0), code.index(0));
    let [x, y, result] = frame.operands(zero);
    let [partials, count] = [
        offset_of!(Arguments, partials),
        offset_of!(Arguments, partial_count),
    ]
    .map(|at| frame.argument(at));
    let state = reduction.empty(frame);
    let absorb = |address: Address<'_>| {
        let slots = (0_i64..).zip(&state);
        let other = slots.map(|(slot, part)| (address + 8 * slot).load(part.kind.real()));
        reduction.absorb(&state, other.collect());
    };
    let store = |address: Address<'_>| {
        for (slot, &part) in (0_i64..).zip(&state) {
            (address + 8 * slot).store(part.kind.real(), part);
        }
    };
    let length = count.equals(0).select(x.size[0], 0);
    code.count(block * threads + thread, length, blocks * threads, |at| {
        reduction.absorb(&state, reduction.of_element([x, y], at));
    });
    code.count(thread, count, threads, |at| {
        absorb(partials.global() + at * PARTIAL_BYTES)
    });

    let (own, half) = (
        code.shared(threads * PARTIAL_BYTES) + thread * PARTIAL_BYTES,
        code.index(threads / 2),
    );
    code.repeat_while(
        || half.above(0),
        || {
            store(own);
            code.barrier();
            code.when(thread.below(half), || absorb(own + half * PARTIAL_BYTES));
            code.barrier();
            half.set(half / 2);
        },
    );
    code.when(thread.equals(0) & blocks.equals(1), || {
        result.set(zero, zero, reduction.result(&state))
    });
    code.when(thread.equals(0) & blocks.above(1), || {
        store(partials.global() + block * PARTIAL_BYTES)
    });
}
