//! Floating-point operations that the three formats share.
//!
//! Hardware approximates reciprocals, roots, logarithms, powers and sines. Here they are as exact as
//! the host's `f64` makes them.

use super::division;
use super::integer::relation;
use super::operation::{Directed, Operation, Value, op};
use crate::float::{Exact, Float, Half, power_of_two};
use crate::image::cube::{Projection, project};
use std::f64::consts::TAU;

pub trait Real: Float + Value {}
impl<T: Float + Value> Real for T {}

const FMA: Directed = |[a, b, c, _], mode| Exact::fma(a, b, c, mode);

pub fn lookup(name: &str) -> Option<Operation> {
    match name.rsplit_once('_')? {
        ("fma_mix", "f32") => typed::<f32>("fma"),
        ("fma_mixlo" | "fma_mixhi", "f16") => {
            Some(op(|a: f32, b: f32, c: f32| Half::narrow(a.mul_add(b, c).into())).directed(FMA))
        }
        ("mul_dx9_zero", "f32") => Some(op(
            |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b },
        )),
        ("cubeid", "f32") => Some(cube(|on| on.face as f32)),
        ("cubesc", "f32") => Some(cube(|on| on.across[0])),
        ("cubetc", "f32") => Some(cube(|on| on.across[1])),
        ("cubema", "f32") => Some(cube(|on| 2.0 * on.major)),
        ("mad" | "madak" | "madmk", "f16") => Some(op(unfused)),
        ("mac", "f16") => Some(op(unfused).accumulating()),
        ("ldexp", "f16") => Some(ldexp::<Half, i16>()),
        ("ldexp", "f32") => Some(ldexp::<f32, i32>()),
        ("ldexp", "f64") => Some(ldexp::<f64, i32>()),
        ("trig_preop", "f64") => Some(op(super::reduction::segment)),
        ("frexp_exp_i16", "f16") => Some(op(|a: Half| frexp(a.wide()).1 as i16)),
        ("cmp_class", "f16") => Some(class::<Half, u16>()),
        ("cmp_class", "f32") => Some(class::<f32, u32>()),
        ("cmp_class", "f64") => Some(class::<f64, u32>()),
        (stem, "f16") => typed::<Half>(stem),
        (stem, "f32") => typed::<f32>(stem),
        (stem, "f64") => typed::<f64>(stem),
        _ => None,
    }
}

fn cube(part: fn(Projection) -> f32) -> Operation {
    op(move |x: f32, y: f32, z: f32| part(project([x, y, z])))
}

/// CDNA's older multiply-add rounds twice, and has no subnormals.
fn unfused(a: Half, b: Half, c: Half) -> Half {
    let product = Half::narrow(a.flushed().wide() * b.flushed().wide());
    Half::narrow(product.flushed().wide() + c.flushed().wide()).flushed()
}

fn unary<F: Real>(f: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Operation {
    op(move |a: F| F::narrow(f(a.wide())))
}

fn binary<F: Real>(f: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Operation {
    op(move |a: F, b: F| F::narrow(f(a.wide(), b.wide())))
}

/// In every mode, the `f32` forms of these neither take nor give subnormals.
fn approximate<F: Real>(f: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Operation {
    let flush = |value: F| {
        if F::BITS == 32 {
            value.flushed()
        } else {
            value
        }
    };
    op(move |a: F| flush(F::narrow(f(flush(a).wide()))))
}

fn typed<F: Real>(stem: &str) -> Option<Operation> {
    if let Some(test) = stem.strip_prefix("cmp_") {
        return comparison::<F>(test);
    }
    Some(match stem {
        "add" => binary::<F>(|a, b| a + b).directed(|[a, b, ..], mode| Exact::fma(a, 1.0, b, mode)),
        "sub" => {
            binary::<F>(|a, b| a - b).directed(|[a, b, ..], mode| Exact::fma(a, 1.0, -b, mode))
        }
        "subrev" => {
            binary::<F>(|a, b| b - a).directed(|[a, b, ..], mode| Exact::fma(b, 1.0, -a, mode))
        }
        "mul" => binary::<F>(|a, b| a * b).directed(|[a, b, ..], _| Exact::product(a, b)),
        "fma" | "fmaak" | "fmamk" => op(F::fma).directed(FMA),
        "fmac" => op(F::fma).directed(FMA).accumulating(),
        "trunc" => unary::<F>(f64::trunc),
        "floor" => unary::<F>(f64::floor),
        "ceil" => unary::<F>(f64::ceil),
        "rndne" => unary::<F>(f64::round_ties_even),
        "fract" => unary::<F>(|a| {
            let below_one = 1.0 - power_of_two(-1 - F::FRACTION_BITS as i32);
            (a - a.floor()).clamp(0.0, below_one)
        }),
        "frexp_mant" => unary::<F>(|a| frexp(a).0),
        "frexp_exp_i32" => op(|a: F| frexp(a.wide()).1),
        "rcp" | "rcp_iflag" => approximate::<F>(f64::recip),
        "sqrt" => approximate::<F>(f64::sqrt),
        "rsq" => approximate::<F>(|a| a.sqrt().recip()),
        "exp" => approximate::<F>(f64::exp2),
        "log" => approximate::<F>(f64::log2),
        "sin" => unary::<F>(sine),
        "cos" => unary::<F>(|turns| sine(0.25 - (turns - turns.round()).abs())),
        "div_scale" => op(division::scale::<F>),
        "div_fmas" => op(division::fmas::<F>)
            .directed(division::exact_fmas::<F>)
            .keeping_subnormals(),
        "div_fixup" => op(division::fixup::<F>).directed(division::exact_fixup::<F>),
        _ => return extremum::<F>(stem),
    })
}

/// The angle is in revolutions, so whole and half ones give exactly zero.
fn sine(turns: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    let reduced = turns - turns.round();
    let folded = if reduced.abs() > 0.25 {
        0.5f64.copysign(reduced) - reduced
    } else {
        reduced
    };
    (folded * TAU).sin()
}

fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_subnormal() { 64 } else { 0 };
    let normal = value * power_of_two(lift);
    let fraction = f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52);
    (fraction, normal.exponent() - 1022 - lift)
}

fn ldexp<F: Real, E: Value + Into<i32>>() -> Operation {
    let nearest = |a: F, exponent: E| match exponent.into() {
        exponent @ -1022..=1023 => F::narrow(a.wide() * power_of_two(exponent)),
        exponent if F::BITS < 64 => F::narrow(a.wide() * power_of_two(exponent.clamp(-500, 500))),
        exponent => Exact::new(a.wide()).scaled(exponent).nearest(),
    };
    op(nearest).directed(|[a, exponent, ..], _| Exact::new(a).scaled(exponent as i32))
}

fn comparison<F: Real>(test: &str) -> Option<Operation> {
    // In this order, the bits of a test's position stand for less, equal, greater and unordered.
    const TESTS: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "t",
    ];
    let bits = TESTS
        .iter()
        .position(|&name| name == test)
        .or((test == "tru").then_some(15))?;
    Some(relation([1, 2, 4, 8].map(|bit| bits & bit != 0), F::wide))
}

