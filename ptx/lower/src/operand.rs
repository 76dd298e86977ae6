//! Reads and writes operands. A value of type `.f32` or `.f64` is a float, and any other an integer.

use crate::scope::Binding;
use crate::statement::{Statement, sign_of};
use ptx_ir::{Expr, Type, Variable};
use ptx_syntax::Result;
use ptx_syntax::ast::{DataType, Name, Operand};

pub fn ir_type(ty: DataType) -> Type {
    match ty {
        DataType::F32 => Type::F32,
        DataType::F64 => Type::F64,
        _ => Type::int(ty.width()),
    }
}

/// How a register's width may differ from the instruction's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// As `ld`, `st` and `cvt` allow: it is cut when read, and extended when written.
    OrWider,
}

impl<'a> Statement<'a, '_> {
    pub fn source(&self, index: usize, ty: DataType) -> Result<Expr<'a>> {
        self.read(self.operand(index)?, ty, Fit::Exact)
    }

    /// The operands after the destination.
    pub fn sources<const N: usize>(&self, ty: DataType) -> Result<[Expr<'a>; N]> {
        let mut values = [self.b.bool(false); N];
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.source(index + 1, ty)?;
        }
        Ok(values)
    }

    /// Writes the first operand, which has the value's width.
    pub fn result(&self, value: Expr<'a>) -> Result<()> {
        self.put(self.operand(0)?, value)
    }

    pub fn put(&self, operand: &'a Operand<'a>, value: Expr<'a>) -> Result<()> {
        self.write(operand, value, DataType::B64, Fit::Exact)
    }

    /// The first operand, and what may follow it after `|`.
    pub fn destinations(&self) -> Result<(&'a Operand<'a>, &'a Operand<'a>)> {
        Ok(match self.operand(0)? {
            Operand::Pair(pair) => (&pair[0], &pair[1]),
            single => (single, &Operand::Sink),
        })
    }

    pub fn immediate(&self, index: usize) -> Result<u64> {
        match self.operand(index)? {
            Operand::Constant(constant) if let Some(number) = constant.integer() => Ok(number),
            _ => Err(self.invalid(format!("operand {} must be an integer constant", index + 1))),
        }
    }

    /// The variable of a register, or of a component of one. `None` if the name is no register's.
    fn register(&self, name: &Name<'a>) -> Result<Option<Variable>> {
        let Some((id, Binding::Register { ty, vector })) =
            self.function.scopes.borrow().find(name.text)
        else {
            return Ok(None);
        };
        let component = match name.selector {
            "" if vector == 1 => Some(0),
            _ if vector == 1 => None,
            selector => ["x", "y", "z", "w", "r", "g", "b", "a"]
                .iter()
                .position(|&each| each == selector)
                .map(|at| at as u32 % 4),
        };
        let component = component.filter(|&component| component < vector);
        let component = component.ok_or_else(|| {
            self.invalid(format!("`{}` needs a component that it has", name.text))
        })?;
        Ok(Some(self.function.register(id, component, ty)))
    }

    fn check_width(&self, name: &Name<'a>, register: Type, wanted: Type, fit: Fit) -> Result<()> {
        let (has, needs) = (register.bits(), wanted.bits());
        if has == needs || fit == Fit::OrWider && has > needs && needs > 1 {
            return Ok(());
        }
        Err(self.invalid(format!(
            "`{}` has {has} bits, where {needs} are needed",
            name.text
        )))
    }

    /// A register's whole value, as an integer. `None` if the name is no register's.
    pub fn register_bits(&self, name: &Name<'a>) -> Result<Option<Expr<'a>>> {
        Ok(self
            .register(name)?
            .map(|variable| self.b.get(variable).bits()))
    }

    pub fn read_name(&self, name: &Name<'a>, ty: DataType, fit: Fit) -> Result<Expr<'a>> {
        let wanted = ir_type(ty);
        let integer = Type::int(wanted.bits());
        self.require(
            !name.negated || wanted == Type::I1,
            "only a predicate can be negated",
        )?;
        let bits = match self.register_bits(name)? {
            Some(bits) => self
                .check_width(name, bits.ty(), wanted, fit)
                .map(|()| bits)?,
            None => match self.special(name) {
                // Older PTX reads special registers at other widths than their own.
                Some(value) if wanted.bits() >= 16 && value.ty() != Type::I1 => value,
                Some(value) => self
                    .check_width(name, value.ty(), wanted, Fit::Exact)
                    .map(|()| value)?,
                None => self.symbol_value(name, integer)?,
            },
        };
        let bits = if name.offset == 0 {
            bits
        } else {
            bits + name.offset
        };
        let value = bits.to(integer).cast(wanted);
        Ok(if name.negated { !value } else { value })
    }

    pub fn read(&self, operand: &'a Operand<'a>, ty: DataType, fit: Fit) -> Result<Expr<'a>> {
        match operand {
            Operand::Name(name) => self.read_name(name, ty, fit),
            Operand::Constant(constant) => match constant.bits(ty) {
                Some(bits) if ty.width() == 128 => Ok(self.b.i64(bits).concat(self.b.i64(0))),
                Some(bits) => Ok(self.b.constant(ir_type(ty), bits)),
                None => Err(self.invalid("a constant does not have the instruction's type")),
            },
            Operand::List(items) if items.len() == 1 => self.read(&items[0], ty, fit),
            Operand::Element(..) if ty.is_integer() && ty.width() <= 64 => {
                Ok(self.location(operand)?.1.to(ir_type(ty)))
            }
            _ => Err(self.invalid("expected a register or a constant")),
        }
    }

    /// `ty` says how the value is extended.
    pub fn write(
        &self,
        operand: &'a Operand<'a>,
        value: Expr<'a>,
        ty: DataType,
        fit: Fit,
    ) -> Result<()> {
        match operand {
            Operand::Sink => Ok(()),
            Operand::List(items) if items.len() == 1 => self.write(&items[0], value, ty, fit),
            Operand::Name(name) => self.write_name(name, value, ty, fit),
            _ => Err(self.invalid("the destination must be a register")),
        }
    }

    pub fn write_name(
        &self,
        name: &Name<'a>,
        value: Expr<'a>,
        ty: DataType,
        fit: Fit,
    ) -> Result<()> {
        let variable = self
            .register(name)?
            .filter(|_| !name.negated && name.offset == 0);
        let variable = variable
            .ok_or_else(|| self.invalid(format!("`{}` is not a declared register", name.text)))?;
        let register = self.b.function().variables[variable];
        self.check_width(name, register, value.ty(), fit)?;
        let widened = if register == value.ty() {
            value
        } else {
            value.bits().resize(Type::int(register.bits()), sign_of(ty))
        };
        self.b.set(variable, widened.cast(register));
        Ok(())
    }

    /// How many components the operand has, if it is a whole vector register.
    pub fn vector_register_length(&self, operand: &'a Operand<'a>) -> Option<usize> {
        let Operand::Name(name @ Name { selector: "", .. }) = operand else {
            return None;
        };
        match self.function.scopes.borrow().find(name.text) {
            Some((
                _,
                Binding::Register {
                    vector: length @ 2..,
                    ..
                },
            )) => Some(length as usize),
            None if crate::special::is_vector(name.text) => Some(4),
            _ => None,
        }
    }

    /// Visits the `length` components of a list, a vector register or a single operand.
    fn each_component<T>(
        &self,
        operand: &'a Operand<'a>,
        length: usize,
        mut listed: impl FnMut(usize, &'a Operand<'a>) -> Result<T>,
        mut named: impl FnMut(usize, &Name<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        match operand {
            Operand::List(items) if items.len() == length => items
                .iter()
                .enumerate()
                .map(|(at, item)| listed(at, item))
                .collect(),
            Operand::Name(name)
                if length <= 4 && self.vector_register_length(operand) == Some(length) =>
            {
                (0..length)
                    .map(|at| {
                        named(
                            at,
                            &Name {
                                selector: ["x", "y", "z", "w"][at],
                                ..*name
                            },
                        )
                    })
                    .collect()
            }
            _ if length == 1 => Ok(vec![listed(0, operand)?]),
            _ => Err(self.invalid(format!("expected a vector of {length}"))),
        }
    }

    pub fn read_vector(
        &self,
        operand: &'a Operand<'a>,
        length: usize,
        ty: DataType,
        fit: Fit,
    ) -> Result<Vec<Expr<'a>>> {
        self.each_component(
            operand,
            length,
            |_, item| self.read(item, ty, fit),
            |_, name| self.read_name(name, ty, fit),
        )
    }

    pub fn write_vector(
        &self,
        operand: &'a Operand<'a>,
        values: &[Expr<'a>],
        ty: DataType,
        fit: Fit,
    ) -> Result<()> {
        let listed = |at: usize, item| self.write(item, values[at], ty, fit);
        self.each_component(operand, values.len(), listed, |at, name| {
            self.write_name(name, values[at], ty, fit)
        })
        .map(drop)
    }

    /// Writes the first operand, a vector whose components have the values' width.
    pub fn results(&self, values: &[Expr<'a>]) -> Result<()> {
        self.write_vector(self.operand(0)?, values, DataType::B64, Fit::Exact)
    }
}

/// Joins a power of two of integers, the lowest first.
pub fn pack<'a>(parts: &[Expr<'a>]) -> Expr<'a> {
    let (low, high) = parts.split_at(parts.len() / 2);
    if low.is_empty() {
        high[0].bits()
    } else {
        pack(low).concat(pack(high))
    }
}

/// The reverse of [`pack`].
pub fn unpack(whole: Expr<'_>, count: usize) -> Vec<Expr<'_>> {
    if count == 1 {
        return vec![whole];
    }
    [whole.bits().low(), whole.bits().high()]
        .into_iter()
        .flat_map(|half| unpack(half, count / 2))
        .collect()
}
