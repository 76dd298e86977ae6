//! The Vulkan back end against NVIDIA's CUDA driver, on the same GPU.

use super::chart::{self, Group};
use super::replace_figures;
use anyhow::{Context, Result};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::{CommandExt, PYTHON, root};

const COSTS: [(&str, &str); 4] = [
    ("start_ms", "`cuInit` and a context, ms"),
    ("launch_us", "The call of a launch, in a batch of 200, µs"),
    ("batched_us", "The same up to the end of the batch, µs"),
    ("round_trip_us", "A launch that is waited for, µs"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Time this folder's pairs of NAME.cu and NAME.cpp [default: bench/kernels]
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    /// Measure nothing, and write into docs/vulkan.md what `report --json FILE` wrote
    #[arg(long, value_name = "FILE", conflicts_with = "kernels")]
    update_docs: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(file) = args.update_docs {
        return write_docs(&file).with_context(|| file.display().to_string());
    }
    let kernels = args.kernels.unwrap_or_else(|| root().join("bench/kernels"));
    let report = crate::pack::assemble(&kernels)?.join("report");
    let mut python = PYTHON.command("python")?;
    python.arg(report).args(["driver", "costs", "bench"]).run()
}

fn write_docs(file: &Path) -> Result<()> {
    let results: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
    // Each pair is CUDA's time and ours.
    let pairs = |part: &str| {
        serde_json::from_value::<BTreeMap<String, [f64; 2]>>(results[part].clone())
            .with_context(|| format!("the part `{part}` has not run"))
    };
    let (kernels, costs) = (pairs("bench")?, pairs("costs")?);
    let device = results["device"].as_str().context("no device")?;
    let speeds = kernels.iter().map(|(name, it)| (&**name, it[0] / it[1]));
    let speeds: Vec<_> = speeds.collect();
    let mean = (speeds.iter().map(|it| it.1.ln()).sum::<f64>() / speeds.len() as f64).exp();

    let mut text = format!(
        "![The speed of each kernel against native CUDA](vulkan-speed.svg)\n\n\
         | {device} | CUDA, ms | Ours, ms | Speed |\n|---|--:|--:|--:|\n"
    );
    for (name, [native, ours]) in &kernels {
        text += &format!(
            "| {name} | {native:.2} | {ours:.2} | {:.2} |\n",
            native / ours
        );
    }
    text += &format!("| **Geometric mean** | | | **{mean:.2}** |\n\n");
    text += "| Cost | CUDA | Ours |\n|---|--:|--:|\n";
    for (key, title) in COSTS {
        let [native, ours] = costs.get(key).context(key)?;
        text += &format!("| {title} | {native:.1} | {ours:.1} |\n");
    }
    let docs = root().join("docs");
    replace_figures(&docs.join("vulkan.md"), &(text + "\n"))?;
    let group = Group {
        name: device,
        mean,
        speeds,
    };
    let legend = "Native CUDA's time divided by ours: right of 1, we are faster";
    let picture = chart::draw("vulkan", legend, vec![group]);
    Ok(fs::write(docs.join("vulkan-speed.svg"), picture)?)
}
