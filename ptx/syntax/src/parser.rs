//! A cursor over tokens, which the grammar's files extend.

use crate::ast::SourcePlace;
use crate::lexer::{Lexer, Token};
use crate::{Error, Result, limits};
use ptx_abi::ErrorKind;

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    /// The offset of `token`.
    pub at: usize,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, position: usize) -> Result<Self> {
        let mut lexer = Lexer::new(text, position);
        let (token, at) = lexer.next()?;
        Ok(Self {
            lexer,
            token,
            at,
            depth: 0,
        })
    }

    /// Gives the current token, and reads the next.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        let current = self.token;
        (self.token, self.at) = self.lexer.next()?;
        Ok(current)
    }

    pub fn peek(&self) -> Result<Token<'a>> {
        Ok(self.lexer.clone().next()?.0)
    }

    pub fn is(&self, punctuation: &str) -> bool {
        self.token == Token::Punctuation(punctuation)
    }

    pub fn take(&mut self, token: Token<'_>) -> Result<bool> {
        Ok(self.token == token && self.advance().map(|_| true)?)
    }

    pub fn accept(&mut self, punctuation: &str) -> Result<bool> {
        self.take(Token::Punctuation(punctuation))
    }

    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.accept(punctuation)? {
            Ok(())
        } else {
            Err(self.expected(&format!("`{punctuation}`")))
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.token {
            Token::Name(text) | Token::Number(text) | Token::Punctuation(text) => {
                format!("`{text:.80}`")
            }
            Token::Dotted(text) => format!("`.{text:.80}`"),
            Token::Text => "a string".to_owned(),
            Token::End => "the end of the text".to_owned(),
        };
        Error::invalid(self.at, format!("expected {what}, found {found}"))
    }

    pub fn name(&mut self) -> Result<&'a str> {
        match self.token {
            Token::Name(name) => self.advance().map(|_| name),
            _ => Err(self.expected("a name")),
        }
    }

    /// One item or more, with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items with commas between, up to and with the closing punctuation.
    pub fn until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.is(close) {
            Vec::new()
        } else {
            self.separated(item)?
        };
        self.expect(close)?;
        Ok(items)
    }

    pub fn too_deep(&self) -> Error {
        Error::new(
            ErrorKind::Limit,
            self.at,
            format!("this is nested more than {} deep", limits::NESTING),
        )
    }

    /// Parses a recursive construct, with a depth limit that prevents stack overflow.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Skips from `{` past its match, and gives the offset after that.
    pub fn skip_braces(&mut self) -> Result<usize> {
        if !self.is("{") {
            return Err(self.expected("`{`"));
        }
        self.lexer.skip_braces()?;
        let end = self.lexer.position();
        self.advance()?;
        Ok(end)
    }

    /// Skips past the next semicolon.
    pub fn skip_statement(&mut self) -> Result<()> {
        while !self.is(";") && self.token != Token::End {
            self.advance()?;
        }
        self.expect(";")
    }

    /// The offset after `token`.
    pub fn token_end(&self) -> usize {
        self.lexer.position()
    }

    /// Takes the token if it is a plain number, as those of `.file` and `.loc` are.
    pub fn take_decimal(&mut self) -> Result<Option<u32>> {
        match self.token {
            Token::Number(digits) => self.advance().map(|_| digits.parse().ok()),
            _ => Ok(None),
        }
    }

    pub fn take_source_place(&mut self) -> Result<Option<SourcePlace>> {
        let (file, line) = (self.take_decimal()?, self.take_decimal()?);
        let column = self.take_decimal()?.unwrap_or(0);
        Ok((file.zip(line)).map(|(file, line)| SourcePlace { file, line, column }))
    }

    /// Skips the remaining operands of `.file` or `.loc`, which end with no semicolon. Gives the place
    /// that `inlined_at` names.
    pub fn skip_source_position(&mut self) -> Result<Option<SourcePlace>> {
        let mut inlined_at = None;
        loop {
            match self.token {
                Token::Number(_) | Token::Text | Token::Punctuation("," | "+") => {}
                Token::Name("inlined_at") => {
                    self.advance()?;
                    inlined_at = self.take_source_place()?;
                    continue;
                }
                Token::Name("function_name") => drop(self.advance()?),
                _ => return Ok(inlined_at),
            }
            self.advance()?;
        }
    }
}
