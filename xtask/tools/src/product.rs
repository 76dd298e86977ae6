use crate::{CommandExt, cargo};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The command `cargo xtask`.
pub fn xtask() -> Command {
    let mut command = cargo();
    command.arg("xtask");
    command
}

/// For tests: `target/dist`, brought up to date once in a process. It panics if that fails.
pub fn dist() -> &'static Path {
    static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
        let printed = xtask().arg("dist").read().expect("the product builds");
        printed.trim_end_matches('\n').into()
    });
    &DIST
}
