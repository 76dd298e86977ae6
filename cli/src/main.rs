//! The `zluda` command. Each subcommand is a module with its `Args` and a `run`.

mod cache;
mod check;
mod compare;
mod compile;
mod info;
mod input;
mod inventory;
mod launch;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod output;
mod parallel;
mod pipeline;
mod precompile;
mod replay;
mod sanitize;
mod selftest;
mod supervise;
mod survey;
mod target;
mod test;
mod trace;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use std::io::Write;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  zluda run -- ./program --its-option    run a CUDA program on this machine's device
  zluda info                             find out why it does not run
  zluda check ./program                  find out whether its kernels would compile";

/// Runs unmodified CUDA programs on other GPUs and on the CPU.
#[derive(Parser)]
#[command(name = "zluda", version, after_help = EXAMPLES)]
enum Subcommand {
    /// Run a command on this driver and its libraries
    Run(launch::Args),
    /// Run a command on the CPU, and find its kernels' bad accesses, races and misused barriers
    Sanitize(sanitize::Args),
    /// Run a command, and write each of its CUDA calls to a folder
    Trace(trace::Args),
    /// Run each of a command's kernels on the GPU and on the CPU, and save the first that differs
    Compare(compare::Args),
    /// Run a launch that `compare` has saved
    Replay(replay::Args),
    /// Show the devices, the back ends and what is missing
    Info(info::Args),
    /// Say which kernels of some files would compile, and why not
    Check(check::Args),
    /// Compile all kernels of a file into one object
    Compile(compile::Args),
    /// Fill the kernel cache from a program's files
    Precompile(precompile::Args),
    /// Show or clear the kernel cache
    Cache(cache::Args),
    /// Run kernels with known answers, and print a report for a bug tracker
    Selftest(selftest::Args),
    /// Run a folder of built CUDA programs as tests
    Test(test::Args),
    /// Print a script that makes a shell complete this command
    #[command(after_help = "Example:\n  source <(zluda completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(name = ptx_service::worker::SUBCOMMAND, hide = true)]
    Worker,
    #[command(name = nvml_inventory::SUBCOMMAND, hide = true)]
    Inventory(inventory::Args),
    #[command(name = compare::worker::SUBCOMMAND, hide = true)]
    ReplayWorker(compare::worker::Args),
}

/// Whether a subcommand that ran to its end found everything in order.
type Outcome = Result<bool>;

/// It replaces `malloc` for LLVM too, which then takes a tenth less time.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = match Subcommand::parse() {
        Subcommand::Run(args) => launch::run(args),
        Subcommand::Sanitize(args) => sanitize::run(args),
        Subcommand::Trace(args) => trace::run(args),
        Subcommand::Compare(args) => compare::run(args),
        Subcommand::Replay(args) => replay::run(args),
        Subcommand::ReplayWorker(args) => compare::worker::serve(args),
        Subcommand::Inventory(args) => inventory::run(args),
        Subcommand::Info(args) => info::run(args),
        Subcommand::Check(args) => check::run(args),
        Subcommand::Compile(args) => compile::run(args),
        Subcommand::Precompile(args) => precompile::run(args),
        Subcommand::Cache(args) => cache::run(args),
        Subcommand::Selftest(args) => selftest::run(args),
        Subcommand::Test(args) => test::run(args),
        Subcommand::Completions { shell } => completions(shell),
        Subcommand::Worker => pipeline::serve(),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if !output::is_closed_pipe(&error) {
                output::complain(format_args!("error: {error:#}"));
            }
            error
                .downcast_ref()
                .map_or(ExitCode::FAILURE, launch::CannotStart::exit_code)
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Subcommand::command(), "zluda", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(true)
}
