//! One instruction, as its handler sees it. Modifiers may come in any order, and each that no
//! handler takes is an error, so none is ever ignored by accident.

use crate::function::Lowering;
use ptx_abi::ErrorKind;
use ptx_ir::{Builder, Rounding, Sign};
use ptx_syntax::ast::{Class, DataType, Instruction, Operand};
use ptx_syntax::{Error, Result};
use std::cell::Cell;

/// Every form up to this `sm_` number is known, so an unknown one there is invalid, not unsupported.
const LAST_COMPLETE_TARGET: u32 = 89;

pub struct Statement<'a, 'f> {
    pub function: &'f Lowering<'a>,
    pub b: &'a Builder,
    pub syntax: &'a Instruction<'a>,
    taken_modifiers: Cell<u64>,
    taken_operands: Cell<usize>,
}

pub fn sign_of(ty: DataType) -> Sign {
    if ty.class == Class::Signed {
        Sign::Signed
    } else {
        Sign::Unsigned
    }
}

impl<'a, 'f> Statement<'a, 'f> {
    pub fn new(function: &'f Lowering<'a>, syntax: &'a Instruction<'a>) -> Self {
        Self {
            function,
            b: function.builder,
            syntax,
            taken_modifiers: Cell::new(0),
            taken_operands: Cell::new(0),
        }
    }

    pub fn opcode(&self) -> &'a str {
        self.syntax.opcode
    }

    fn spelling(&self) -> String {
        self.syntax
            .modifiers
            .iter()
            .fold(self.opcode().to_owned(), |text, modifier| {
                text + "." + modifier
            })
    }

    pub fn invalid(&self, problem: impl AsRef<str>) -> Error {
        Error::invalid(
            self.syntax.at,
            format!("`{:.200}`: {}", self.spelling(), problem.as_ref()),
        )
    }

    pub fn unsupported(&self, what: impl AsRef<str>) -> Error {
        let message = format!(
            "`{:.200}`: {} is not supported",
            self.spelling(),
            what.as_ref()
        );
        Error::new(ErrorKind::Unsupported, self.syntax.at, message)
    }

    pub fn is_for_newer_gpu(&self) -> bool {
        self.function.context.source.units[self.function.unit as usize].target
            > LAST_COMPLETE_TARGET
    }

    /// For a form that we don't know, which a newer target may have.
    pub fn unknown(&self, what: impl AsRef<str>) -> Error {
        if self.is_for_newer_gpu() {
            return self.unsupported(what);
        }
        self.invalid(format!("{} is not valid here", what.as_ref()))
    }

    pub fn require(&self, holds: bool, problem: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.invalid(problem))
        }
    }

    fn left(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let taken = self.taken_modifiers.get();
        self.syntax
            .modifiers
            .iter()
            .copied()
            .enumerate()
            .filter(move |&(index, _)| index >= 64 || taken >> index & 1 == 0)
    }

    /// Takes the first modifier that `read` understands.
    pub fn take<T>(&self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) = self
            .left()
            .find_map(|(index, modifier)| Some((index, read(modifier).filter(|_| index < 64)?)))?;
        self.taken_modifiers
            .set(self.taken_modifiers.get() | 1 << index);
        Some(found)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn one_of(&self, names: &[&str]) -> Option<&'a str> {
        self.take(|modifier| names.contains(&modifier).then_some(modifier))
    }

    pub fn needs_one_of(&self, names: &[&str]) -> Result<&'a str> {
        self.one_of(names)
            .ok_or_else(|| self.missing(&format!("one of .{}", names.join(", ."))))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| {
            choices
                .iter()
                .find(|(name, _)| *name == modifier)
                .map(|&(_, choice)| choice)
        })
    }

    /// The error for a missing modifier. If an unconsumed one is left, it names that as the likely cause.
    pub fn missing(&self, what: &str) -> Error {
        match self.left().next() {
            Some(_) => self.unknown(format!("a form without {what}")),
            None => self.invalid(format!("it needs {what}")),
        }
    }

    pub fn rounding(&self) -> Option<Rounding> {
        self.choice(&[
            ("rn", Rounding::Nearest),
            ("rz", Rounding::Zero),
            ("rm", Rounding::Down),
            ("rp", Rounding::Up),
        ])
    }

    pub fn vector_length(&self) -> usize {
        self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// The next type, without taking it.
    pub fn peek_type(&self) -> Option<DataType> {
        self.left()
            .find_map(|(_, modifier)| DataType::named(modifier))
    }

    pub fn any_type(&self) -> Result<DataType> {
        self.take(DataType::named)
            .ok_or_else(|| self.missing("a type"))
    }

    /// Takes the next type, which must be in a list such as `"u32 s32"`.
    pub fn ty(&self, allowed: &str) -> Result<DataType> {
        let found = self.take(|modifier| Some((modifier, DataType::named(modifier)?)));
        match found.ok_or_else(|| self.missing("a type"))? {
            (name, ty) if allowed.split(' ').any(|each| each == name) => Ok(ty),
            (name, _) => Err(self.unknown(format!("the type `.{name}`"))),
        }
    }

    pub fn operand_count(&self) -> usize {
        self.syntax.operands.len()
    }

    pub fn operand(&self, index: usize) -> Result<&'a Operand<'a>> {
        self.taken_operands
            .set(self.taken_operands.get().max(index + 1));
        self.syntax
            .operands
            .get(index)
            .ok_or_else(|| self.invalid("an operand is missing"))
    }

    /// Checks that the handler took everything.
    pub fn finish(&self) -> Result<()> {
        if let Some((_, modifier)) = self.left().next() {
            return Err(self.unknown(format!("the modifier `.{modifier}`")));
        }
        if self.taken_operands.get() < self.operand_count() {
            return Err(self.unknown(format!("a form with {} operands", self.operand_count())));
        }
        Ok(())
    }
}
