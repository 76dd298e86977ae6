//! The video instructions, which work on bytes and halves of a word.

use super::compare::{ORDERED, compare_integers};
use super::convert::{limit, range};
use crate::operand::Fit;
use crate::statement::{Statement, sign_of};
use ptx_ir::{Expr, Op, Sign, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::{DataType, Name, Operand};

fn sign(s: &Statement<'_, '_>) -> Result<Sign> {
    s.ty("u32 s32").map(sign_of)
}

/// An operand's value, its selector, and whether it is negated.
fn selected<'a>(s: &Statement<'a, '_>, index: usize) -> Result<(Expr<'a>, &'a str, bool)> {
    match s.operand(index)? {
        Operand::Name(name) => {
            let plain = Name {
                selector: "",
                negated: false,
                ..*name
            };
            Ok((
                s.read_name(&plain, DataType::B32, Fit::Exact)?,
                name.selector,
                name.negated,
            ))
        }
        _ => Ok((s.source(index, DataType::B32)?, "", false)),
    }
}

/// The destination without its selector, and the selector.
fn destination<'a>(s: &Statement<'a, '_>) -> Result<(Name<'a>, &'a str)> {
    match s.operand(0)? {
        Operand::Name(name) => Ok((
            Name {
                selector: "",
                ..*name
            },
            name.selector,
        )),
        _ => Err(s.invalid("the destination must be a register")),
    }
}

/// The first bit and the width of the part that a scalar selector names.
fn part(s: &Statement<'_, '_>, selector: &str) -> Result<(u32, u32)> {
    match *selector.as_bytes() {
        [] => Ok((0, 32)),
        [b'b', digit @ b'0'..=b'3'] => Ok((8 * u32::from(digit - b'0'), 8)),
        [b'h', digit @ b'0'..=b'1'] => Ok((16 * u32::from(digit - b'0'), 16)),
        _ => Err(s.invalid(format!("`.{selector}` selects no byte or half"))),
    }
}

/// A scalar operand as an `I64`, and whether it is negated.
fn scalar_source<'a>(s: &Statement<'a, '_>, index: usize, sign: Sign) -> Result<(Expr<'a>, bool)> {
    let (value, selector, negated) = selected(s, index)?;
    let (at, width) = part(s, selector)?;
    s.require(
        !negated || s.opcode() == "vmad",
        "only `vmad` negates operands",
    )?;
    Ok((
        value.field(at, width, sign).resize(Type::I64, sign),
        negated,
    ))
}

/// The operation of an opcode, on operands that are extended so that nothing overflows.
fn operation<'a>(
    s: &Statement<'a, '_>,
) -> Result<impl Fn(Expr<'a>, Expr<'a>) -> Expr<'a> + use<'a>> {
    let name = s.opcode().trim_end_matches(['2', '4']);
    let outcomes = if name == "vset" {
        s.choice(&ORDERED)
            .ok_or_else(|| s.missing("a comparison"))?
    } else {
        0
    };
    let clamps = name.starts_with("vsh") && s.needs_one_of(&["clamp", "wrap"])? == "clamp";
    let count = move |b: Expr<'a>| {
        if clamps {
            b.min(32, Sign::Unsigned)
        } else {
            b & 31
        }
    };
    Ok(move |a: Expr<'a>, b: Expr<'a>| match name {
        "vadd" => a + b,
        "vsub" => a - b,
        "vabsdiff" => (a - b).abs(),
        "vmin" => a.min(b, Sign::Signed),
        "vmax" => a.max(b, Sign::Signed),
        "vavrg" => (a + b + (!(a + b).is_negative()).to(a.ty())).shift_right(1, Sign::Signed),
        // The hardware keeps 34 bits.
        "vshl" => (a << count(b)).field(0, 34, Sign::Signed),
        "vshr" => a.shift_right(count(b), Sign::Signed),
        _ => compare_integers(outcomes, a, b, Sign::Signed).to(a.ty()),
    })
}

fn result_sign(s: &Statement<'_, '_>) -> Result<Sign> {
    if s.opcode().starts_with("vset") {
        Ok(Sign::Unsigned)
    } else {
        sign(s)
    }
}

