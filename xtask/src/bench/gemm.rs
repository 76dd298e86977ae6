//! Our products of matrices beside a vendor's, through `bench/gemm.cpp`.

use super::library::{Device, GEMM, geometric_mean};
use super::replace_part;
use anyhow::{Context, Result};
use serde_json::Value;
use sim_launch::{Simulator, statistics};
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::{CommandExt, root, target_dir};

/// Small enough for the simulator, and large enough to fill its eight compute units.
const SIMULATED_SHAPES: [&str; 7] = [
    "1 768 768 768 T",
    "1 768 768 768 N",
    "1 512 512 1024 A",
    "1 1000 360 520 T",
    "1 16 2048 1024 T",
    "16 256 256 64 T",
    "1 128 128 8192 A",
];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "D", default_value = "vulkan")]
    device: Device,
    /// Other products, in the form of bench/gemm-shapes.txt
    #[arg(long, value_name = "FILE")]
    shapes: Option<PathBuf>,
    /// Measure nothing, and write into docs/cublas.md what `report gemm --json FILE` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["device", "shapes"])]
    update_docs: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(file) = args.update_docs {
        return write_docs(&file).with_context(|| file.display().to_string());
    }
    match args.device {
        Device::Vulkan => GEMM.report(args.shapes),
        Device::Gfx1100 => {
            let given = args.shapes.map(fs::read_to_string).transpose()?;
            against_rocblas(&given.unwrap_or_else(|| SIMULATED_SHAPES.join("\n")))
        }
    }
}

fn against_rocblas(shapes: &str) -> Result<()> {
    let (program, input) = (target_dir().join("gemm"), tempfile::NamedTempFile::new()?);
    GEMM.build(&program)?;
    let search =
        std::env::join_paths([crate::dist::build()?.join("lib"), crate::hip7::rocblas()?])?;
    let (simulator, launcher) = (
        Simulator::new("gfx1100")?.with_cycles(),
        crate::hip7::launcher()?,
    );
    let cycles = |kind: &str, choice: &str| -> Result<u64> {
        let mut command = simulator.command(&launcher);
        command
            .arg(&program)
            .args(["--once", kind])
            .arg(input.path());
        command
            .env("LD_LIBRARY_PATH", &search)
            .env("ZLUDA_BLAS", choice);
        let dispatches = statistics::record(command, |mut command| command.read().map(drop))?;
        let is_rocblas =
            |it: &statistics::Dispatch| it.text("kernel").is_ok_and(|it| it.starts_with("Cijk_"));
        anyhow::ensure!(
            dispatches.iter().any(is_rocblas) == choice.is_empty(),
            "the wrong library ran"
        );
        dispatches.iter().map(|it| it.number("cycles")).sum()
    };
    println!(
        "{:24}{:>12}{:>12}{:>7}",
        "product", "rocBLAS", "ours", "speed"
    );
    let mut means = Vec::new();
    for kind in ["f32", "f16"] {
        let mut speeds = Vec::new();
        for shape in shapes
            .lines()
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
        {
            fs::write(&input, shape)?;
            let (theirs, ours) = (cycles(kind, "")?, cycles(kind, "own")?);
            let speed = theirs as f64 / ours as f64;
            println!("{kind} {shape:20}{theirs:12}{ours:12}{speed:7.2}");
            speeds.push(speed);
        }
        means.push(format!("{kind} {:.3}", geometric_mean(&speeds)));
    }
    println!(
        "geometric mean of rocBLAS's modelled cycles over ours: {}",
        means.join(", ")
    );
    Ok(())
}

fn write_docs(file: &Path) -> Result<()> {
    let results: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
    let rows = results["gemm"]
        .as_array()
        .context("the part `gemm` has not run")?;
    let mut text = "| Product | NVIDIA's cuBLAS, ms | Our speed | Against our kernels on CUDA |\n|---|--:|--:|--:|\n".to_owned();
    for row in rows {
        let (name, native, speed, same): (String, Option<f64>, f64, f64) =
            serde_json::from_value(row.clone())?;
        let native = native.map_or(String::new(), |time| format!("{time:.3} "));
        text += &format!("| {name} | {native}| {speed:.2} | {same:.2} |\n");
    }
    replace_part(&root().join("docs/cublas.md"), "figures", &(text + "\n"))
}
