//! What a launch costs through our driver, against calling HIP directly.

use anyhow::Result;
use sim_launch::Simulator;
use std::fs;
use std::process::Command;
use xtask_tools::{CommandExt, cargo, target_dir};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "T", default_value = "gfx1100")]
    target: String,
    /// Use this machine's first GPU, which must be a T, and not the simulator
    #[arg(long)]
    hardware: bool,
}

pub fn run(args: Args) -> Result<()> {
    let dist = crate::dist::build()?;
    cargo()
        .args([
            "build",
            "--quiet",
            "--release",
            "--package",
            "robustness",
            "--bin",
            "launch_cost",
        ])
        .run()?;
    let program = target_dir().join("release/launch_cost");
    let (ptx, object) = (program.with_extension("ptx"), program.with_extension("co"));
    fs::write(&ptx, Command::new(&program).read()?)?;
    let zluda = || Command::new(dist.join("bin/zluda"));
    zluda()
        .args(["compile", "--target", &args.target])
        .arg(ptx)
        .arg("-o")
        .arg(&object)
        .run()?;

    if args.hardware {
        zluda()
            .env("ZLUDA_BACKEND", "hip")
            .args(["run", "--"])
            .args([program, object])
            .run()
    } else {
        let simulator = Simulator::new(&args.target)?.with_libraries(&dist.join("lib"));
        simulator.command(program).arg(object).run()
    }
}