pub fn scalar(s: &Statement<'_, '_>) -> Result<()> {
    let to = result_sign(s)?;
    let ((a, _), (b, _)) = (
        scalar_source(s, 1, sign(s)?)?,
        scalar_source(s, 2, sign(s)?)?,
    );
    let (name, selector) = destination(s)?;
    let (at, width) = part(s, selector)?;
    let mut result = operation(s)?(a, b);
    if s.flag("sat") {
        result = limit(result, Sign::Signed, range(width, to));
    }
    let result = match s.choice(&[
        ("add", Op::Add),
        ("min", Op::Min(Sign::Signed)),
        ("max", Op::Max(Sign::Signed)),
    ]) {
        Some(op) => result
            .binary(op, s.source(3, DataType::B32)?.resize(Type::I64, to))
            .low(),
        None if width < 32 => {
            let mask = ((1_u32 << width) - 1) << at;
            result.low() << at & mask | s.source(3, DataType::B32)? & !mask
        }
        None => result.low(),
    };
    s.write_name(&name, result, DataType::B32, Fit::Exact)
}

pub fn multiply_add(s: &Statement<'_, '_>) -> Result<()> {
    let (_, first, second) = (sign(s)?, sign(s)?, sign(s)?);
    let ((a, minus_a), (b, minus_b)) = (scalar_source(s, 1, first)?, scalar_source(s, 2, second)?);
    let (c, _, minus_c) = selected(s, 3)?;
    let minus_product = minus_a != minus_b;
    let signed = first == Sign::Signed || second == Sign::Signed || minus_product || minus_c;
    let to = if signed { Sign::Signed } else { Sign::Unsigned };
    // The hardware reads whole words as signed, whatever the manual says.
    let [a, b, c] = [a.low(), b.low(), c].map(|word| word.resize(Type::I64, Sign::Signed));
    let product = a * b;
    let sum = if minus_product { -product } else { product }
        + if minus_c { -c } else { c }
        + u64::from(s.flag("po"));
    let scaled = sum.shift_right(
        s.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0),
        Sign::Signed,
    );
    s.result(
        if s.flag("sat") {
            limit(scaled, Sign::Signed, range(32, to))
        } else {
            scaled
        }
        .low(),
    )
}

/// The digits of a selector such as `b3210`, lowest lane first.
fn digits(s: &Statement<'_, '_>, selector: &str, lanes: u32, below: u32) -> Result<Vec<u32>> {
    let digits = selector
        .strip_prefix(if lanes == 4 { 'b' } else { 'h' })
        .unwrap_or("?");
    let digits: Option<Vec<_>> = digits
        .chars()
        .rev()
        .map(|digit| digit.to_digit(10).filter(|&digit| digit < below))
        .collect();
    digits.ok_or_else(|| s.invalid(format!("`.{selector}` is no selector of this instruction")))
}

pub fn packed(s: &Statement<'_, '_>) -> Result<()> {
    let lanes = if s.opcode().ends_with('4') { 4 } else { 2 };
    let (width, to) = (32 / lanes, result_sign(s)?);
    let ((a, from_a, _), (b, from_b, _)) = (selected(s, 1)?, selected(s, 2)?);
    let inputs = |selector: &str, first: u32| {
        let sign = sign(s)?;
        let picks = if selector.is_empty() {
            (first..first + lanes).collect()
        } else {
            digits(s, selector, lanes, 2 * lanes)?
        };
        s.require(picks.len() == lanes as usize, "a selector names each lane")?;
        let pick = |n: u32| if n < lanes { a } else { b }.field(n % lanes * width, width, sign);
        Result::Ok(picks.into_iter().map(pick).collect::<Vec<_>>())
    };
    let (a, b) = (inputs(from_a, 0)?, inputs(from_b, lanes)?);
    let (name, mask) = destination(s)?;
    let written = if mask.is_empty() {
        (0..lanes).collect()
    } else {
        digits(s, mask, lanes, lanes)?
    };
    let (apply, saturating, accumulating) = (operation(s)?, s.flag("sat"), s.flag("add"));
    let result = written
        .into_iter()
        .fold(s.source(3, DataType::B32)?, |result, lane| {
            let value = apply(a[lane as usize], b[lane as usize]);
            let value = if saturating {
                limit(value, Sign::Signed, range(width, to))
            } else {
                value
            };
            let mask = ((1_u32 << width) - 1) << (lane * width);
            if accumulating {
                result + value
            } else {
                result & !mask | value << (lane * width) & mask
            }
        });
    s.write_name(&name, result, DataType::B32, Fit::Exact)
}
