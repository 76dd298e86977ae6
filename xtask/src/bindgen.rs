//! Regenerates the bindings, or checks them for drift.

use crate::debian;
use anyhow::{Context, Result};
use std::path::PathBuf;
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, HIP, LIBCLANG, NVML, cargo, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail if the committed code differs
    #[arg(long)]
    check: bool,
    /// Leave out HIP, whose headers cannot be pinned
    #[arg(long, conflicts_with = "hip")]
    pinned: bool,
    /// A folder that holds hip/hip_runtime_api.h [default: Debian's current headers]
    #[arg(long, value_name = "DIR")]
    hip: Option<PathBuf>,
}

/// The part of the check that gives the same answer every day.
pub fn check_pinned() -> Result<()> {
    run(Args {
        check: true,
        pinned: true,
        hip: None,
    })
}

pub fn run(args: Args) -> Result<()> {
    const INCLUDE: &str = "targets/x86_64-linux/include";
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--"]);
    generator.env("LIBCLANG_PATH", LIBCLANG.prefix()?.join("lib"));
    generator.args(args.check.then_some("--check"));
    generator.arg("--cuda").arg(CUDA_13.prefix()?.join(INCLUDE));
    let cublas = CUBLAS_13.prefix()?.join(INCLUDE);
    generator.arg("--cublas").arg(cublas);
    generator.arg("--nvml").arg(NVML.prefix()?.join(INCLUDE));
    generator.arg("--hsa").arg(HIP.prefix()?.join("include"));
    if !args.pinned {
        let headers = args.hip.map_or_else(debian_hip_headers, |folder| {
            Ok(std::path::absolute(folder)?)
        });
        let headers = headers.context("cannot fetch HIP's headers: pass --hip DIR, or --pinned")?;
        generator.arg("--hip").arg(headers);
    }
    generator.run()
}

fn debian_hip_headers() -> Result<PathBuf> {
    let folder = target_dir().join("hip-headers");
    debian::unpack(&folder, &["libamdhip64-dev/sid"])?;
    Ok(folder.join("usr/include"))
}
