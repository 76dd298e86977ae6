//! The parts of Windows that several crates use.

pub mod command_line;
#[cfg(windows)]
mod job;
#[cfg(windows)]
pub mod module;
#[cfg(windows)]
mod text;

#[cfg(windows)]
pub use {job::Job, text::*};
