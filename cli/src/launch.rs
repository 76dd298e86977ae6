//! Starting programs on this driver.

use crate::{Outcome, os};
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fmt, io};

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is the command's own, or 127 if it was not found.

Examples:
  zluda run -- ./program --its-option
  ZLUDA_BACKEND=cpu zluda run -- python train.py"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    let mut command = command(&args.command[0]);
    os::pass_arguments(&mut command, &args.command[1..]);
    let error = os::exec(&mut command, &library_folder()?);
    Err(CannotStart {
        program: args.command[0].clone(),
        error,
    }
    .into())
}

/// A command whose environment makes JIT frameworks keep PTX in the kernels that they compile.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(os::find_program(program.as_ref()));
    let defaults = [
        ("CUPY_COMPILE_WITH_PTX", "1"),
        ("TRITON_DISABLE_LINE_INFO", "0"),
    ];
    command.envs(
        defaults
            .into_iter()
            .filter(|it| env::var_os(it.0).is_none()),
    );
    let flags = env::var("NVCC_APPEND_FLAGS").unwrap_or_default();
    if !flags.contains("-lineinfo") {
        command.env("NVCC_APPEND_FLAGS", format!("{flags} -lineinfo").trim());
    }
    command
}

/// The folder of the driver that came with this command.
pub fn library_folder() -> Result<PathBuf> {
    let command = env::current_exe()?;
    let folders = command.ancestors().skip(1);
    let mut candidates = folders
        .clone()
        .nth(1)
        .map(|root| root.join("lib"))
        .into_iter()
        .chain(folders.take(1).map(PathBuf::from));
    candidates.find(|folder| folder.join(os::DRIVER).is_file()).with_context(|| {
        format!(
            "{} is neither in ../lib nor beside {}: keep the package's folders together, and link \
             to the command instead of copying it",
            os::DRIVER,
            command.display()
        )
    })
}

#[derive(Debug)]
pub struct CannotStart {
    pub program: OsString,
    pub error: io::Error,
}

impl CannotStart {
    /// The exit status that a shell would give: 127 if not found, else 126.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        })
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot start {}: {}", self.program.display(), self.error)
    }
}

impl std::error::Error for CannotStart {}
