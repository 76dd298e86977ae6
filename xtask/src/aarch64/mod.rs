//! Linux on AArch64, from x86-64: the release build, and the conformance kit under QEMU.

pub mod emulated;
pub mod llvm;

use crate::machine::Machine;
use crate::{cross, dist};
use anyhow::Result;
use std::path::PathBuf;
use xtask_tools::{AARCH64, CommandExt, lock, target_dir};

pub const TARGET: &str = "aarch64-unknown-linux-gnu";
/// That of Debian 12, whose LLVM the package has.
pub const GLIBC: &str = "2.36";

fn folder() -> PathBuf {
    target_dir().join("aarch64")
}

fn tool_name(name: &str) -> String {
    format!("aarch64-conda-linux-gnu-{name}")
}

pub fn tool(name: &str) -> Result<PathBuf> {
    Ok(AARCH64.prefix()?.join("bin").join(tool_name(name)))
}

/// Brings `target/aarch64/dist` up to date and gives its path.
pub fn build() -> Result<PathBuf> {
    let _lock = lock(&folder().join("dist.lock"))?;
    cross::cargo_build(&AARCH64, TARGET, &folder())?
        .env(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER",
            tool_name("gcc"),
        )
        .args(dist::package_options())
        .run()?;
    let (built, dist) = (folder().join(TARGET).join("release"), folder().join("dist"));
    dist::arrange(&built, &dist, Machine::Aarch64)?;
    llvm::install(&dist.join(dist::LLVM_FOLDER))?;
    Ok(dist)
}
