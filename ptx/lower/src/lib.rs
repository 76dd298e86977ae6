//! Checks PTX and lowers it to the IR, with registers still as variables.
//!
//! Each instruction has one handler under `instructions/`, which reads its modifiers and operands
//! through [`statement::Statement`] and so checks them as it goes.
#![forbid(unsafe_code)]

mod address;
mod check;
mod function;
mod instructions;
mod kernel;
mod module_locals;
mod newer;
mod notes;
mod operand;
mod positions;
mod scope;
mod special;
mod statement;
mod system;

pub use check::check;
pub use instructions::{opcodes, refused_opcodes};
pub use kernel::{Textures, lower, lower_with_notes};

/// What the compiler accepts. `docs/limits.md` gives the reasons.
pub mod limits {
    /// The total size of one kernel's `.shared` variables.
    pub const STATIC_SHARED_BYTES: u32 = 48 << 10;
    /// The local memory of one thread.
    pub const LOCAL_BYTES: u32 = 512 << 10;
    /// The largest `N` of a `name<N>` that is not in registers.
    pub const VARIABLES_IN_RANGE: u32 = 256;
}
