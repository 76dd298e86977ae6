//! Generates the project's bindings from the vendors' headers. `cargo xtask bindgen` finds the headers
//! and libclang, and runs this.
#![forbid(unsafe_code)]

mod cublas;
mod cublaslt;
mod cuda;
mod cudart;
mod cudnn;
mod cufft;
mod cupti;
mod entry_points;
mod formatters;
mod header;
mod hip;
mod hsa;
mod layout;
mod level_zero;
mod nccl;
mod nvml;
mod output;
mod types;
mod ucx;

use anyhow::{Result, ensure};
use lexopt::Arg::Long;
use output::File;

const USAGE: &str = "usage: zluda_bindgen [--check] [--cublas DIR] [--cublaslt DIR] [--cuda DIR CUDA_DIR] \
    [--cudart DIR CUPTI_DIR] [--cudnn DIR CUDA_DIR] [--cufft DIR CUDA_DIR] [--cupti DIR CUDA_DIR] \
    [--hip DIR] [--hsa DIR] [--level-zero DIR] [--nccl DIR CUDA_DIR] [--nvml DIR] [--ucx DIR]";

fn main() -> Result<()> {
    let mut parser = lexopt::Parser::from_env();
    let (mut check, mut files) = (false, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Long("check") => check = true,
            Long("cublas") => files.extend(cublas::generate(parser.value()?.as_ref())?),
            Long("cublaslt") => files.extend(cublaslt::generate(parser.value()?.as_ref())?),
            Long("cuda") => {
                let (headers, toolkit) = (parser.value()?, parser.value()?);
                files.extend(cuda::generate(headers.as_ref(), toolkit.as_ref())?);
            }
            Long("cudart") => {
                let (toolkit, cupti) = (parser.value()?, parser.value()?);
                files.extend(cudart::generate(toolkit.as_ref(), cupti.as_ref())?);
            }
            Long("cudnn") => {
                let (headers, toolkit) = (parser.value()?, parser.value()?);
                files.extend(cudnn::generate(headers.as_ref(), toolkit.as_ref())?);
            }
            Long("cufft") => {
                let (headers, toolkit) = (parser.value()?, parser.value()?);
                files.extend(cufft::generate(headers.as_ref(), toolkit.as_ref())?);
            }
            Long("cupti") => {
                let (headers, toolkit) = (parser.value()?, parser.value()?);
                files.extend(cupti::generate(headers.as_ref(), toolkit.as_ref())?);
            }
            Long("hip") => files.extend(hip::generate(parser.value()?.as_ref())?),
            Long("hsa") => files.extend(hsa::generate(parser.value()?.as_ref())?),
            Long("level-zero") => files.extend(level_zero::generate(parser.value()?.as_ref())?),
            Long("nccl") => {
                let (headers, toolkit) = (parser.value()?, parser.value()?);
                files.extend(nccl::generate(headers.as_ref(), toolkit.as_ref())?);
            }
            Long("ucx") => files.extend(ucx::generate(parser.value()?.as_ref())?),
            Long("nvml") => files.extend(nvml::generate(parser.value()?.as_ref())?),
            other => return Err(other.unexpected().into()),
        }
    }
    ensure!(!files.is_empty(), USAGE);
    files
        .iter()
        .try_for_each(if check { File::check } else { File::write })
}
