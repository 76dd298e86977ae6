//! Indexes one PTX text: finds its functions and variables without parsing function bodies.

use crate::ast::{Bounds, Declaration, Storage};
use crate::declaration::Linkage;
use crate::error::{count_lines, printable};
use crate::initializer::{Address, Initializer, Reader, read_unresolved, skip_initializer};
use crate::lexer::Token;
use crate::parser::Parser;
use crate::{Error, Result, legacy, limits};
use memchr::memmem::Finder;
use ptx_abi::{CompileError, ErrorKind, Parameter, StateSpace};
use std::ops::Range;
use std::sync::LazyLock;

const NEWEST_MAJOR_VERSION: u32 = 9;
const PATH_CHARACTERS: usize = 4096;

/// A separately compiled PTX text, and where its functions and variables lie.
#[derive(Debug)]
pub struct Unit {
    pub(crate) text: String,
    pub(crate) version: (u32, u32),
    pub(crate) target: u32,
    pub(crate) functions: Vec<FunctionEntry>,
    pub(crate) variables: Vec<VariableEntry>,
    /// Each alias, and what it stands for.
    pub(crate) aliases: Vec<(String, String)>,
    /// The number and path of each `.file`.
    pub(crate) files: Vec<(u32, String)>,
    /// The total length of the names that variable ranges have expanded to so far.
    range_bytes: usize,
}

#[derive(Debug)]
pub struct FunctionEntry {
    pub name: String,
    pub linkage: Linkage,
    /// `None` for a declaration.
    pub definition: Option<Range<usize>>,
    pub line: u32,
    /// For a kernel, its parameters and launch bounds.
    pub launch: Option<(Vec<Parameter>, Bounds)>,
    /// The unit's variables that are declared in its body.
    pub own_variables: Range<usize>,
}

#[derive(Debug)]
pub struct VariableEntry {
    pub name: String,
    pub linkage: Linkage,
    pub space: StateSpace,
    pub size: u64,
    pub align: u32,
    pub element_bytes: u32,
    pub managed: bool,
    /// The offset of its name.
    pub at: usize,
    /// The offset of its declaration's directives, if it has an initialiser.
    pub initialized: Option<usize>,
}

impl Unit {
    /// Reads the header and the declarations, but no function's body.
    pub fn index(text: impl Into<Vec<u8>>) -> std::result::Result<Self, CompileError> {
        let mut bytes: Vec<u8> = text.into();
        if bytes.len() > limits::UNIT_BYTES {
            let message = format!("a module has at most {} bytes of PTX", limits::UNIT_BYTES);
            return Err(CompileError::new(ErrorKind::Limit, message));
        }
        bytes.truncate(
            bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1),
        );
        // Beside line feeds, a carriage return is only a blank, as for NVIDIA's assembler.
        if memchr::memchr(b'\n', bytes.trim_ascii_end()).is_none() {
            (bytes.iter_mut().filter(|byte| **byte == b'\r')).for_each(|byte| *byte = b'\n');
        }
        // Only comments and strings may hold other bytes than ASCII, and neither affects the code.
        let mut text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        let (functions, variables, aliases) = Default::default();
        let mut unit = Self {
            text: String::new(),
            version: (0, 0),
            target: 0,
            functions,
            variables,
            aliases,
            files: Vec::new(),
            range_bytes: 0,
        };
        unit.read(&mut text)
            .map_err(|error| error.locate(&text, 1))?;
        unit.text = text;
        Ok(unit)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The major and minor of `.version`.
    pub fn version(&self) -> (u32, u32) {
        self.version
    }

    /// The number in `.target`, such as 80.
    pub fn target(&self) -> u32 {
        self.target
    }

    fn read(&mut self, text: &mut String) -> Result<()> {
        let mut header = Parser::new(text, 0)?;
        self.read_header(&mut header)?;
        let header_end = header.at;
        if legacy::is_old(self.version, self.target) {
            *text = legacy::modernise(text, self.version, self.target)?;
        }
        let parser = &mut Parser::new(text, header_end)?;
        let (mut line, mut counted) = (1, 0);
        while parser.token != Token::End {
            let start = parser.at;
            let linkage = parser.linkage()?;
            match parser.token {
                Token::Dotted("entry" | "func") => {
                    line += count_lines(&text[counted..start]);
                    counted = start;
                    self.read_function(text, parser, linkage, start, line)?;
                }
                Token::Dotted("file") => self.read_file(text, parser)?,
                Token::Dotted("pragma") | Token::Punctuation(";") => parser.skip_statement()?,
                Token::Dotted("target") => parser
                    .advance()
                    .and_then(|_| parser.separated(Parser::name))
                    .map(drop)?,
                Token::Dotted("section") => {
                    while matches!(parser.token, Token::Dotted(_) | Token::Name(_)) {
                        parser.advance()?;
                    }
                    parser.skip_braces()?;
                }
                Token::Dotted("alias") => {
                    parser.advance()?;
                    let alias = parser.name()?.to_owned();
                    parser.expect(",")?;
                    self.aliases.push((alias, parser.name()?.to_owned()));
                }
                Token::Dotted(_) => self.read_variables(parser, linkage, |name, _| name.into())?,
                _ => return Err(parser.expected("a directive")),
            }
        }
        Ok(())
    }

