//! `cargo xtask VERB`. Each verb is a module with its `Args` and a `run`.

mod bench;
mod dist;
mod setup;
mod sim;

use clap::Parser;
use std::process::ExitCode;

/// Builds, tests and packages the project. Each verb first installs the tools that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Compare our code with native code
    #[command(subcommand)]
    Bench(bench::Device),
    /// Make the release build in target/dist
    Dist,
    /// Install tool chains, and print where they are
    Setup(setup::Args),
    /// Run a command, and its children, with a simulated device
    Sim(sim::Args),
}

fn main() -> ExitCode {
    let result = match Verb::parse() {
        Verb::Bench(device) => bench::run(device),
        Verb::Dist => dist::run(),
        Verb::Setup(args) => setup::run(args),
        Verb::Sim(args) => sim::run(args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
