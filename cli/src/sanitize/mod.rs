//! `zluda sanitize`: runs a command on the CPU device with its kernels checked.

mod frames;
mod report;
mod sarif;
mod session;
mod text;

pub use session::{Choice, Session};

use crate::launch::{self, CannotStart};
use crate::{Outcome, output, supervise};
use anyhow::Context;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "Findings go to stderr when the command ends. The exit status is 99 if there were any, else the command's own.
Build with `nvcc -lineinfo` to see source lines, and with `-g` too for those of allocations.

Examples:
  zluda sanitize -- ./program --its-option
  zluda sanitize --tool memcheck --leaks --sarif findings.sarif -- ctest"
)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Write the findings as JSON: to a file, or to stderr in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<Option<PathBuf>>,
    /// Also write the findings as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, last = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    let (libraries, session) = (launch::library_folder()?, Session::new(&args.choice)?);
    // Created first, so that a bad path fails now and not after the whole run.
    let json = args
        .json
        .clone()
        .flatten()
        .as_deref()
        .map(output::create)
        .transpose()?;
    let sarif = args.sarif.as_deref().map(output::create).transpose()?;

    let mut command = launch::command(&args.command[0]);
    crate::os::pass_arguments(&mut command, &args.command[1..]);
    session.watch(&mut command);
    let status = supervise::run(&mut command, &libraries).map_err(|error| CannotStart {
        program: args.command[0].clone(),
        error,
    })?;

    let report = session.finish()?;
    if args.json == Some(None) {
        let _ = writeln!(io::stderr(), "{:#}", report.json());
    } else {
        let _ = write!(io::stderr(), "{}", output::printable(&report));
    }
    write_json(json, || report.json()).context("cannot write the JSON file")?;
    write_json(sarif, || sarif::of(&report)).context("cannot write the SARIF file")?;
    std::process::exit(match report.is_clean() {
        true => supervise::exit_code(status),
        false => supervise::FOUND,
    })
}

fn write_json(file: Option<File>, value: impl FnOnce() -> serde_json::Value) -> io::Result<()> {
    file.map_or(Ok(()), |mut file| {
        file.write_all(format!("{:#}\n", value()).as_bytes())
    })
}
