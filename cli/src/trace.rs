//! Running a program under the tracer.

use crate::launch::{CannotStart, library_folder};
use crate::{Outcome, os, output};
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
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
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
    command.args(&args.command[1..]);
    command
        .env(FOLDER_SETTING, absolute(&args.output)?)
        .env(DRIVER_SETTING, driver);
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
    let status = system::run(&mut command, &tracer).map_err(|error| CannotStart {
        program: args.command[0].clone(),
        error,
    })?;

    if !status.success() {
        output::complain(format_args!("the command failed ({status})"));
    }
    match trace_folder::finish(&args.output) {
        Ok(summary) => {
            output::complain(format_args!("the trace is in {folder}"));
            eprint!("{summary}");
        }
        Err(error) => output::complain(format_args!("cannot read the trace in {folder}: {error}")),
    }
    process::exit(system::exit_code(status))
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{Command, ExitStatus};
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    static CHILD: AtomicI32 = AtomicI32::new(0);

    /// Outlives a signal that ends the command, so that a program that hangs still gets its summary.
    pub fn run(command: &mut Command, tracer: &Path) -> io::Result<ExitStatus> {
        extern "C" fn pass_on(signal: i32) {
            // SAFETY: it is safe in a handler, and the process is our child.
            unsafe { libc::kill(CHILD.load(Relaxed), signal) };
        }
        crate::os::use_libraries(command, tracer)?;
        let mut child = command.spawn()?;
        CHILD.store(child.id().cast_signed(), Relaxed);
        // SAFETY: the handler is a plain function. The terminal sends the first two to the child itself.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGQUIT, libc::SIG_IGN);
            libc::signal(libc::SIGTERM, pass_on as *const () as usize);
        }
        let status = child.wait();
        // SAFETY: it restores the default.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
        status
    }

    /// The exit status that a shell would give: 128 plus the signal, if one ended the program.
    pub fn exit_code(status: ExitStatus) -> i32 {
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1)
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::path::Path;
    use std::process::{Command, ExitStatus};

    pub fn run(command: &mut Command, tracer: &Path) -> io::Result<ExitStatus> {
        crate::os::spawn_tree(command, tracer)?.wait()
    }

    pub fn exit_code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(1)
    }
}
