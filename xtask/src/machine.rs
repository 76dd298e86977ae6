//! The processors that a Linux package can be for.

use crate::{aarch64, dist};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Machine {
    /// This machine's
    Host,
    /// AArch64, cross-built on x86-64
    Aarch64,
}

impl Machine {
    /// As `uname` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => std::env::consts::ARCH,
            Self::Aarch64 => "aarch64",
        }
    }

    pub fn is_arm(self) -> bool {
        self.name() == "aarch64"
    }

    /// A program of the C tool chain, such as `cc`.
    pub fn tool(self, name: &str) -> Result<Command> {
        match self {
            Self::Host => Ok(Command::new(name)),
            Self::Aarch64 => aarch64::tool(name).map(Command::new),
        }
    }

    /// Brings the release build up to date, and gives its folder.
    pub fn build(self) -> Result<PathBuf> {
        match self {
            Self::Host => dist::build(),
            Self::Aarch64 => aarch64::build(),
        }
    }
}
