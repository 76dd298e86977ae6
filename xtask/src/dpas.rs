//! Shows that Intel's current compiler makes DPAS instructions of the matrix benchmarks. It needs no GPU.

use crate::debian;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, root, set_up};

/// The suite keeps only its latest upload, so these cannot be pinned. They need its C library.
const PACKAGES: &[&str] = &[
    "intel-ocloc/sid",
    "libigc2/sid",
    "libc6/sid",
    "libgcc-s1/sid",
    "libstdc++6/sid",
    "zlib1g/sid",
];
/// Battlemage, Lunar Lake and Ponte Vecchio.
const GPUS: [&str; 3] = ["bmg", "lnl", "pvc"];
const KERNELS: [&str; 2] = ["tiled_hgemm", "attention"];

pub fn run(zluda: &Path) -> Result<()> {
    let tools = set_up("ocloc-current", |folder, _| {
        debian::unpack(folder, PACKAGES)
    })?;
    for kernel in KERNELS {
        let folder = tempfile::tempdir()?;
        let mut nvcc = CUDA_13.command("nvcc")?;
        nvcc.args(["-ptx", "-arch=compute_80", "-o", "kernel.ptx", "-include"]);
        nvcc.arg(root().join("bench/harness/portable.h"));
        nvcc.arg(root().join(format!("bench/intrinsics/{kernel}.cu")));
        nvcc.current_dir(&folder).run()?;
        let mut compile = Command::new(zluda);
        compile.args(["compile", "--target", "level-zero:fp64+:dpas+"]);
        compile.args(["kernel.ptx", "-o", "kernel.spv"]);
        compile.current_dir(&folder).run()?;
        for gpu in GPUS {
            let count = assembly(&tools, folder.path(), gpu)?
                .matches("dpas.")
                .count();
            println!("{kernel} for {gpu}: {count} DPAS instructions");
            ensure!(count > 0, "the products are in their portable form");
        }
    }
    Ok(())
}

fn assembly(tools: &Path, folder: &Path, gpu: &str) -> Result<String> {
    let libraries = tools.join("usr/lib/x86_64-linux-gnu");
    let program = tools
        .join("usr/bin")
        .read_dir()?
        .flatten()
        .map(|it| it.path());
    let is_ocloc = |it: &std::path::PathBuf| it.to_string_lossy().contains("/bin/ocloc");
    let program = program.into_iter().find(is_ocloc).context("no ocloc")?;
    let ocloc = |arguments: &[&str]| {
        let mut loader = Command::new(libraries.join("ld-linux-x86-64.so.2"));
        loader.arg("--library-path").arg(&libraries).arg(&program);
        loader.args(arguments).current_dir(folder).read()
    };
    let options = ptx_abi::level_zero::BUILD_OPTIONS;
    let input = [
        "compile",
        "-spirv_input",
        "-file",
        "kernel.spv",
        "-device",
        gpu,
    ];
    ocloc(&[&input[..], &["-options", options, "-o", "kernel.bin"]].concat())?;
    ocloc(&["disasm", "-file", "kernel.bin", "-dump", gpu])?;
    let files = folder.join(gpu).read_dir()?.flatten().map(|it| it.path());
    let listings = files.filter(|it| it.extension().is_some_and(|kind| kind == "asm"));
    Ok(listings.map(fs::read_to_string).collect::<Result<_, _>>()?)
}
