//! Our convolutions beside NVIDIA's cuDNN, through `bench/conv.cpp`.

use super::library::CONV;
use super::replace_figures;
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::root;

#[derive(clap::Args)]
pub struct Args {
    /// Other convolutions, in the form of bench/conv-shapes.txt
    #[arg(long, value_name = "FILE")]
    shapes: Option<PathBuf>,
    /// Measure nothing, and write into docs/cudnn.md what `report conv --json FILE` wrote
    #[arg(long, value_name = "FILE", conflicts_with = "shapes")]
    update_docs: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    match args.update_docs {
        Some(file) => write_docs(&file).with_context(|| file.display().to_string()),
        None => CONV.report(args.shapes),
    }
}

fn write_docs(file: &Path) -> Result<()> {
    let mut results: Value = serde_json::from_str(&fs::read_to_string(file)?)?;
    let rows: Vec<(String, String, String, f64)> =
        serde_json::from_value(results["conv"].take()).context("the part `conv` has not run")?;
    let mut text =
        "| Type and layout | Forward | Data gradient | Filter gradient |\n|---|--:|--:|--:|\n"
            .to_owned();
    for row in rows.chunks(3) {
        text += &format!("| {}, {} |", row[0].0, row[0].1.to_uppercase());
        text.extend(row.iter().map(|it| format!(" {:.2} |", it.3)));
        text += "\n";
    }
    replace_figures(&root().join("docs/cudnn.md"), &(text + "\n"))
}
