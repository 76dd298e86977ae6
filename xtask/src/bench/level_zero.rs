//! The Level Zero back end on its stand-in driver, against OpenCL C on the same runtime.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;
use xtask_tools::{CUDA_13, CommandExt, INTEL_OPENCL, PYTHON, root, target_dir};

const LEAST_SPEED: f64 = 0.85;
const LEAST_OF_EACH: f64 = 0.7;

#[derive(clap::Args)]
pub struct Args {
    /// A folder with pairs of NAME.cu and NAME.cpp [default: bench/kernels]
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    /// How often each build of a kernel runs; the best time counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The benchmarks to run [default: all]
    names: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let has_mark = args.kernels.is_none() && args.names.is_empty();
    let results = tempfile::NamedTempFile::new()?;
    let mut runner = sim_launch::level_zero::command(PYTHON.prefix()?.join("bin/python"))?;
    runner.envs(super::opencl_environment(
        &INTEL_OPENCL.prefix()?.join("etc/OpenCL/vendors"),
    )?);
    runner.env("ZLUDA_CACHE_DIR", target_dir().join("kernel-cache"));
    runner.arg(root().join("bench/run")).args(args.names);
    runner.args(["--rounds", &args.rounds.to_string()]);
    for (option, path) in [
        ("--lib", crate::dist::build()?.join("lib")),
        ("--cuda", CUDA_13.prefix()?),
        (
            "--kernels",
            args.kernels.unwrap_or_else(|| root().join("bench/kernels")),
        ),
        ("--json", results.path().into()),
    ] {
        runner.arg(option).arg(path);
    }
    runner.run()?;
    let results: serde_json::Value = serde_json::from_slice(&fs::read(results.path())?)?;
    let speed = results["geomean"].as_f64().context("there is no score")?;
    ensure!(
        !has_mark || speed >= LEAST_SPEED,
        "the mean speed is below {LEAST_SPEED}"
    );
    for (name, kernel) in results["kernels"].as_object().into_iter().flatten() {
        ensure!(
            !has_mark || kernel["speed"].as_f64() >= Some(LEAST_OF_EACH),
            "the speed of {name} is below {LEAST_OF_EACH}"
        );
    }
    Ok(())
}
