use crate::{root, target_dir};
use anyhow::{Context, Result, ensure};
use std::process::{Command, ExitStatus, Stdio};

/// The cargo that started us, in the repository's root, building into [`target_dir`].
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    command.env("CARGO_TARGET_DIR", target_dir());
    command
}

/// Runs commands so that a failure becomes an error that names the command.
pub trait CommandExt {
    fn run(&mut self) -> Result<()>;
    /// Runs the command and gives its standard output.
    fn read(&mut self) -> Result<String>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        succeeded(self, status)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| cannot_start(self))?;
        succeeded(self, output.status)?;
        Ok(String::from_utf8(output.stdout)?)
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

fn succeeded(command: &Command, status: ExitStatus) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    ensure!(status.success(), "`{}` failed ({status})", words.join(" "));
    Ok(())
}
