//! Regenerates the bindings, or checks them for drift.

use crate::debian;
use anyhow::{Context, Result};
use std::path::PathBuf;
use xtask_tools::{
    CUBLAS_13, CUDA_13, CUDNN, CUFFT, CUPTI, CommandExt, HIP, LIBCLANG, NCCL, NEWEST_RUNTIME, NVML,
    UCX, cargo, target_dir,
};

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail if the committed code differs
    #[arg(long)]
    check: bool,
    /// Leave out HIP and Level Zero, whose headers cannot be pinned, and NCCL, whose package is very large
    #[arg(long, conflicts_with = "hip")]
    pinned: bool,
    /// A folder that holds hip/hip_runtime_api.h [default: Debian's current headers]
    #[arg(long, value_name = "DIR")]
    hip: Option<PathBuf>,
    /// A folder that holds level_zero/ze_api.h [default: Debian's current headers]
    #[arg(long, value_name = "DIR", conflicts_with = "pinned")]
    level_zero: Option<PathBuf>,
}

/// Checks only the bindings whose headers are pinned, so that a vendor's update can't fail lint.
pub fn check_pinned() -> Result<()> {
    run(Args {
        check: true,
        pinned: true,
        hip: None,
        level_zero: None,
    })
}

pub fn run(args: Args) -> Result<()> {
    const INCLUDE: &str = "targets/x86_64-linux/include";
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--"]);
    generator.env("LIBCLANG_PATH", LIBCLANG.prefix()?.join("lib"));
    generator.args(args.check.then_some("--check"));
    let newest = NEWEST_RUNTIME.site_packages()?.join("nvidia/cu13/include");
    generator.arg("--cuda").arg(newest);
    generator.arg(CUDA_13.prefix()?.join(INCLUDE));
    generator
        .arg("--cudart")
        .arg(CUDA_13.prefix()?.join(INCLUDE));
    generator.arg(CUPTI.prefix()?.join(INCLUDE));
    let cublas = CUBLAS_13.prefix()?.join(INCLUDE);
    generator.arg("--cublas").arg(&cublas);
    generator.arg("--cublaslt").arg(cublas);
    generator
        .arg("--cudnn")
        .arg(CUDNN.prefix()?.join("include"));
    generator.arg(CUDA_13.prefix()?.join(INCLUDE));
    generator.arg("--cufft").arg(CUFFT.prefix()?.join(INCLUDE));
    generator.arg(CUDA_13.prefix()?.join(INCLUDE));
    generator.arg("--cupti").arg(CUPTI.prefix()?.join(INCLUDE));
    generator.arg(CUDA_13.prefix()?.join(INCLUDE));
    generator.arg("--nvml").arg(NVML.prefix()?.join(INCLUDE));
    generator.arg("--hsa").arg(HIP.prefix()?.join("include"));
    generator.arg("--ucx").arg(UCX.prefix()?.join("include"));
    if !args.pinned {
        generator.arg("--nccl").arg(NCCL.prefix()?.join("include"));
        generator.arg(CUDA_13.prefix()?.join(INCLUDE));
        for (option, given, package) in [
            ("--hip", args.hip, "libamdhip64-dev"),
            ("--level-zero", args.level_zero, "libze-dev"),
        ] {
            let headers = match given {
                Some(folder) => std::path::absolute(folder)?,
                None => debian_headers(package).with_context(|| {
                    format!("cannot fetch {package}: pass {option} DIR, or --pinned")
                })?,
            };
            generator.arg(option).arg(headers);
        }
    }
    generator.run()
}

fn debian_headers(package: &str) -> Result<PathBuf> {
    let folder = target_dir().join("headers").join(package);
    debian::unpack(&folder, &[&format!("{package}/sid")])?;
    Ok(folder.join("usr/include"))
}
