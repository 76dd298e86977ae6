//! Checks the Windows package under Wine. All that the checks need goes in one folder, which can also be
//! taken to a real Windows.

use crate::package::{self, windows::search_path, windows::tool};
use crate::wine::Wine;
use crate::{conformance, dist};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use xtask_tools::{
    CLANG, CUBLAS_12, CUBLAS_13, CUDA_12, CUDA_13, CommandExt, PYTHON, Toolset, Wheels, root,
    target_dir,
};

pub const NAME: &str = "windows";

const WINDOWS_PYTHON: Toolset = Toolset {
    name: "windows-python",
    packages: &["--platform=win-64", "python=3.11.16", "vcomp14=14.51.36247"],
};

const CLIENTS: Wheels = Wheels {
    name: "windows-clients",
    packages: "ctranslate2==4.9.5 pyyaml==6.0.5 xgboost==3.2.0 numpy==2.4.6 scipy==1.17.1
               cupy-cuda12x==14.2.0 cuda-pathfinder==1.10.2 nvidia-cuda-cccl-cu12==12.9.27
               nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-nvjitlink-cu12==12.9.86 nvidia-curand-cu12==10.3.10.19
               nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-runtime==13.0.96",
};

/// What builds the kit for each major version, and NVIDIA's runtime among the clients.
const TOOLKITS: [(&str, Toolset, Toolset, &str); 2] = [
    (
        "cuda12",
        CUDA_12,
        CUBLAS_12,
        "nvidia/cuda_runtime/bin/cudart64_12.dll",
    ),
    (
        "cuda13",
        CUDA_13,
        CUBLAS_13,
        "nvidia/cu13/bin/x86_64/cudart64_13.dll",
    ),
];

fn sources() -> PathBuf {
    root().join("tests/clients/windows")
}

/// `zip` is a package to check instead of a new one. `only` has patterns for the cases.
pub fn check(zip: Option<&Path>, only: &[String]) -> Result<()> {
    let (folder, scratch) = (
        target_dir().join("clients").join(NAME),
        tempfile::tempdir()?,
    );
    let zip = match zip {
        Some(zip) => zip.into(),
        None => package::windows::make(&scratch.path().join("staging"), scratch.path())?,
    };
    dist::install(&zip, &folder.join("package.zip"))?;
    // Where Python looks for a user's own packages.
    let (clients, link) = (
        CLIENTS.for_windows()?,
        folder.join("Python311/site-packages"),
    );
    fs::create_dir_all(folder.join("Python311"))?;
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    symlink(&clients, link)?;
    build_probe(&folder.join("probe"))?;
    build_kits(&zip, &clients, &folder, only)?;

    let wine = Wine::start(target_dir().join("wine"))?;
    let mut python = wine.command();
    python
        .arg(WINDOWS_PYTHON.prefix()?.join("python.exe"))
        .args(["-B", "-Xutf8"]);
    python
        .arg(sources().join("check.py"))
        .arg(&folder)
        .args(only);
    python.envs(sim_launch::vulkan::environment()?).run()
}

fn build_probe(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let gcc = |arguments: &str| {
        let mut gcc = tool("gcc")?;
        gcc.arg(sources().join("probe.c"))
            .args(arguments.split(' '));
        gcc.current_dir(folder).run()
    };
    gcc("-DDECOY -shared -o cublas64_12.dll")?;
    gcc("-municode cublas64_12.dll -o probe.exe")
}

fn build_kits(zip: &Path, clients: &Path, folder: &Path, only: &[String]) -> Result<()> {
    let unpacked = tempfile::tempdir()?;
    let mut unzip = PYTHON.command("python")?;
    unzip
        .args(["-m", "zipfile", "--extract"])
        .arg(zip)
        .arg(unpacked.path())
        .run()?;
    let package = unpacked
        .path()
        .read_dir()?
        .next()
        .context("the zip is empty")??
        .path();
    for (name, toolkit, cublas, runtime) in TOOLKITS {
        let mut builder = PYTHON.command("python")?;
        conformance::build_with(&mut builder, &cublas)?;
        builder
            .env("PATH", search_path()?)
            .arg(sources().join("build_kit.py"));
        builder
            .arg("--cuda")
            .arg(toolkit.prefix()?)
            .arg("--clang")
            .arg(CLANG.prefix()?);
        builder
            .arg("--package")
            .arg(&package)
            .arg("--runtime")
            .arg(clients.join(runtime));
        builder
            .arg("--output")
            .arg(folder.join(name))
            .args(only)
            .run()?;
    }
    Ok(())
}
