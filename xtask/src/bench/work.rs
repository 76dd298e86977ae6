//! Everyday work in Python's libraries, beside the best native way on the same device.

use super::replace_part;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, root};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Device {
    /// An NVIDIA GPU through Vulkan with denormals flushed, beside NVIDIA's driver
    Vulkan,
    /// The CPU device, beside NumPy, SciPy and JAX on the host
    Cpu,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "D", default_value = "vulkan")]
    device: Device,
    /// A Python with the packages that bench/work.py names
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// Measure nothing, and write into docs/vulkan.md what `report work --json FILE` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["device", "python", "jobs"])]
    update_docs: Option<PathBuf>,
    /// Jobs of bench/work.py [default: all]
    jobs: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(file) = args.update_docs {
        return write_docs(&file).with_context(|| file.display().to_string());
    }
    let mut python = Command::new(args.python);
    match args.device {
        Device::Vulkan => {
            let report = crate::pack::assemble_scripts()?.join("report");
            let only = (!args.jobs.is_empty()).then_some("--work");
            python.arg(report).arg("work").args(only)
        }
        Device::Cpu => {
            let zluda = crate::dist::build()?.join("bin/zluda");
            python.arg(root().join("bench/work.py")).arg(zluda);
            python.args(["--device", "cpu"])
        }
    };
    python.args(args.jobs).run()
}

fn write_docs(file: &Path) -> Result<()> {
    let results: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
    let jobs = results["work"].as_object();
    let mut text = "| Job | CUDA, ms | Speed | The same PTX on CUDA, ms | Speed against that |\n\
                    |---|--:|--:|--:|--:|\n"
        .to_owned();
    let mut speeds = Vec::new();
    for (name, sides) in jobs.context("the part `work` has not run")? {
        let time = |side: &str| {
            let time = sides[side]["best_ms"].as_f64();
            time.filter(|_| sides[side]["failure"] == "")
        };
        let Some((native, ours)) = time("native").zip(time("ours")) else {
            text += &format!("| {name} | | Fails | | |\n");
            continue;
        };
        let cells = |baseline: f64| format!(" {baseline:.2} | {:.2} ", baseline / ours);
        let same = time("same-ptx").map_or(" | ".to_owned(), cells);
        text += &format!("| {name} |{}|{same}|\n", cells(native));
        speeds.push(native / ours);
    }
    ensure!(!speeds.is_empty(), "every job failed");
    let mean = (speeds.iter().map(|it| it.ln()).sum::<f64>() / speeds.len() as f64).exp();
    let count = speeds.len();
    text += &format!("| **Geometric mean of {count}** | | **{mean:.2}** | | |\n\n");
    replace_part(&root().join("docs/vulkan.md"), "work", &text)
}
