//! Gathers a kernel's [`Notes`] as its statements are lowered.

use crate::positions::Tracker;
use ptx_ir::{Notes, Position};
use ptx_syntax::ast::{SourcePlace, Statement};
use rustc_hash::FxHashMap;

/// Real chains are far shorter.
const MOST_CALLERS: usize = 64;

/// For one function.
#[derive(Default)]
pub struct Noter {
    /// `inlined_at` names an earlier `.loc`, which may itself have been inlined.
    chains: FxHashMap<SourcePlace, Vec<(u32, u32)>>,
    callers: Vec<(u32, u32)>,
}

impl Noter {
    pub fn take(
        &mut self,
        statement: &Statement<'_>,
        position: Position,
        tracker: &Tracker<'_>,
        notes: &mut Notes,
    ) {
        match statement {
            Statement::SourceLine { place, inlined_at } => {
                self.callers = inlined_at.map_or_else(Vec::new, |call| {
                    let own = tracker.file(call.file).map(|file| (file, call.line));
                    let outer = self.chains.get(&call).into_iter().flatten().copied();
                    own.into_iter().chain(outer).take(MOST_CALLERS).collect()
                });
                self.chains.insert(*place, self.callers.clone());
            }
            Statement::Instruction(instruction) => {
                let has = |modifier| instruction.modifiers.contains(&modifier);
                let lines = match instruction.opcode {
                    "barrier" if !has("aligned") => Some(&mut notes.unaligned_barriers),
                    "atom" | "red" if has("b16") || has("f16") || has("bf16") => {
                        Some(&mut notes.half_atomics)
                    }
                    _ => None,
                };
                lines.map(|lines| lines.insert(position.ptx_line));
                if !self.callers.is_empty() {
                    notes.callers.insert(position, self.callers.clone());
                }
            }
            _ => {}
        }
    }
}
