//! Packs everything needed to check the Vulkan back end on an NVIDIA GPU, in a machine with no network.

use crate::bench::library::{CONV, FFT, GEMM};
use crate::conformance::KNOWN_FAILURES;
use crate::dist::{self, install};
use crate::known_failures::known_failures;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, PYTHON, VULKAN_LOADER, root, target_dir};

const NAME: &str = "zluda-vulkan-check";
const MOST_BYTES: u64 = 60 << 20;
/// Vulkan's loader, and the libraries that NVIDIA's Vulkan driver needs even with no display.
const LOADERS: [&str; 8] = [
    "libvulkan.so.1",
    "libEGL.so.1",
    "libGLdispatch.so.0",
    "libX11.so.6",
    "libXext.so.6",
    "libxcb.so.1",
    "libXau.so.6",
    "libXdmcp.so.6",
];

#[derive(clap::Args)]
pub struct Args {
    /// The conformance programs, as the kit's runner takes them
    #[arg(default_values = ["core", "isa", "api", "driver", "faults", "libraries"])]
    programs: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let folder = assemble(&root().join("bench/kernels"))?;
    add_kit(&folder.join("kit"), &args.programs)?;
    let archive = target_dir().join(format!("package/{NAME}.tar.gz"));
    fs::create_dir_all(target_dir().join("package"))?;
    let mut tar = Command::new("tar");
    tar.args(["--use-compress-program", "gzip -4", "-cf"]);
    tar.arg(&archive).arg("-C").arg(target_dir());
    tar.arg(NAME).run()?;
    let bytes = archive.metadata()?.len();
    ensure!(bytes < MOST_BYTES, "it takes {} MiB", bytes >> 20);
    eprintln!(
        "xtask: {} MiB; unpack it and run {NAME}/report",
        bytes >> 20
    );
    println!("{}", archive.display());
    Ok(())
}

/// The folder with the driver, `report` and the benchmarks that need no compiler.
pub fn assemble_scripts() -> Result<PathBuf> {
    let (dist, folder) = (dist::build()?, target_dir().join(NAME));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    install(&dist.join("bin/zluda"), &folder.join("bin/zluda"))?;
    for name in library_catalogue::LIBRARIES.iter().map(|it| it.linux) {
        install(&dist.join("lib").join(name), &folder.join("lib").join(name))?;
    }
    std::os::unix::fs::symlink("libcuda.so.1", folder.join("lib/libcuda.so"))?;
    let loaders = VULKAN_LOADER.prefix()?.join("lib");
    for name in LOADERS {
        install(&loaders.join(name), &folder.join("loader").join(name))?;
    }
    for entry in root().join("tests/vulkan").read_dir()? {
        let entry = entry?;
        install(&entry.path(), &folder.join(entry.file_name()))?;
    }
    for name in ["work.py", "work_triton.py"] {
        install(&root().join("bench").join(name), &folder.join(name))?;
    }
    Ok(folder)
}

/// The same with all benchmarks, but no kit.
pub fn assemble(kernels: &Path) -> Result<PathBuf> {
    let folder = assemble_scripts()?;
    let mut builder = runner("bench/run")?;
    for program in builder.arg("--kernels").arg(kernels).read()?.lines() {
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = name.trim_end_matches("-cuda");
        install(program.as_ref(), &folder.join("bench").join(name))?;
    }
    let mut nvcc = CUDA_13.command("nvcc")?;
    nvcc.args(["-O2", "-cudart=none", "-lcuda", "-L"]);
    nvcc.arg(folder.join("lib"));
    nvcc.arg(root().join("bench/overhead.cpp"));
    nvcc.arg("-o").arg(folder.join("overhead")).run()?;
    GEMM.add_to(&folder)?;
    CONV.add_to(&folder)?;
    FFT.add_to(&folder)?;
    Ok(folder)
}

/// A script that builds programs and prints their paths.
pub fn runner(script: &str) -> Result<Command> {
    let mut command = PYTHON.command("python")?;
    command.arg(root().join(script)).arg("--build-only");
    command.arg("--cuda").arg(CUDA_13.prefix()?);
    Ok(command)
}

fn add_kit(kit: &Path, programs: &[PathBuf]) -> Result<()> {
    const RUN: &str = "tests/conformance/run";
    install(&root().join(RUN), &kit.join("run"))?;
    let list = fs::read_to_string(root().join(KNOWN_FAILURES))?;
    let known = Vec::from_iter(known_failures(&list, "vulkan-gpu")?.into_keys());
    fs::write(kit.join("known-failures"), known.join("\n"))?;
    let mut builder = runner(RUN)?;
    crate::conformance::build_with(&mut builder, &CUBLAS_13)?;
    let binaries = builder.args(programs).read()?;
    let sources = runner(RUN)?.arg("--list").args(programs).read()?;
    for (binary, source) in binaries.lines().zip(sources.lines().map(Path::new)) {
        let group = source.parent().and_then(Path::file_name);
        let name = group
            .zip(source.file_stem())
            .context("a nameless program")?;
        let packed = kit.join(name.0).join(name.1);
        install(binary.as_ref(), &packed)?;
        for kind in ["cu", "expected"] {
            install(&source.with_extension(kind), &packed.with_extension(kind))?;
        }
    }
    Ok(())
}
