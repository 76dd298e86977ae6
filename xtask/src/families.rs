//! Compiles the conformance kit to machine code for GPUs on which we cannot run it.

use crate::steps::Steps;
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, PYTHON, root};

/// A GPU for each instruction set that we emit code for differently.
const FAMILIES: [&str; 10] = [
    "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1103",
    "gfx1151",
];

#[derive(clap::Args)]
pub struct Args {
    /// A GPU to compile for. It may be repeated [default: one of each family]
    #[arg(long, value_name = "T")]
    target: Vec<String>,
    /// Such as `core` or `isa/cvt` [default: the whole kit]
    programs: Vec<String>,
}

pub fn run(mut args: Args) -> Result<()> {
    if args.target.is_empty() {
        args.target = FAMILIES.map(Into::into).into();
    }
    let zluda = crate::dist::build()?.join("bin/zluda");
    let programs = build_kit(&args.programs)?;
    let mut steps = Steps::default();
    for target in &args.target {
        steps.run(target, || compile_all(&zluda, target, &programs));
    }
    steps.finish()
}

/// Builds programs of the conformance kit, and gives their paths, one a line.
pub fn build_kit(programs: &[String]) -> Result<String> {
    let mut kit = PYTHON.command("python")?;
    kit.arg(root().join("tests/conformance/run"))
        .arg("--cuda")
        .arg(CUDA_13.prefix()?);
    kit.arg("--build-only").args(programs).read()
}

fn compile_all(zluda: &Path, target: &str, programs: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut failed = Vec::new();
    for program in programs.lines().map(Path::new) {
        let mut compile = Command::new(zluda);
        compile.args(["compile", "--target", target]).arg(program);
        if !compile
            .arg("-o")
            .arg(folder.path().join("kernels.co"))
            .status()?
            .success()
        {
            failed.extend(program.file_name());
        }
    }
    ensure!(failed.is_empty(), "these do not compile: {failed:?}");
    Ok(())
}
