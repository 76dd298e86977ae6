//! Dropout. The generator is SplitMix64, whose state is one word in the device's memory. Each use draws a *key* from
//! it, and an element's fate is a hash of the key and its position. So the key is all that the gradient needs.

use super::named;
use crate::builder::{Kind, Value};
use crate::sweep::{Formula, Known, Values};
use std::ffi::CStr;

const INCREMENT: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
/// How many bits of the hash decide.
const CHANCE_BITS: i64 = 24;

fn mixed(word: Value<'_>) -> Value<'_> {
    let fold = |word, bits: i64| {
        let word: Value<'_> = word;
        word ^ ((word >> bits) & ((1_i64 << (64 - bits)) - 1))
    };
    let word = fold(word, 30) * 0xbf58_476d_1ce4_e5b9_u64 as i64;
    fold(fold(word, 27) * 0x94d0_49bb_1331_11eb_u64 as i64, 31)
}

/// The generator's state to its next state and a key. With no input, the state is the integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Draw;

impl Formula for Draw {
    fn name(&self) -> &'static CStr {
        c"dropout_key"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let next = inputs.first().copied().unwrap_or(known.integer(0)) + INCREMENT;
        vec![next, mixed(next)]
    }
}

/// A value and its position to the value or zero. The parameter is the key, the integer is the
/// [threshold](Self::threshold), and the number multiplies what stays.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thin;

impl Thin {
    pub fn threshold(chance: f64) -> i64 {
        (chance * (1 << CHANCE_BITS) as f64) as i64
    }
}

impl Formula for Thin {
    fn name(&self) -> &'static CStr {
        c"dropout"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [value, position] = named(inputs);
        let hash = mixed(position.mul_add(INCREMENT, known.parameters[0])).to(Kind::S32);
        let is_dropped = (hash & ((1_i64 << CHANCE_BITS) - 1)).below(known.word(0));
        vec![(!is_dropped).select(value * known.number(0), 0)]
    }
}
