use crate::setup::folder_name;
use crate::{CommandExt, cargo, root, set_up, target_dir};
use anyhow::Result;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// conda-forge packages that are installed together.
pub struct Toolset {
    pub name: &'static str,
    /// Such as `lld=22.1.0`. With `--no-deps` first, what they depend on is left out.
    /// With `--platform=win-64` first, they are those for Windows.
    pub packages: &'static [&'static str],
}

impl Toolset {
    /// The folder with the set's `bin`, `lib` and `include`. Installs the set if it is missing.
    pub fn prefix(&self) -> Result<PathBuf> {
        set_up(&folder_name(self.name, self.packages), |prefix, lock| {
            installer(prefix)
                .args(self.packages)
                .stdin(lock.try_clone()?)
                // Keep the installer off stdout, which may be reserved for a command that `xtask` is about to run.
                .stdout(io::stderr())
                .run()
        })
    }

    /// A command for one of the set's programs.
    pub fn command(&self, program: &str) -> Result<Command> {
        Ok(Command::new(self.prefix()?.join("bin").join(program)))
    }
}

/// micromamba where there is one, since our own installer first takes minutes to build.
fn installer(prefix: &Path) -> Command {
    let mut command;
    if Command::new("micromamba").arg("--version").read().is_ok() {
        command = Command::new("micromamba");
        command.args(["create", "--yes", "--override-channels"]);
        command.args(["--channel", "conda-forge", "--prefix"]);
    } else {
        command = cargo();
        command.env("CARGO_TARGET_DIR", target_dir().join("installer"));
        command.args(["run", "--locked", "--manifest-path"]);
        command.arg(root().join("xtask/installer/Cargo.toml"));
        command.arg("--");
    }
    // Packages built for CUDA refuse to install without a CUDA driver, so claim one. They will run on ours.
    command.arg(prefix).env("CONDA_OVERRIDE_CUDA", "13.0");
    command
}
