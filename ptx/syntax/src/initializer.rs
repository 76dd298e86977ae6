//! The first contents of variables.

use crate::ast::Declaration;
use crate::lexer::Token;
use crate::parser::Parser;
use crate::{Error, Result, limits};
use ptx_abi::ErrorKind;

/// The start of a variable. The rest of it is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initializer {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// `size` bytes at `offset` take `(the variable's address + addend) >> shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: usize,
    pub size: usize,
    pub variable: u32,
    pub addend: i64,
    pub shift: u32,
}

impl Initializer {
    /// The bytes, with the addresses of other variables filled in.
    pub fn relocate(mut self, address_of: impl Fn(u32) -> u64) -> Vec<u8> {
        for at in self.relocations {
            let value = address_of(at.variable).wrapping_add_signed(at.addend) >> at.shift;
            self.bytes[at.offset..][..at.size].copy_from_slice(&value.to_le_bytes()[..at.size]);
        }
        self.bytes
    }
}

/// What a name in an initialiser stands for.
pub enum Address {
    Variable(u32),
    Known(u64),
}

pub struct Reader<'a, 'r> {
    pub parser: &'r mut Parser<'a>,
    pub declaration: &'r Declaration<'a>,
    pub resolve: &'r mut dyn FnMut(&str) -> Option<Address>,
}

impl Reader<'_, '_> {
    /// Reads what follows `=`.
    pub fn read(mut self) -> Result<Initializer> {
        let mut shape = self.declaration.dimensions.to_vec();
        shape.extend(Some(u64::from(self.declaration.vector)).filter(|&length| length > 1));
        let mut result = Initializer::default();
        self.aggregate(&shape, 0, &mut result)?;
        Ok(result)
    }

    /// Reads a part with the given dimensions, which starts at element `start`.
    fn aggregate(&mut self, shape: &[u64], start: u64, result: &mut Initializer) -> Result<()> {
        let Some((&length, inner)) = shape.split_first() else {
            return self.scalar(start, result);
        };
        let stride = inner
            .iter()
            .fold(1, |product: u64, &count| product.saturating_mul(count));
        self.parser.expect("{")?;
        let mut used = 0u64;
        while !self.parser.accept("}")? {
            if length != 0 && used >= length.saturating_mul(stride) {
                return Err(Error::invalid(
                    self.parser.at,
                    "the initialiser is longer than its variable",
                ));
            }
            // Inner braces may be left out.
            let (part, step) = if self.parser.is("{") {
                (inner, stride)
            } else {
                (&[][..], 1)
            };
            self.aggregate(part, start.saturating_add(used), result)?;
            used = used.saturating_add(step);
            if !self.parser.is("}") {
                self.parser.expect(",")?;
            }
        }
        Ok(())
    }

    fn scalar(&mut self, index: u64, result: &mut Initializer) -> Result<()> {
        let (at, ty) = (self.parser.at, self.declaration.ty);
        if index >= limits::INITIALIZED_BYTES / u64::from(ty.bytes()) {
            let message = format!(
                "an initialiser has at most {} bytes",
                limits::INITIALIZED_BYTES
            );
            return Err(Error::new(ErrorKind::Limit, at, message));
        }
        let (offset, size) = (
            index as usize * ty.bytes() as usize,
            ty.bytes().min(8) as usize,
        );
        // `0xff00(name)` takes one byte of an address.
        let masked = matches!(self.parser.token, Token::Number(_))
            && self.parser.peek()? == Token::Punctuation("(");
        let mut shift = 0;
        if masked {
            shift = self.parser.integer()?.trailing_zeros().min(56);
            self.parser.expect("(")?;
        }
        let bits = if matches!(self.parser.token, Token::Name(name) if name != "WARP_SZ") {
            match self.address()? {
                (Address::Known(address), addend) => address.wrapping_add_signed(addend),
                (Address::Variable(variable), addend) => {
                    result.relocations.push(Relocation {
                        offset,
                        size,
                        variable,
                        addend,
                        shift,
                    });
                    0
                }
            }
        } else {
            let constant = self.parser.expression()?.bits(ty);
            constant
                .ok_or_else(|| Error::invalid(at, "this value does not have the variable's type"))?
        };
        if masked {
            self.parser.expect(")")?;
        }
        if result.bytes.len() < offset + size {
            result.bytes.resize(offset + size, 0);
        }
        result.bytes[offset..][..size].copy_from_slice(&(bits >> shift).to_le_bytes()[..size]);
        Ok(())
    }

    fn address(&mut self) -> Result<(Address, i64)> {
        let at = self.parser.at;
        let mut name = self.parser.name()?;
        if name == "generic" && self.parser.accept("(")? {
            name = self.parser.name()?;
            self.parser.expect(")")?;
        }
        let address = (self.resolve)(name)
            .ok_or_else(|| Error::invalid(at, format!("`{name}` has no address")))?;
        Ok((address, self.parser.offset()?))
    }
}
