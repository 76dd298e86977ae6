//! Runs libFuzzer with the stable compiler, which can instrument for coverage but not sanitise.

use anyhow::Result;
use std::fs;
use xtask_tools::{CommandExt, cargo, root, target_dir};

const INSTRUMENTATION: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Args {
    /// A file's name in fuzz/fuzz_targets, without `.rs`
    target: String,
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// Folders of more inputs to start from, or files to try once
    inputs: Vec<std::path::PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let work = target_dir().join("fuzz");
    let corpus = work.join("corpus").join(&args.target);
    fs::create_dir_all(&corpus)?;
    let mut command = cargo();
    command
        .env("CARGO_TARGET_DIR", &work)
        .env("RUSTFLAGS", INSTRUMENTATION);
    // Naming the target keeps the instrumentation out of build scripts.
    command.args([
        "run",
        "--release",
        "--target",
        "host-tuple",
        "--manifest-path",
        "fuzz/Cargo.toml",
    ]);
    command.args(["--bin", &args.target, "--", "-timeout=10"]);
    command.arg(format!("-max_total_time={}", args.seconds));
    command.arg(format!("-artifact_prefix={}/", work.display()));
    if args.inputs.iter().all(|input| input.is_dir()) {
        command.arg(corpus).arg(root().join("fuzz/seeds"));
    }
    command.args(&args.inputs).run()
}
