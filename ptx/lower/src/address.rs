//! The addresses of variables and functions, and address operands.

use crate::operand::Fit;
use crate::scope::{Binding, Place};
use crate::statement::Statement;
use ptx_abi::{Hidden, StateSpace, Symbol};
use ptx_ir::{Expr, Op, Sign, Space, Type};
use ptx_syntax::Result;
use ptx_syntax::ast::{DataType, Name, Operand};

/// The generic address of an address in some space.
pub fn to_generic(space: Space, address: Expr<'_>) -> Expr<'_> {
    match space {
        Space::Shared | Space::Local => {
            address.builder.op(Op::Window(space), Type::I64, &[])
                + address.to(Type::I32).to(Type::I64)
        }
        _ => address,
    }
}

impl<'a> Statement<'a, '_> {
    /// Takes a state space modifier. Kernel parameters are constants; a call's are local.
    pub fn space(&self) -> Option<Space> {
        self.take(|modifier| match modifier {
            "global" => Some(Space::Global),
            "const" | "param::entry" => Some(Space::Constant),
            // Every cluster is one block.
            "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "param" if self.function.is_kernel => Some(Space::Constant),
            "local" | "param" | "param::func" => Some(Space::Local),
            _ => None,
        })
    }

    pub fn hidden(&self, argument: Hidden) -> Expr<'a> {
        self.b.hidden(argument)
    }

    pub fn module_symbol(&self, name: &'a str) -> Option<Symbol> {
        match self.function.scopes.borrow().find(name) {
            Some((_, Binding::Allocated(index))) => Some(Symbol::Variable(index)),
            Some(_) => None,
            None => self.function.context.symbols[self.function.unit as usize]
                .get(name)
                .copied(),
        }
    }

    /// A variable's space and address, and the size of its elements.
    fn variable(&self, name: &'a str) -> Option<(Space, Expr<'a>, u64)> {
        let (place, element_bytes) = match (
            self.function.scopes.borrow().find(name),
            self.module_symbol(name),
        ) {
            (
                Some((
                    _,
                    Binding::Memory {
                        place,
                        element_bytes,
                        ..
                    },
                )),
                _,
            ) => (place, element_bytes),
            (_, Some(Symbol::Variable(index))) => {
                let context = self.function.context;
                let variable = &context.source.variables[index as usize];
                let element_bytes = variable.element_bytes.into();
                let place = match variable.space {
                    StateSpace::Shared => Place::Shared(context.shared_variable(index)),
                    StateSpace::Local => {
                        let offset = context.module_locals.offset(index);
                        let address = self.function.module_locals? + offset;
                        return Some((Space::Local, address, element_bytes));
                    }
                    space => {
                        context.note_use(index);
                        let space = if space == StateSpace::Global {
                            Space::Global
                        } else {
                            Space::Constant
                        };
                        return Some((
                            space,
                            self.hidden(Hidden::Variable(variable.id)),
                            element_bytes,
                        ));
                    }
                };
                (place, element_bytes)
            }
            _ => return None,
        };
        let (space, address) = match place {
            Place::Local(slot) => (
                Space::Local,
                self.b.op(Op::SlotAddress(slot), Type::I32, &[]),
            ),
            Place::Shared(array) => (
                Space::Shared,
                self.b.op(Op::SharedAddress(array), Type::I32, &[]),
            ),
            Place::Lent(address) => (Space::Local, self.b.get(address)),
            Place::Argument(offset) => (
                Space::Constant,
                self.b.op(Op::Arguments, Type::I64, &[]) + offset,
            ),
        };
        Some((space, address, element_bytes))
    }

    /// What a name that is no register stands for: an address, or a texture or surface object.
    pub fn symbol_value(&self, name: &Name<'a>, ty: Type) -> Result<Expr<'a>> {
        let source = self.function.context.source;
        let is_reference = |index: u32| {
            matches!(
                source.variables[index as usize].space,
                StateSpace::TextureReference | StateSpace::SurfaceReference
            )
        };
        match (self.variable(name.text), self.module_symbol(name.text)) {
            (Some((_, address, _)), Some(Symbol::Variable(index))) if is_reference(index) => {
                Ok(self.b.load(Space::Constant, Type::I64, address))
            }
            (Some((Space::Constant, address, _)), Some(Symbol::Variable(_))) if ty == Type::I32 => {
                self.function.context.note_short_constants();
                Ok(address.low())
            }
            (Some((_, address, _)), _) if address.ty() == Type::I64 && ty != Type::I64 => {
                Err(self.unsupported(format!("a short address of `{}`", name.text)))
            }
            (Some((_, address, _)), _) => Ok(address),
            (None, Some(Symbol::Function(index))) => {
                Ok(self.b.i64(source.functions[index as usize].address))
            }
            (None, Some(Symbol::FunctionAddress(address))) => Ok(self.b.i64(address)),
            (None, None) if ptx_syntax::SYSTEM_CALLS.contains(&name.text) => {
                Err(self.unsupported(format!("the address of `{}`", name.text)))
            }
            (None, _) => Err(self.invalid(format!("`{}` is not declared", name.text))),
        }
    }

    /// What an address operand holds, and its space if it names a variable.
    pub fn location(&self, operand: &'a Operand<'a>) -> Result<(Option<Space>, Expr<'a>)> {
        match operand {
            Operand::Address(parts) if let [inner] = &parts[..] => self.location(inner),
            Operand::Constant(_) => Ok((None, self.read(operand, DataType::B64, Fit::Exact)?)),
            Operand::Name(name) => match (self.register_bits(name)?, self.variable(name.text)) {
                (Some(bits), _) if matches!(bits.ty(), Type::I16 | Type::I32 | Type::I64) => Ok((
                    None,
                    bits.to(Type::int(bits.ty().bits().max(32))) + name.offset,
                )),
                (Some(_), _) => Err(self.invalid(format!("`{}` can't hold an address", name.text))),
                (None, Some((space, address, _))) => Ok((Some(space), address + name.offset)),
                (None, None) => Ok((None, self.symbol_value(name, Type::I64)?)),
            },
            Operand::Element(array, index) => match self.variable(array) {
                Some((space, address, element_bytes)) => {
                    let index = self.location(index)?.1.resize(address.ty(), Sign::Signed);
                    Ok((Some(space), address + index * element_bytes))
                }
                _ => Err(self.invalid(format!("`{array}` is not an array"))),
            },
            _ => Err(self.invalid("expected an address")),
        }
    }

    /// Restores the full address of a `.const` location, which PTX may keep in 32 bits. A module's
    /// constants are contiguous, so the address of any of them gives the high half.
    pub fn widen_constant(&self, address: Expr<'a>) -> Expr<'a> {
        let context = self.function.context;
        if !self.syntax.modifiers.contains(&"const") {
            return address;
        }
        if address.ty() == Type::I32 {
            context.note_short_constants();
        }
        let is_short = context.state.borrow().short_constants;
        let mut variables = context.source.variables.iter();
        match is_short.then(|| variables.find(|it| it.space == StateSpace::Const)) {
            Some(Some(neighbour)) => {
                let base = self.hidden(Hidden::Variable(neighbour.id));
                let low = address.to(Type::I32);
                // Not the sum itself, which `zluda sanitize` would take for an access to the neighbour.
                low.concat((base + (low - base.low()).resize(Type::I64, Sign::Signed)).high())
            }
            _ => address,
        }
    }

    /// An address operand of an instruction with the given space modifier, and its real space.
    pub fn address(&self, index: usize, stated: Option<Space>) -> Result<(Space, Expr<'a>)> {
        let operand = self.operand(index)?;
        self.require(
            matches!(operand, Operand::Address(_) | Operand::Element(..)),
            "an address stands in brackets",
        )?;
        let (named, address) = self.location(operand)?;
        let is_parameter = self
            .syntax
            .modifiers
            .iter()
            .any(|modifier| modifier.starts_with("param"));
        let agrees = named
            .zip(stated)
            .is_none_or(|(named, stated)| named == stated || is_parameter);
        self.require(agrees, "the variable is in another state space")?;
        let space = named.or(stated).unwrap_or(Space::Generic);
        let address = self.widen_constant(address);
        if space.address_type() == Type::I64 && address.ty() != Type::I64 {
            return Err(self.unsupported("a 32-bit address in this state space"));
        }
        Ok((space, address.to(space.address_type())))
    }

    /// An address that must be in shared memory, although it may be given as a generic one.
    pub fn shared_address(&self, index: usize, stated: Option<Space>) -> Result<Expr<'a>> {
        let (space, address) = self.address(index, stated)?;
        self.require(
            matches!(space, Space::Shared | Space::Generic),
            "it works on shared memory",
        )?;
        Ok(address.to(Type::I32))
    }
}
