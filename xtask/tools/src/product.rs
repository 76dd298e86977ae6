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

/// A build that `ZLUDA_TEST_DIST` names, to be used as it is in place of `target/dist`.
pub fn ready_dist() -> Option<PathBuf> {
    let folder = std::env::var_os("ZLUDA_TEST_DIST").filter(|it| !it.is_empty());
    folder.map(PathBuf::from)
}

/// For tests: `target/dist`, brought up to date once in a process. It panics if that fails.
pub fn dist() -> &'static Path {
    static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
        ready_dist().unwrap_or_else(|| {
            let printed = xtask().arg("dist").read().expect("the product builds");
            printed.trim_end_matches('\n').into()
        })
    });
    &DIST
}
