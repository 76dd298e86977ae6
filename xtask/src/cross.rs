//! Builds for another system, with the standard library made from its source.

use anyhow::Result;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use xtask_tools::{Toolset, cargo};

/// `PATH`, with these programs at its end.
pub fn search_path(tools: &Toolset) -> Result<OsString> {
    let (path, own) = (
        env::var_os("PATH").unwrap_or_default(),
        tools.prefix()?.join("bin"),
    );
    Ok(env::join_paths(env::split_paths(&path).chain([own]))?)
}

/// A release build that lacks only its packages. `tools` has the linker and `rust-src`.
///
/// It needs a folder of its own, since its settings would make cargo rebuild the host's product.
pub fn cargo_build(tools: &Toolset, target: &str, folder: &Path) -> Result<Command> {
    let (prefix, path) = (tools.prefix()?, search_path(tools)?);
    let library = prefix.join("lib/rustlib/src/rust/library");
    let mut command = cargo();
    command.env("PATH", path).env("CARGO_TARGET_DIR", folder);
    command.env("RUSTC_BOOTSTRAP", "1");
    command.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    command.args(["build", "--release", "-Zbuild-std=std,panic_unwind"]);
    command.args(["--target", target]);
    Ok(command)
}
