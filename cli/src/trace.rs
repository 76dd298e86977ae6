//! Running a program under the tracer.

use crate::launch::{CannotStart, library_folder};
use crate::{Outcome, os, output, supervise};
use anyhow::{Context, ensure};
use std::env;
use std::ffi::OsString;
use std::path::{PathBuf, absolute};
use std::process;
use trace_folder::{DRIVER_SETTING, FOLDER_SETTING};

#[derive(clap::Args)]
#[command(
    after_help = "The folder gets calls.log, timeline.json (for Perfetto) and each module's PTX.
A summary goes to stderr. The exit status is the command's own.

Examples:
  zluda trace -o trace -- ./program --its-option
  zluda trace -o nvidia --driver /usr/lib/x86_64-linux-gnu/libcuda.so.1 -- ./program"
)]
pub struct Args {
    /// A new or empty folder, or an earlier trace to replace
    #[arg(short, long, value_name = "DIR", default_value = "zluda-trace")]
    output: PathBuf,
    /// Trace another driver, such as NVIDIA's
    #[arg(long, value_name = "FILE")]
    driver: Option<PathBuf>,
    /// Run nothing, and print the summary of an earlier trace
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "driver", "command"])]
    summary: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required_unless_present = "summary", trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    if let Some(folder) = &args.summary {
        let summary = trace_folder::finish(folder)
            .with_context(|| format!("cannot read the trace in {}", folder.display()))?;
        output::say(summary.to_string().trim_end())?;
        return Ok(true);
    }
    let libraries = library_folder()?;
    let tracer = libraries.join("trace");
    let driver = absolute(args.driver.clone().unwrap_or(libraries.join(os::DRIVER)))?;
    for file in [&tracer.join(os::DRIVER), &driver] {
        ensure!(file.is_file(), "there is no file {}", file.display());
    }
    let folder = args.output.display();
    trace_folder::start(&args.output)
        .with_context(|| format!("cannot start a trace in {folder}"))?;

    let mut command = crate::launch::command(&args.command[0]);
    os::pass_arguments(&mut command, &args.command[1..]);
    command
        .env(FOLDER_SETTING, absolute(&args.output)?)
        .env(DRIVER_SETTING, driver)
        .env("NVTX_INJECTION64_PATH", tracer.join(os::DRIVER));
    // Another driver keeps its own NVML and the like.
    if args.driver.is_none() {
        #[cfg(unix)]
        os::use_tools(&mut command, &libraries)?;
        let rest = env::var_os(os::SEARCH_PATH).filter(|rest| !rest.is_empty());
        let path = env::join_paths(
            [libraries]
                .into_iter()
                .chain(rest.iter().flat_map(env::split_paths)),
        )?;
        // SAFETY: this command has one thread.
        unsafe { env::set_var(os::SEARCH_PATH, path) };
    }
    let status = supervise::run(&mut command, &tracer).map_err(|error| CannotStart {
        program: args.command[0].clone(),
        error,
    })?;

    if !status.success() {
        output::complain(format_args!("the command failed ({status})"));
    }
    match trace_folder::finish(&args.output) {
        Ok(summary) => {
            output::complain(format_args!("the trace is in {folder}"));
            eprint!("{}", output::printable(summary));
        }
        Err(error) => output::complain(format_args!("cannot read the trace in {folder}: {error}")),
    }
    process::exit(supervise::exit_code(status))
}
