//! The Windows package, cross-built. It has no LLVM: AMD's driver brings comgr.

use super::{VERSION, add_documents};
use crate::dist;
use anyhow::Result;
use library_catalogue::{LIBRARIES, Library};
use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xtask_tools::{CommandExt, PYTHON, WINDOWS, cargo, target_dir};

const TARGET: &str = "x86_64-pc-windows-gnu";

/// A crate, the file that cargo builds of it, and that file's place in the package.
fn files() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let library = |it: &Library| Some((it.package, format!("{}.dll", it.target), it.windows?));
    let command = ("zluda_cli", "zluda.exe".into(), "zluda.exe");
    let monitor = ("zluda_smi", "nvidia-smi.exe".into(), "nvidia-smi.exe");
    LIBRARIES
        .iter()
        .filter_map(library)
        .chain([command, monitor])
}

pub fn make(staging: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("zluda-{VERSION}-windows-x86_64");
    let (built, folder) = (build()?, staging.join(&name));
    for (_, from, to) in files() {
        dist::install(&built.join(from), &folder.join(to))?;
    }
    add_documents(&folder, TARGET)?;
    refresh_dates(&folder)?;
    let file = output.join(format!("{name}.zip"));
    let mut zip = PYTHON.command("python")?;
    zip.args(["-m", "zipfile", "--create"])
        .arg(&file)
        .arg(folder)
        .run()?;
    Ok(file)
}

/// Some crates date their licences before 1980, which the zip format can't store.
fn refresh_dates(path: &Path) -> Result<()> {
    if path.is_dir() {
        return path
            .read_dir()?
            .try_for_each(|entry| refresh_dates(&entry?.path()));
    }
    Ok(File::open(path)?.set_modified(SystemTime::now())?)
}

fn build() -> Result<PathBuf> {
    let prefix = WINDOWS.prefix()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).chain([prefix.join("bin")]))?;
    // A folder of its own, since these settings would make cargo rebuild the Linux product.
    let work = target_dir().join("windows");
    let mut command = cargo();
    command
        .env("PATH", path)
        .env("CARGO_TARGET_DIR", &work)
        .env("RUSTC_BOOTSTRAP", "1");
    command.env(
        "__CARGO_TESTS_ONLY_SRC_ROOT",
        prefix.join("lib/rustlib/src/rust/library"),
    );
    command.args([
        "build",
        "--release",
        "-Zbuild-std=std,panic_unwind",
        "--target",
        TARGET,
    ]);
    let packages = files().flat_map(|(name, ..)| ["--package", name]);
    command.args(packages).run()?;
    Ok(work.join(TARGET).join("release"))
}
