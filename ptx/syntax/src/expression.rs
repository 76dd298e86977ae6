//! Constant expressions, which are evaluated as they are read.

use crate::ast::Constant::{self, Double, Signed, Single, Unsigned};
use crate::lexer::Token;
use crate::parser::Parser;
use crate::{Error, Result};

const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Constant> {
        let condition = self.binary(0)?;
        if !self.accept("?")? {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(if condition.real() != 0.0 {
            then
        } else {
            otherwise
        })
    }

    pub fn integer(&mut self) -> Result<u64> {
        let at = self.at;
        self.expression()?
            .integer()
            .ok_or_else(|| Error::invalid(at, "expected an integer"))
    }

    /// A plain number, where an operator after it would belong to something else.
    pub fn count(&mut self) -> Result<u32> {
        let at = self.at;
        let count = self
            .unary()?
            .integer()
            .and_then(|count| u32::try_from(count).ok());
        count.ok_or_else(|| Error::invalid(at, "expected an integer below 2^32"))
    }

    fn binary(&mut self, lowest: usize) -> Result<Constant> {
        let mut left = self.unary()?;
        while let Token::Punctuation(operator) = self.token
            && !matches!(operator, "," | ";")
            && let Some(level) =
                (lowest..PRECEDENCE.len()).find(|&level| PRECEDENCE[level].contains(&operator))
        {
            let at = self.at;
            self.advance()?;
            let right = self.nested(|parser| parser.binary(level + 1))?;
            left = apply(operator, left, right).ok_or_else(|| {
                Error::invalid(at, format!("`{operator}` can't take these operands"))
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        let at = self.at;
        let value = match self.token {
            Token::Number(text) => self.advance().map(|_| literal(text))?,
            Token::Name("WARP_SZ") => self.advance().map(|_| Some(Signed(32)))?,
            Token::Punctuation("(") => {
                self.advance()?;
                let Token::Dotted(cast @ ("s64" | "u64")) = self.token else {
                    let value = self.nested(Self::expression)?;
                    return self.expect(")").map(|()| value);
                };
                self.advance()?;
                self.expect(")")?;
                self.nested(Self::unary)?
                    .integer()
                    .map(|bits| typed(cast == "s64", bits))
            }
            Token::Punctuation(operator @ ("+" | "-" | "!" | "~")) => {
                self.advance()?;
                match (operator, self.nested(Self::unary)?) {
                    ("+", value) => Some(value),
                    ("-", Single(bits)) => Some(Single(bits ^ 1 << 31)),
                    ("-", Double(number)) => Some(Double(-number)),
                    ("-", value) => apply("-", Signed(0), value),
                    ("!", value) => apply("==", Signed(0), value),
                    (_, value) => value.integer().map(|bits| Unsigned(!bits)),
                }
            }
            _ => return Err(self.expected("an operand")),
        };
        value.ok_or_else(|| Error::invalid(at, "this is not a valid number"))
    }
}

fn typed(signed: bool, bits: u64) -> Constant {
    if signed {
        Signed(bits as i64)
    } else {
        Unsigned(bits)
    }
}

fn literal(text: &str) -> Option<Constant> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let bits = match digits.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Single);
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            return u64::from_str_radix(&text[2..], 16)
                .ok()
                .map(|bits| Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Double),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    bits.ok()
        .map(|bits| typed(digits == text && i64::try_from(bits).is_ok(), bits))
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Constant> {
    let holds = match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    };
    Some(Signed(holds.into()))
}

fn apply(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.real(), right.real());
        return Some(Double(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return compare(operator, a, b),
        }));
    };
    let left_signed = matches!(left, Signed(_));
    let signed = left_signed && matches!(right, Signed(_));
    let wide = |signed: bool, bits: u64| {
        if signed {
            i128::from(bits as i64)
        } else {
            i128::from(bits)
        }
    };
    Some(match operator {
        "+" => typed(signed, a.wrapping_add(b)),
        "-" => typed(signed, a.wrapping_sub(b)),
        "*" => typed(signed, a.wrapping_mul(b)),
        "/" => typed(signed, wide(signed, a).checked_div(wide(signed, b))? as u64),
        "%" => typed(true, a.checked_rem(b)?),
        "<<" => typed(left_signed, (u128::from(a) << b.min(64)) as u64),
        ">>" => typed(left_signed, (wide(left_signed, a) >> b.min(64)) as u64),
        "&" => Unsigned(a & b),
        "|" => Unsigned(a | b),
        "^" => Unsigned(a ^ b),
        "&&" => Signed((a != 0 && b != 0).into()),
        "||" => Signed((a != 0 || b != 0).into()),
        _ => return compare(operator, wide(signed, a), wide(signed, b)),
    })
}
