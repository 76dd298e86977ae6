//! Pinned tool chains, installed on first use into a cache folder, without root.
//!
//! `xtask` uses this crate, and so does any test that needs a tool: `xtask_tools::LLVM.prefix()?`.
#![forbid(unsafe_code)]

mod conda;
pub mod debian;
mod process;
mod product;
mod sets;
mod setup;
mod wheels;

pub use conda::Toolset;
pub use process::{CommandExt, cargo};
pub use product::{dist, ready_dist, xtask};
pub use sets::*;
pub use setup::{lock, set_up};
pub use wheels::Wheels;

use std::path::{Path, PathBuf};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate lies two folders below the root")
}

/// The folder that [`cargo`] builds into.
pub fn target_dir() -> PathBuf {
    root().join("target")
}
