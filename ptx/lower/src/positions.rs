//! Follows line ends and `.loc` directives through a function, to give each instruction its position.

use ptx_abi::{FunctionSource, KernelSource};
use ptx_ir::Position;
use ptx_syntax::ast::Statement;
use rustc_hash::FxHashMap;

/// The source files of all units. Each unit numbers its own.
#[derive(Default)]
pub struct Files {
    pub paths: Vec<String>,
    /// By the unit and its number for the file.
    indices: FxHashMap<(u32, u32), u32>,
}

impl Files {
    pub fn of(source: &KernelSource) -> Self {
        let mut files = Self::default();
        for (unit, index) in source.units.iter().zip(0..) {
            for (number, path) in &unit.files {
                (files.indices).insert((index, *number), files.paths.len() as u32);
                files.paths.push(path.clone());
            }
        }
        files
    }
}

pub struct Tracker<'a> {
    function: &'a FunctionSource,
    files: &'a Files,
    position: Position,
    /// The offset up to which lines have been counted.
    counted: usize,
}

impl<'a> Tracker<'a> {
    pub fn new(function: &'a FunctionSource, files: &'a Files) -> Self {
        let position = Position {
            ptx_line: function.line,
            ..Position::default()
        };
        Self {
            function,
            files,
            position,
            counted: 0,
        }
    }

    /// The index of the file that has this number in the function's unit.
    pub fn file(&self, number: u32) -> Option<u32> {
        (self.files.indices.get(&(self.function.unit, number))).copied()
    }

    /// Takes the statements in their order, and gives the position of each.
    pub fn advance(&mut self, statement: &Statement<'_>) -> Position {
        match *statement {
            Statement::SourceLine { place, .. } => {
                let known = self.file(place.file).map(|file| (file, place.line));
                (self.position.file, self.position.line) = known.unwrap_or_default();
            }
            Statement::Instruction(ref instruction) => {
                let passed = &self.function.text[self.counted..instruction.at];
                self.position.ptx_line += passed.matches('\n').count() as u32;
                self.counted = instruction.at;
            }
            _ => {}
        }
        self.position
    }

    /// That of the last instruction that starts at or before this offset.
    pub fn position_at(mut self, body: &[Statement<'_>], offset: usize) -> Position {
        let mut found = Position::default();
        for statement in body {
            let position = self.advance(statement);
            match statement {
                Statement::Instruction(instruction) if instruction.at > offset => break,
                Statement::Instruction(_) => found = position,
                _ => {}
            }
        }
        found
    }
}
