//! What `zluda sanitize` costs, against a plain run on the CPU device.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, PYTHON, root, target_dir};

/// Each way to run, and the most that it may cost as a geometric mean.
const CHECKED: [(&str, f64); 2] = [("memcheck", 5.0), ("all", 30.0)];

#[derive(clap::Args)]
pub struct Args {
    /// How often each kernel runs in each way; the best time counts
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time only these kernels of bench/kernels
    names: Vec<String>,
}

/// The program checks its results, and a finding makes the command fail.
fn milliseconds(zluda: &Path, way: &[&str], program: &str) -> Result<f64> {
    let mut command = Command::new(zluda);
    command.args(way).args(["--", program]);
    command
        .env("ZLUDA_BACKEND", "cpu")
        .env("ZLUDA_DRAFTS", "never");
    let output = (command.env("ZLUDA_CACHE_DIR", target_dir().join("kernel-cache"))).read()?;
    let time = output.lines().find_map(|line| line.strip_prefix("ok "));
    Ok(time
        .context("the program printed no time")?
        .trim()
        .parse()?)
}

pub fn run(args: Args) -> Result<()> {
    let zluda = crate::dist::build()?.join("bin/zluda");
    let mut runner = PYTHON.command("python")?;
    runner.arg(root().join("bench/run")).args(&args.names);
    let programs = runner
        .args(["--build-only", "--cuda"])
        .arg(CUDA_13.prefix()?)
        .read()?;
    println!(
        "{:<14}{:>10}{:>10}{:>10}",
        "kernel", "plain, ms", CHECKED[0].0, CHECKED[1].0
    );
    let mut logarithms = [0.0; 2];
    for program in programs.lines() {
        let ways = [
            &["run"][..],
            &["sanitize", "--tool", CHECKED[0].0],
            &["sanitize", "--tool", CHECKED[1].0],
        ];
        let mut best = [f64::INFINITY; 3];
        for _ in 0..args.rounds {
            for (best, way) in best.iter_mut().zip(ways) {
                *best = best.min(milliseconds(&zluda, way, program)?);
            }
        }
        let costs = [best[1], best[2]].map(|time| time / best[0]);
        logarithms = [0, 1].map(|way| logarithms[way] + costs[way].ln());
        let name = program
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches("-cuda");
        println!(
            "{name:<14}{:>10.1}{:>10.1}{:>10.1}",
            best[0], costs[0], costs[1]
        );
    }
    let means = logarithms.map(|sum| (sum / programs.lines().count() as f64).exp());
    println!(
        "{:<24}{:>10.1}{:>10.1}",
        "geometric mean", means[0], means[1]
    );
    for ((tool, most), mean) in CHECKED.into_iter().zip(means) {
        ensure!(
            mean <= most || !args.names.is_empty(),
            "`--tool {tool}` may cost at most {most} times a plain run"
        );
    }
    Ok(())
}
