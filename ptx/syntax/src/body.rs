//! The statements of a function.

use crate::ast::{Function, Header, Instruction, Name, Operand, Statement, Storage};
use crate::declaration::storage;
use crate::initializer::skip_initializer;
use crate::lexer::Token;
use crate::parser::Parser;
use crate::{Result, limits};

/// Parses a definition up to its body.
pub fn parse_header(text: &str) -> Result<Header<'_>> {
    let mut parser = Parser::new(text, 0)?;
    parser.linkage()?;
    parser.header()
}

/// Parses a whole definition, as [`ptx_abi::FunctionSource::text`] holds it.
pub fn parse_function(text: &str) -> Result<Function<'_>> {
    let mut parser = Parser::new(text, 0)?;
    parser.linkage()?;
    let header = parser.header()?;
    parser.expect("{")?;
    let mut body = vec![Statement::Open];
    let mut depth = 1;
    while depth > 0 {
        if parser.is("{") && depth == limits::NESTING {
            return Err(parser.too_deep());
        }
        if parser.accept("{")? {
            depth += 1;
            body.push(Statement::Open);
        } else if parser.accept("}")? {
            depth -= 1;
            body.push(Statement::Close);
        } else if !parser.accept(";")? {
            parser.statement(&mut body)?;
        }
    }
    Ok(Function { header, body })
}

impl<'a> Parser<'a> {
    fn statement(&mut self, body: &mut Vec<Statement<'a>>) -> Result<()> {
        let at = self.at;
        match self.token {
            Token::Dotted("loc") => {
                self.advance()?;
                let place = self.take_source_place()?;
                let inlined_at = self.skip_source_position()?;
                body.extend(place.map(|place| Statement::SourceLine { place, inlined_at }));
            }
            Token::Dotted("file") => {
                self.advance()?;
                self.skip_source_position()?;
            }
            Token::Dotted("pragma") => self.skip_statement()?,
            Token::Dotted(directive)
                if matches!(directive, "extern" | "align") || storage(directive).is_some() =>
            {
                self.linkage()?;
                let specifiers = self.specifiers()?;
                let declare = |parser: &mut Self| {
                    let declaration = parser.declarator(&specifiers)?;
                    if matches!(declaration.storage, Storage::Global | Storage::Const)
                        && parser.accept("=")?
                    {
                        skip_initializer(parser, &declaration)?;
                    }
                    Ok(Statement::Declare(declaration))
                };
                body.extend(self.until(";", declare)?);
            }
            Token::Name(name) => {
                self.advance()?;
                if self.accept(":")? {
                    body.extend(self.labelled(name, at)?);
                } else {
                    body.push(self.instruction(at, None, name)?);
                }
            }
            Token::Punctuation("@") => {
                self.advance()?;
                let negated = self.accept("!")?;
                let guard = Name {
                    text: self.name()?,
                    negated,
                    ..Name::default()
                };
                let opcode = self.name()?;
                body.push(self.instruction(at, Some(guard), opcode)?);
            }
            _ => return Err(self.expected("an instruction, a label or a declaration")),
        }
        Ok(())
    }

    fn labelled(&mut self, name: &'a str, at: usize) -> Result<Option<Statement<'a>>> {
        if self.take(Token::Dotted("branchtargets"))? {
            return Ok(Some(Statement::BranchTargets(
                name,
                self.until(";", Self::name)?,
            )));
        }
        // These can be skipped: an indirect call's operands give all that is needed.
        if matches!(self.token, Token::Dotted("callprototype" | "calltargets")) {
            return self.skip_statement().map(|()| None);
        }
        Ok(Some(Statement::Label(name, at)))
    }

    fn instruction(
        &mut self,
        at: usize,
        guard: Option<Name<'a>>,
        opcode: &'a str,
    ) -> Result<Statement<'a>> {
        let mut instruction = Instruction {
            at,
            guard,
            opcode,
            modifiers: Default::default(),
            operands: Vec::new(),
        };
        while let Token::Dotted(modifier) = self.token {
            instruction.modifiers.push(modifier);
            self.advance()?;
        }
        instruction.operands = self.until(";", |parser| {
            if opcode == "call" && parser.accept("(")? {
                return parser.until(")", Self::operand).map(Operand::List);
            }
            let first = parser.operand()?;
            if !parser.accept("|")? {
                return Ok(first);
            }
            Ok(Operand::Pair(Box::new([first, parser.operand()?])))
        })?;
        Ok(Statement::Instruction(instruction))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let is_name = |token| matches!(token, Token::Name(name) if name != "WARP_SZ");
        if self.accept("{")? {
            return self
                .nested(|parser| parser.until("}", Self::operand))
                .map(Operand::List);
        }
        if self.accept("[")? {
            let parts = self.nested(|parser| parser.until("]", Self::operand))?;
            self.take(Token::Dotted("unified"))?;
            return Ok(Operand::Address(parts));
        }
        if self.take(Token::Name("_"))? {
            return Ok(Operand::Sink);
        }
        let negated = (self.is("!") || self.is("-")) && is_name(self.peek()?);
        if negated {
            self.advance()?;
        }
        if !is_name(self.token) {
            return self.expression().map(Operand::Constant);
        }
        let mut name = Name {
            text: self.name()?,
            negated,
            ..Name::default()
        };
        if self.accept("[")? {
            let index = self.nested(Self::operand)?;
            return self
                .expect("]")
                .map(|()| Operand::Element(name.text, Box::new(index)));
        }
        if let Token::Dotted(selector) = self.token {
            name.selector = selector;
            self.advance()?;
        }
        name.offset = self.offset()?;
        Ok(Operand::Name(name))
    }

    /// The `+ 4` that may follow a name.
    pub(crate) fn offset(&mut self) -> Result<i64> {
        Ok(if self.is("+") || self.is("-") {
            self.integer()? as i64
        } else {
            0
        })
    }
}
