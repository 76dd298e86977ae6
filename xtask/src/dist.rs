//! The release build, laid out so that it works from wherever it is copied.

use crate::machine::Machine;
use anyhow::{Context, Result};
use library_catalogue::{LIBRARIES, TOOLS_FOLDER};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use xtask_tools::{CommandExt, LLVM, UCX, cargo, lock, ready_dist, root, target_dir};

/// Each program, with the package that builds it.
const PROGRAMS: [(&str, &str); 4] = [
    ("zluda_cli", "zluda"),
    ("zluda_smi", "nvidia-smi"),
    ("hsa_tools", "hsainfo"),
    ("hsa_tools", "vector_copy"),
];

/// Not `lib` itself, which is on programs' search path: they must never load LLVM's libstdc++.
pub const LLVM_FOLDER: &str = "lib/llvm";

/// What our NCCL loads of UCX, below the `lib` of its prefix and below our `lib/ucx`.
pub const UCX_FILES: [&str; 5] = [
    "libucm.so.0",
    "libucp.so.0",
    "libucs.so.0",
    "libuct.so.0",
    "ucx/libuct_cma.so.0",
];

pub fn run() -> Result<()> {
    println!("{}", build()?.display());
    Ok(())
}

/// Brings `target/dist` up to date and gives its path.
pub fn build() -> Result<PathBuf> {
    if let Some(ready) = ready_dist() {
        return Ok(ready);
    }
    let dist = target_dir().join("dist");
    let _lock = lock(&target_dir().join("dist.lock"))?;
    cargo()
        .args(["build", "--release"])
        .args(package_options())
        .run()?;
    arrange(&target_dir().join("release"), &dist, Machine::Host)?;
    let llvm = LLVM.prefix()?.canonicalize()?;
    for file in llvm_files(&llvm)? {
        install(&llvm.join(&file), &dist.join(LLVM_FOLDER).join(file))?;
    }
    let ucx = UCX.prefix()?.join("lib");
    for file in UCX_FILES {
        install(&ucx.join(file), &dist.join("lib/ucx").join(file))?;
    }
    Ok(dist)
}

/// Puts what cargo has built in its places. That is all but LLVM and UCX.
pub fn arrange(built: &Path, dist: &Path, machine: Machine) -> Result<()> {
    for (_, name) in PROGRAMS {
        install(&built.join(name), &dist.join("bin").join(name))?;
    }
    let tools = dist.join("lib").join(TOOLS_FOLDER);
    fs::create_dir_all(&tools)?;
    if !tools.join("nvidia-smi").exists() {
        std::os::unix::fs::symlink("../../bin/nvidia-smi", tools.join("nvidia-smi"))?;
    }
    for library in LIBRARIES {
        let installed = dist.join("lib").join(library.linux);
        install(&built.join(format!("lib{}.so", library.target)), &installed)?;
        crate::parts::link(&installed, library.linux, library.parts(), machine)?;
        let link = library.link.map(|name| installed.with_file_name(name));
        if let Some(link) = link.filter(|link| !link.exists()) {
            std::os::unix::fs::symlink(installed.file_name().unwrap_or_default(), link)?;
        }
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        install(&root().join(licence), &dist.join(licence))?;
    }
    Ok(())
}

/// The arguments that make cargo build what we ship.
pub fn package_options() -> impl Iterator<Item = &'static str> {
    let programs = PROGRAMS.into_iter().map(|(package, _)| package);
    let packages = programs.chain(LIBRARIES.iter().map(|library| library.package));
    packages.flat_map(|package| ["--package", package])
}

/// `ld.lld` and the libraries that it loads from its prefix, LLVM among them, as paths relative to the prefix.
pub fn llvm_files(prefix: &Path) -> Result<Vec<PathBuf>> {
    let linker = PathBuf::from("bin/ld.lld");
    let mut ldd = std::process::Command::new("ldd");
    let listing = ldd
        .env_remove("LD_PRELOAD")
        .arg(prefix.join(&linker))
        .read()?;
    let libraries = listing.lines().filter_map(|line| {
        let (name, path) = line.trim().split_once(" => ")?;
        let ours = Path::new(path).starts_with(prefix);
        ours.then(|| Path::new("lib").join(name))
    });
    Ok(libraries.chain([linker]).collect())
}

/// Copies a file unless the copy is current. Programs that use the old copy keep running.
pub fn install(from: &Path, to: &Path) -> Result<()> {
    let stamp = |path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?)));
    let copy = || {
        let (size, modified) = stamp(from)?;
        if stamp(to).ok() == Some((size, modified)) {
            return Ok(());
        }
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        let partial = to.with_added_extension("partial");
        fs::copy(from, &partial)?;
        File::open(&partial)?.set_modified(modified)?;
        fs::rename(partial, to)
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
