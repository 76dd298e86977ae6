//! Compares our code with native code for the same device.

mod amd;
mod chart;
mod conv;
mod cpu;
mod fft;
mod gemm;
mod growth;
mod launch;
mod level_zero;
pub mod library;
mod sanitize;
mod vulkan;
mod work;

use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use xtask_tools::OPENCL_LOADER;

#[derive(clap::Subcommand)]
pub enum Device {
    /// Compare with clang's native HIP build, on an AMD GPU or else on the simulator
    Amd(amd::Args),
    /// Compare our convolutions with NVIDIA's cuDNN, on an NVIDIA GPU
    Conv(conv::Args),
    /// Compare the CPU device with PoCL and Intel's OpenCL runtime
    Cpu(cpu::Args),
    /// Compare our Fourier transforms with NVIDIA's cuFFT, or with rocFFT
    Fft(fft::Args),
    /// Compare our products of matrices with NVIDIA's cuBLAS, or with rocBLAS
    Gemm(gemm::Args),
    /// Time the driver with many objects, and with ten times as many
    Growth(growth::Args),
    /// Compare a launch through our driver with a direct one on HIP
    Launch(launch::Args),
    /// Compare the Level Zero back end with OpenCL C, both on Intel's runtime for CPUs
    LevelZero(level_zero::Args),
    /// Compare runs under `zluda sanitize` with plain ones on the CPU device
    Sanitize(sanitize::Args),
    /// Compare the Vulkan back end with native CUDA, on an NVIDIA GPU
    Vulkan(vulkan::Args),
    /// Time everyday work in CuPy, Triton and JAX beside the best native way
    Work(work::Args),
}

pub fn run(device: Device) -> Result<()> {
    match device {
        Device::Amd(args) => amd::run(args),
        Device::Conv(args) => conv::run(args),
        Device::Cpu(args) => cpu::run(args),
        Device::Fft(args) => fft::run(args),
        Device::Gemm(args) => gemm::run(args),
        Device::Growth(args) => growth::run(args),
        Device::Launch(args) => launch::run(args),
        Device::LevelZero(args) => level_zero::run(args),
        Device::Sanitize(args) => sanitize::run(args),
        Device::Vulkan(args) => vulkan::run(args),
        Device::Work(args) => work::run(args),
    }
}

/// Rewrites the marked part of a page of the manual.
fn replace_figures(path: &Path, figures: &str) -> Result<()> {
    replace_part(path, "figures", figures)
}

fn replace_part(path: &Path, name: &str, figures: &str) -> Result<()> {
    let marks = [
        &*format!("<!-- {name} -->\n"),
        &*format!("<!-- end of {name} -->"),
    ];
    let page = fs::read_to_string(path)?;
    let parts = page
        .split_once(marks[0])
        .and_then(|(before, rest)| Some((before, rest.split_once(marks[1])?.1)));
    let (before, after) =
        parts.with_context(|| format!("{} lacks the marks {marks:?}", path.display()))?;
    let page = [before, marks[0], figures, marks[1], after].concat();
    Ok(fs::write(path, page)?)
}

/// What builds an OpenCL program, and runs it on the runtimes whose ICD files are in `vendors`.
fn opencl_environment(vendors: &Path) -> Result<Vec<(&'static str, OsString)>> {
    let loader = OPENCL_LOADER.prefix()?;
    Ok(vec![
        ("OCL_ICD_VENDORS", vendors.into()),
        ("CPLUS_INCLUDE_PATH", loader.join("include").into()),
        ("LIBRARY_PATH", loader.join("lib").into()),
        ("LD_RUN_PATH", loader.join("lib").into()),
    ])
}