    fn read_file(&mut self, text: &str, parser: &mut Parser<'_>) -> Result<()> {
        parser.advance()?;
        if let (Some(number), Token::Text) = (parser.take_decimal()?, parser.token) {
            let path = text[parser.at..parser.token_end()].trim_matches('"');
            let path = path.replace(r"\\", r"\");
            (self.files).push((number, printable(path.chars().take(PATH_CHARACTERS))));
        }
        parser.skip_source_position().map(drop)
    }

    fn read_header(&mut self, parser: &mut Parser<'_>) -> Result<()> {
        if !parser.take(Token::Dotted("version"))? {
            return Err(parser.expected("`.version`, with which PTX starts"));
        }
        let version = match parser.token {
            Token::Number(text) => text
                .split_once('.')
                .and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?))),
            _ => None,
        };
        self.version = version.ok_or_else(|| parser.expected("a version such as 8.0"))?;
        if self.version.0 > NEWEST_MAJOR_VERSION {
            let (major, minor) = self.version;
            let message = format!(
                "PTX {major}.{minor} is newer than {NEWEST_MAJOR_VERSION}.x: use an older toolkit"
            );
            return Err(Error::new(ErrorKind::Version, parser.at, message));
        }
        parser.advance()?;
        if !parser.take(Token::Dotted("target"))? {
            return Err(parser.expected("`.target`"));
        }
        let at = parser.at;
        let number = |name: &str| {
            let digits = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
            digits.trim_end_matches(['a', 'f']).parse().ok()
        };
        let target = parser.separated(Parser::name)?.into_iter().find_map(number);
        self.target =
            target.ok_or_else(|| Error::invalid(at, "expected a target such as `sm_80`"))?;
        let at = parser.at;
        if parser.take(Token::Dotted("address_size"))? && parser.count()? != 64 {
            return Err(Error::new(
                ErrorKind::Unsupported,
                at,
                "only `.address_size 64` is supported",
            ));
        }
        Ok(())
    }

    fn read_function(
        &mut self,
        text: &str,
        parser: &mut Parser<'_>,
        linkage: Linkage,
        start: usize,
        line: u32,
    ) -> Result<()> {
        let header = parser.header()?;
        let launch = if header.is_kernel {
            Some((header.signature.layout()?, header.bounds))
        } else {
            None
        };
        let body = parser.at;
        let definition = if parser.is("{") {
            Some(start..parser.skip_braces()?)
        } else {
            None
        };
        if parser.token == Token::End && definition.is_none() {
            return Err(parser.expected("a body"));
        }
        let first_variable = self.variables.len();
        if let Some(definition) = &definition {
            self.read_own_variables(&text[..definition.end], header.name, start, body)?;
        }
        self.functions.push(FunctionEntry {
            own_variables: first_variable..self.variables.len(),
            name: header.name.to_owned(),
            linkage,
            definition,
            line,
            launch,
        });
        Ok(())
    }

    /// The driver allocates `.global` and `.const` variables wherever they are declared. Few bodies
    /// have any, so a quick search comes before reading one.
    fn read_own_variables(
        &mut self,
        text: &str,
        function: &str,
        start: usize,
        body: usize,
    ) -> Result<()> {
        static DIRECTIVES: LazyLock<[Finder<'_>; 2]> =
            LazyLock::new(|| [".global", ".const"].map(Finder::new));
        let bytes = &text.as_bytes()[body..];
        if DIRECTIVES
            .iter()
            .flat_map(|finder| finder.find_iter(bytes))
            .all(|at| bytes[at - 1].is_ascii_alphanumeric())
        {
            return Ok(());
        }
        let parser = &mut Parser::new(text, body)?;
        while parser.token != Token::End {
            if matches!(
                parser.advance()?,
                Token::Punctuation(";" | "{" | "}" | ":") | Token::Number(_)
            ) {
                while matches!(parser.token, Token::Dotted("global" | "const")) {
                    self.read_variables(parser, Linkage::Private, |name, at| {
                        own_variable_name(function, at - start, name)
                    })?;
                }
            }
        }
        Ok(())
    }

    /// `symbol` is given a variable's name and offset.
    fn read_variables<'a>(
        &mut self,
        parser: &mut Parser<'a>,
        linkage: Linkage,
        symbol: impl Fn(&str, usize) -> String,
    ) -> Result<()> {
        let start = parser.at;
        let specifiers = parser.specifiers()?;
        let space = match specifiers.storage {
            Storage::Global => StateSpace::Global,
            Storage::Const => StateSpace::Const,
            Storage::Shared => StateSpace::Shared,
            Storage::Local => StateSpace::Local,
            Storage::Texture => StateSpace::TextureReference,
            Storage::Surface => StateSpace::SurfaceReference,
            Storage::Reg | Storage::Param => {
                return Err(Error::invalid(start, "this belongs inside a function"));
            }
        };
        let read = |parser: &mut Parser<'a>| {
            let mut declaration = parser.declarator(&specifiers)?;
            let assigned = parser.accept("=")?;
            if assigned && declaration.range.is_some() {
                let message = "a range of variables has no initialiser";
                return Err(Error::invalid(declaration.at, message));
            }
            let initialized = assigned && matches!(space, StateSpace::Global | StateSpace::Const);
            if initialized && declaration.dimensions.first() == Some(&0) {
                size_from_initializer(parser, &mut declaration)?;
            } else if assigned && (matches!(space, StateSpace::Shared | StateSpace::Local)) {
                return Err(Error::invalid(
                    declaration.at,
                    "only `.global` and `.const` variables have initialisers",
                ));
            } else if assigned {
                skip_initializer(parser, &declaration)?;
            }
            let Declaration {
                name,
                align,
                managed,
                at,
                ..
            } = declaration;
            let (size, initialized) = (declaration.bytes(), initialized.then_some(start));
            let entry = VariableEntry {
                name: symbol(name, at),
                linkage,
                space,
                size,
                element_bytes: declaration.element_bytes() as u32,
                align,
                managed,
                at,
                initialized,
            };
            self.add_variables(entry, declaration.range)
        };
        parser.until(";", read).map(drop)
    }

    fn add_variables(&mut self, entry: VariableEntry, range: Option<u32>) -> Result<()> {
        let Some(count) = range else {
            self.variables.push(entry);
            return Ok(());
        };
        for number in 0..count {
            let name = format!("{}{number}", entry.name);
            self.range_bytes += name.len();
            if self.range_bytes > limits::RANGE_NAME_BYTES {
                let most = limits::RANGE_NAME_BYTES;
                let message = format!("a module's ranges stand for at most {most} bytes of names");
                return Err(Error::new(ErrorKind::Limit, entry.at, message));
            }
            self.variables.push(VariableEntry { name, ..entry });
        }
        Ok(())
    }

    pub(crate) fn initializer(
        &self,
        variable: &VariableEntry,
        resolve: &mut dyn FnMut(&str) -> Option<Address>,
    ) -> std::result::Result<Initializer, CompileError> {
        let (Some(start), name) = (variable.initialized, variable.at) else {
            return Ok(Initializer::default());
        };
        let mut read = || {
            let specifiers = Parser::new(&self.text, start)?.specifiers()?;
            let parser = &mut Parser::new(&self.text, name)?;
            let declaration = &parser.declarator(&specifiers)?;
            parser.expect("=")?;
            let initializer = Reader {
                parser,
                declaration,
                resolve,
            }
            .read()?;
            if initializer.bytes.len() as u64 > variable.size {
                return Err(Error::invalid(
                    name,
                    "the initialiser is longer than its variable",
                ));
            }
            Ok(initializer)
        };
        read().map_err(|error: Error| error.locate(&self.text, 1))
    }
}

/// The symbol of a `.global` or `.const` variable that is declared at this offset of a function's text.
/// It ends with the name.
pub fn own_variable_name(function: &str, at: usize, name: &str) -> String {
    format!("{function}:{at}:{name}")
}

fn size_from_initializer<'a>(
    parser: &mut Parser<'a>,
    declaration: &mut Declaration<'a>,
) -> Result<()> {
    let bytes = read_unresolved(parser, declaration)?.bytes.len() as u64;
    declaration.dimensions[0] = 1;
    declaration.dimensions[0] = bytes.div_ceil(declaration.bytes().max(1));
    Ok(())
}
