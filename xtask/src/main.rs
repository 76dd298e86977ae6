//! `cargo xtask VERB`. Each verb is a module with its `Args` and a `run`.

mod aarch64;
mod bench;
mod bindgen;
mod clients;
mod conformance;
mod cross;
mod demo;
mod dist;
mod drivers;
mod families;
mod fuzz;
mod hip7;
mod install;
mod known_failures;
mod lint;
mod machine;
mod miopen;
mod ocloc;
mod pack;
mod package;
mod parts;
mod rccl;
mod setup;
mod shaders;
mod sim;
mod steps;
mod test;
mod wine;

use clap::Parser;
use std::process::ExitCode;
use xtask_tools::debian;

/// Builds, tests and packages the project. Each verb first installs the tools that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Compare our code with native code
    #[command(subcommand)]
    Bench(bench::Device),
    /// Make the release build in target/dist
    Dist,
    /// Compile the conformance kit for the AMD families that the simulator lacks
    Families(families::Args),
    /// Run `drivers` for Arc A and Ponte Vecchio on Level Zero
    Ocloc(ocloc::Args),
    /// Open GPUs and compile kernels on their real Vulkan and Level Zero drivers, with no GPU
    Drivers(drivers::Args),
    /// Check our use of MIOpen on the simulator
    Miopen,
    /// Check our use of RCCL on two simulated GPUs
    Rccl,
    /// Build the driver, and run a CUDA program on the best device present
    Demo,
    /// Run all tests, and the conformance kit on the CPU and on a simulated GPU
    Test,
    /// Run the conformance kit on one device
    Conformance(conformance::Args),
    /// Cross-build for AArch64, and run the conformance kit on its CPU device under QEMU
    Aarch64(aarch64::emulated::Args),
    /// Install real CUDA programs, and check them against their marks
    Clients(clients::Args),
    /// Run a folder of NVIDIA's samples that you have built, and check them against their mark
    Samples(clients::samples::Args),
    /// Check formatting, lints, types and generated code
    Lint,
    /// Run a fuzz target
    Fuzz(fuzz::Args),
    /// Write the packages to target/package
    Package(package::Args),
    /// Pack a check of the Vulkan back end, for an NVIDIA GPU in a machine with no network
    Pack(pack::Args),
    /// Install the release build for this user
    Install(install::Args),
    /// Regenerate the bindings from the vendors' headers
    Bindgen(bindgen::Args),
    /// Recompile the Vulkan back end's own shaders
    Shaders,
    /// Install tool chains, and print where they are
    Setup(setup::Args),
    /// Run a command, and its children, with a simulated device
    Sim(sim::Args),
}

fn main() -> ExitCode {
    let result = match Verb::parse() {
        Verb::Bench(device) => bench::run(device),
        Verb::Dist => dist::run(),
        Verb::Demo => demo::run(),
        Verb::Test => test::run(),
        Verb::Conformance(args) => conformance::run(args),
        Verb::Aarch64(args) => aarch64::emulated::run(args),
        Verb::Clients(args) => clients::run(args),
        Verb::Samples(args) => clients::samples::run(args),
        Verb::Lint => lint::run(),
        Verb::Families(args) => families::run(args),
        Verb::Drivers(args) => drivers::run(args),
        Verb::Miopen => miopen::run(),
        Verb::Rccl => rccl::run(),
        Verb::Ocloc(args) => ocloc::run(args),
        Verb::Fuzz(args) => fuzz::run(args),
        Verb::Package(args) => package::run(args),
        Verb::Pack(args) => pack::run(args),
        Verb::Install(args) => install::run(args),
        Verb::Bindgen(args) => bindgen::run(args),
        Verb::Shaders => shaders::run(),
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
