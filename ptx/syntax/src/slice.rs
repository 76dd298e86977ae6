//! Extracts one kernel and all that it reaches from a program, by following the names in function bodies.

use crate::lexer::{Lexer, Token};
use crate::program::{Definition, Program, SYSTEM_CALLS, function_address};
use crate::{Error, device_runtime};
use ptx_abi::{
    CompileError, ErrorKind, FunctionSource, KernelSource, Symbol, UnitSource, VariableSource,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
enum Mention<'a> {
    Name {
        name: &'a str,
        at: usize,
        definition: Definition,
        called: bool,
    },
    IndirectCall,
}

impl Program {
    /// The module-level names in a function's body. Text that can't be read ends the list: the
    /// parser reports it, if the function is ever compiled.
    fn mentions(&self, function: u32) -> Vec<Mention<'_>> {
        let (unit, entry, text) = self.function(function);
        let mut lexer = Lexer::new(text, 0);
        let own = self.units[unit].variables[entry.own_variables.clone()].iter();
        let own = own.filter_map(|variable| self.scopes[unit].get_key_value(&variable.name));
        let mut found: Vec<_> = own
            .map(|(name, &definition)| Mention::Name {
                name,
                at: 0,
                definition,
                called: false,
            })
            .collect();
        let (mut in_body, mut awaiting_callee) = (false, false);
        while let Ok((token, at)) = lexer.next() {
            match token {
                Token::End => break,
                Token::Punctuation("{") => in_body = true,
                Token::Name("call") => awaiting_callee = true,
                Token::Punctuation(";") if std::mem::take(&mut awaiting_callee) => {
                    found.push(Mention::IndirectCall)
                }
                Token::Name(name)
                    if in_body && let Some(&definition) = self.scopes[unit].get(name) =>
                {
                    let called = !matches!(definition, Definition::Variable(_))
                        && std::mem::take(&mut awaiting_callee);
                    found.push(Mention::Name {
                        name,
                        at,
                        definition,
                        called,
                    });
                }
                _ => {}
            }
        }
        found
    }

    fn undefined(&self, function: u32, name: &str, at: usize) -> CompileError {
        let (_, entry, text) = self.function(function);
        let error = if device_runtime::is_reserved(name) {
            let message =
                format!("`{name}` is a part of CUDA's device runtime that is not supported");
            Error::new(ErrorKind::Unsupported, at, message)
        } else {
            Error::new(
                ErrorKind::Link,
                at,
                format!("`{name}` is declared, but no linked unit defines it"),
            )
        };
        error.locate(text, entry.line)
    }

    pub(crate) fn check_missing(&self) -> Result<(), CompileError> {
        let unexpected = |name: &str, definition| {
            definition == Definition::Missing
                && !SYSTEM_CALLS.contains(&name)
                && !device_runtime::is_reserved(name)
        };
        let suspect: Vec<bool> = self
            .scopes
            .iter()
            .map(|scope| {
                scope
                    .iter()
                    .any(|(name, &definition)| unexpected(name, definition))
            })
            .collect();
        for function in
            (0..self.functions.len() as u32).filter(|&function| suspect[self.function(function).0])
        {
            for mention in self.mentions(function) {
                if let Mention::Name {
                    name,
                    at,
                    definition,
                    ..
                } = mention
                    && unexpected(name, definition)
                {
                    return Err(self.undefined(function, name, at));
                }
            }
        }
        Ok(())
    }

    /// The functions that an indirect call may reach, in order. Finding them reads every body.
    fn address_taken(&self) -> &[u32] {
        self.address_taken.get_or_init(|| {
            let mut taken = Vec::new();
            for mention in
                (0..self.functions.len() as u32).flat_map(|function| self.mentions(function))
            {
                if let Mention::Name {
                    definition: Definition::Function(function),
                    called: false,
                    ..
                } = mention
                {
                    taken.push(function);
                }
            }
            for variable in 0..self.variables().len() as u32 {
                // A bad initialiser is reported when its variable is allocated.
                let _ = self.read_initializer(variable, |function| taken.push(function));
            }
            taken.retain(|&function| self.function(function).1.launch.is_none());
            taken.sort_unstable();
            taken.dedup();
            taken
        })
    }

    /// The kernel with this index in [`kernels`](Self::kernels), and all that it reaches.
    pub fn kernel_source(&self, kernel: usize) -> Result<KernelSource, CompileError> {
        let kernel = &self.kernels()[kernel];
        self.slice(vec![kernel.function], false)
            .map_err(|error| error.in_kernel(&kernel.name))
    }

    /// The kernels that this one may launch: those that its functions or its variables' initial values name.
    pub fn kernels_named_in(&self, source: &KernelSource) -> Vec<usize> {
        let symbols = source.units.iter().flat_map(|unit| &unit.symbols);
        let mut addresses = Vec::from_iter(symbols.filter_map(|(_, symbol)| match *symbol {
            Symbol::FunctionAddress(address) => Some(address),
            Symbol::Function(number) => Some(source.functions[number as usize].address),
            Symbol::Variable(_) => None,
        }));
        for variable in &source.variables {
            let _ = self.read_initializer(variable.id, |it| addresses.push(function_address(it)));
        }
        addresses.sort_unstable();
        addresses.dedup();
        (addresses.iter().filter_map(|&it| self.kernel_at(it))).collect()
    }

    /// Every function of the program, for checking it whole. A name that is declared but not
    /// defined stands for the address 0.
    pub fn whole_source(&self) -> Result<KernelSource, CompileError> {
        self.slice((0..self.functions.len() as u32).collect(), true)
    }

    fn slice(&self, roots: Vec<u32>, partial: bool) -> Result<KernelSource, CompileError> {
        let (mut functions, mut variables) = (Numbering::default(), Numbering::default());
        roots
            .into_iter()
            .for_each(|root| _ = functions.number(root));
        let mut used: BTreeMap<usize, BTreeMap<&str, Definition>> = BTreeMap::new();
        let mut indirect: &[u32] = &[];
        let mut next = 0;
        while let Some(&function) = functions.items.get(next) {
            next += 1;
            let names = used.entry(self.function(function).0).or_default();
            for mention in self.mentions(function) {
                match mention {
                    Mention::IndirectCall if indirect.is_empty() => {
                        indirect = self.address_taken();
                        indirect
                            .iter()
                            .for_each(|&target| _ = functions.number(target));
                    }
                    Mention::IndirectCall => {}
                    Mention::Name {
                        name,
                        definition: Definition::Missing,
                        ..
                    } if SYSTEM_CALLS.contains(&name) => {}
                    Mention::Name {
                        name,
                        at,
                        definition: Definition::Missing,
                        ..
                    } if !partial => {
                        return Err(self.undefined(function, name, at));
                    }
                    Mention::Name {
                        name,
                        definition,
                        called,
                        ..
                    } => {
                        names.insert(name, definition);
                        if let (Definition::Function(callee), true) = (definition, called) {
                            functions.number(callee);
                        }
                    }
                }
            }
        }
        let mut symbol = |definition| match definition {
            Definition::Variable(variable) => Symbol::Variable(variables.number(variable)),
            Definition::Function(function) => match functions.numbers.get(&function) {
                Some(&number) => Symbol::Function(number),
                None => Symbol::FunctionAddress(function_address(function)),
            },
            Definition::Missing => Symbol::FunctionAddress(0),
        };
        let unit_source = |(&unit, names): (&usize, &BTreeMap<&str, Definition>)| UnitSource {
            version: self.units[unit].version,
            target: self.units[unit].target,
            has_short_long: cfg!(windows)
                && !self.units[unit].text.ends_with(ptx_abi::BUILT_FOR_LINUX),
            files: self.units[unit].files.clone(),
            symbols: names
                .iter()
                .map(|(&name, &definition)| (name.to_owned(), symbol(definition)))
                .collect(),
        };
        let units = used.iter().map(unit_source).collect();
        let unit_numbers: FxHashMap<usize, u32> = used.keys().copied().zip(0..).collect();
        let function_source = |&function: &u32| {
            let (unit, entry, text) = self.function(function);
            FunctionSource {
                name: entry.name.clone(),
                unit: unit_numbers[&unit],
                text: text.to_owned(),
                line: entry.line,
                address: function_address(function),
                address_taken: indirect.binary_search(&function).is_ok(),
            }
        };
        let variable_source = |&id: &u32| {
            let variable = &self.variables()[id as usize];
            VariableSource {
                id,
                space: variable.space,
                size: Some(variable.size).filter(|&size| size > 0),
                align: variable.align,
                element_bytes: self.units[variable.entry.0].variables[variable.entry.1]
                    .element_bytes,
            }
        };
        Ok(KernelSource {
            functions: functions.items.iter().map(function_source).collect(),
            variables: variables.items.iter().map(variable_source).collect(),
            units,
        })
    }
}

/// Numbers items in the order in which they are first seen.
#[derive(Default)]
struct Numbering {
    items: Vec<u32>,
    numbers: FxHashMap<u32, u32>,
}

impl Numbering {
    fn number(&mut self, item: u32) -> u32 {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u32 - 1
        })
    }
}
