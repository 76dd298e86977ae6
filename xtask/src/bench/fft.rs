//! Our Fourier transforms beside a vendor's, through `bench/fft.cpp`.

use super::library::{Device, FFT, geometric_mean};
use super::replace_figures;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sim_launch::{Simulator, statistics};
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::{CommandExt, root, target_dir};

/// Small enough for the simulator, and large enough to fill its eight compute units.
const SIMULATED: [&str; 8] = [
    "c2c:64:4096",
    "c2c:1024:256",
    "c2c:256:1000",
    "c2c:128:1009",
    "c2c:4:65536",
    "c2c:1:512x512",
    "c2c:1:60x60x60",
    "z2z:64:1024",
];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "D", default_value = "vulkan")]
    device: Device,
    /// Other transforms, in the form of bench/fft-shapes.txt
    #[arg(long, value_name = "FILE")]
    shapes: Option<PathBuf>,
    /// Measure nothing, and write into docs/cufft.md what `report fft --json FILE` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["device", "shapes"])]
    update_docs: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    match (args.update_docs, args.device) {
        (Some(file), _) => write_docs(&file).with_context(|| file.display().to_string()),
        (None, Device::Vulkan) => FFT.report(args.shapes),
        (None, Device::Gfx1100) => {
            let given = args.shapes.map(fs::read_to_string).transpose()?;
            against_rocfft(&given.unwrap_or_else(|| SIMULATED.join("\n")))
        }
    }
}

fn against_rocfft(shapes: &str) -> Result<()> {
    let (program, input) = (target_dir().join("fft"), tempfile::NamedTempFile::new()?);
    FFT.build(&program)?;
    let search = std::env::join_paths([crate::dist::build()?.join("lib"), crate::hip7::rocfft()?])?;
    let (simulator, launcher) = (
        Simulator::new("gfx1100")?.with_cycles(),
        crate::hip7::launcher()?,
    );
    let cycles = |name: &str, choice: &str| -> Result<u64> {
        let mut command = simulator.command(&launcher);
        fs::write(&input, name)?;
        command.arg(&program).arg("--once").arg(input.path());
        command
            .env("LD_LIBRARY_PATH", &search)
            .env("ZLUDA_FFT", choice);
        let mut dispatches = statistics::record(command, |mut command| command.read().map(drop))?;
        let is_named = |it: &statistics::Dispatch, start| {
            it.text("kernel").is_ok_and(|it| it.starts_with(start))
        };
        // Copies and rocFFT's tables are no part of a transform.
        dispatches.retain(|it| !is_named(it, "__amd") && !is_named(it, "twiddle_gen"));
        let is_ours = dispatches.iter().any(|it| is_named(it, "fourier_pass"));
        ensure!(is_ours != choice.is_empty(), "the wrong library ran");
        dispatches.iter().map(|it| it.number("cycles")).sum()
    };
    println!(
        "{:24}{:>12}{:>12}{:>7}",
        "transform", "rocFFT", "ours", "speed"
    );
    let mut speeds = Vec::new();
    for name in shapes
        .lines()
        .filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        let (theirs, ours) = (cycles(name, "")?, cycles(name, "own")?);
        speeds.push(theirs as f64 / ours as f64);
        println!(
            "{name:24}{theirs:12}{ours:12}{:7.2}",
            speeds[speeds.len() - 1]
        );
    }
    println!(
        "geometric mean of rocFFT's modelled cycles over ours: {:.3}",
        geometric_mean(&speeds)
    );
    Ok(())
}

fn write_docs(file: &Path) -> Result<()> {
    let results: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
    let rows: Vec<(String, f64, f64)> =
        serde_json::from_value(results["fft"].clone()).context("the part `fft` has not run")?;
    let mut text =
        "| Type, batch and sizes | NVIDIA's cuFFT, ms | Our speed |\n|---|--:|--:|\n".to_owned();
    for (name, native, speed) in &rows {
        text += &format!("| `{name}` | {native:.3} | {speed:.2} |\n");
    }
    let mean = geometric_mean(&Vec::from_iter(rows.iter().map(|it| it.2)));
    text += &format!("| **Geometric mean** | | **{mean:.2}** |\n\n");
    replace_figures(&root().join("docs/cufft.md"), &text)
}