fn class<F: Real, Mask: Value + Into<u32>>() -> Operation {
    let test = |a: F, mask: Mask| {
        // The classes of numbers lie on both sides of the zeros, by their magnitude.
        let magnitude = match a.exponent() {
            0 => u32::from(a.raw() & !F::SIGN != 0),
            exponent => 2 + u32::from(exponent == F::MAX_EXPONENT),
        };
        let class = match (a.nan(), a.negative()) {
            (true, _) => u32::from(!a.signalling()),
            (_, true) => 5 - magnitude,
            (_, false) => 6 + magnitude,
        };
        mask.into() >> class & 1 != 0
    };
    op(test).keeping_subnormals()
}

/// The lesser or greater, with -0 below +0. A NaN loses, except for a signalling one in IEEE mode.
#[inline]
fn pick<F: Real, const GREATER: bool>(a: F, b: F, ieee: bool) -> F {
    let (low, high) = if GREATER { (b, a) } else { (a, b) };
    let first = (low.wide() < high.wide()) | (low.negative() & !high.negative());
    if (ieee & a.signalling()) | (a.nan() & b.nan()) {
        a.quieted()
    } else if ieee & b.signalling() {
        b.quieted()
    } else if b.nan() | (first & !a.nan()) {
        a
    } else {
        b
    }
}

/// The same, but any NaN wins.
#[inline]
fn strict<F: Real, const GREATER: bool>(a: F, b: F) -> F {
    match (a.nan(), b.nan()) {
        (true, _) => a.quieted(),
        (_, true) => b.quieted(),
        _ => pick::<F, GREATER>(a, b, false),
    }
}

fn extremum<F: Real>(stem: &str) -> Option<Operation> {
    let (min, max) = (pick::<F, false>, pick::<F, true>);
    let (minimum, maximum) = (strict::<F, false>, strict::<F, true>);
    let operation = match stem {
        "minimum" => return Some(op(minimum)),
        "maximum" => return Some(op(maximum)),
        "minimum3" => return Some(op(move |a, b, c| minimum(minimum(a, b), c))),
        "maximum3" => return Some(op(move |a, b, c| maximum(maximum(a, b), c))),
        "minimummaximum" => return Some(op(move |a, b, c| maximum(minimum(a, b), c))),
        "maximumminimum" => return Some(op(move |a, b, c| minimum(maximum(a, b), c))),
        "min" => op(min),
        "max" => op(max),
        "min3" => op(move |a, b, c, ieee| min(min(a, b, ieee), c, ieee)),
        "max3" => op(move |a, b, c, ieee| max(max(a, b, ieee), c, ieee)),
        "minmax" => op(move |a, b, c, ieee| max(min(a, b, ieee), c, ieee)),
        "maxmin" => op(move |a, b, c, ieee| min(max(a, b, ieee), c, ieee)),
        "med3" => op(
            move |a: F, b: F, c: F, ieee| match a.nan() | b.nan() | c.nan() {
                true => min(min(a, b, ieee), c, ieee),
                false => max(min(a, b, ieee), min(max(a, b, ieee), c, ieee), ieee),
            },
        ),
        _ => return None,
    };
    Some(operation.reading_ieee_mode())
}
