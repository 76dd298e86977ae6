//! Debian's LLVM for AArch64, which takes the place of conda-forge's.

use crate::{debian, dist};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::{CommandExt, PATCHELF, set_up};

const SECURITY: &str = "bookworm-security";
const STABLE: &str = "bookworm";
/// Each package, its suite, and its libraries that LLVM loads.
const BUNDLED: &[(&str, &str, &[&str])] = &[
    ("libllvm22", SECURITY, &["libLLVM.so.22.1"]),
    ("lld-22", SECURITY, &[]),
    ("libbsd0", STABLE, &["libbsd.so.0"]),
    ("libedit2", STABLE, &["libedit.so.2"]),
    ("libffi8", STABLE, &["libffi.so.8"]),
    ("libgcc-s1", STABLE, &["libgcc_s.so.1"]),
    ("libicu72", STABLE, &["libicuuc.so.72", "libicudata.so.72"]),
    ("liblzma5", STABLE, &["liblzma.so.5"]),
    ("libmd0", STABLE, &["libmd.so.0"]),
    ("libstdc++6", STABLE, &["libstdc++.so.6"]),
    ("libtinfo6", STABLE, &["libtinfo.so.6"]),
    ("libxml2", STABLE, &["libxml2.so.2"]),
    ("libz3-4", STABLE, &["libz3.so.4"]),
    ("libzstd1", STABLE, &["libzstd.so.1"]),
    ("zlib1g", STABLE, &["libz.so.1"]),
];
/// Debian's own search path reaches only what LLVM loads directly. These load more.
const WITH_NEEDS: [&str; 4] = [
    "libbsd.so.0",
    "libedit.so.2",
    "libicuuc.so.72",
    "libxml2.so.2",
];
/// It has the licence of GCC's libraries.
const GCC_NOTICES: &str = "gcc-12-base:arm64/bookworm";
/// Debian's notices refer to the licences here.
const COMMON_LICENCES: &str = "base-files:arm64/bookworm";

fn unpacked() -> Result<PathBuf> {
    set_up("llvm-aarch64", |folder, _| {
        let named = |(name, suite, _): &(_, _, _)| format!("{name}:arm64/{suite}");
        let bundled = Vec::from_iter(BUNDLED.iter().map(named));
        let packages = bundled.iter().map(String::as_str);
        let packages = Vec::from_iter(packages.chain([GCC_NOTICES, COMMON_LICENCES]));
        debian::unpack(folder, &packages)?;
        WITH_NEEDS.iter().try_for_each(|name| {
            let mut patch = PATCHELF.command("patchelf")?;
            patch.args(["--set-rpath", "$ORIGIN"]);
            patch.arg(library(folder, name)?).run()
        })
    })
}

fn library(folder: &Path, name: &str) -> Result<PathBuf> {
    let places = ["usr/lib", "lib"].map(|lib| folder.join(lib).join("aarch64-linux-gnu"));
    let found = (places.iter()).find_map(|place| place.join(name).canonicalize().ok());
    found.with_context(|| format!("Debian's packages have no {name}"))
}

/// Fills a folder with `bin/ld.lld` and `lib`.
pub fn install(to: &Path) -> Result<()> {
    let from = unpacked()?;
    for name in BUNDLED.iter().flat_map(|package| package.2) {
        dist::install(&library(&from, name)?, &to.join("lib").join(name))?;
    }
    let linker = from.join("usr/lib/llvm-22/bin/lld");
    dist::install(&linker, &to.join("bin/ld.lld"))
}

/// Gives each package a folder with its licence.
pub fn add_licences(to: &Path) -> Result<()> {
    let from = unpacked()?.join("usr/share");
    for (name, ..) in BUNDLED {
        let notice = from.join("doc").join(name).join("copyright");
        dist::install(&notice, &to.join(name).join("copyright"))?;
        let note = format!(
            "{name}, from Debian 12, where its source is. At most its search path for libraries was changed.\n\
             The licences that `copyright` refers to are in ../common-licenses.\n"
        );
        fs::write(to.join(name).join("ABOUT"), note)?;
    }
    for file in from.join("common-licenses").read_dir()? {
        let file = file?;
        dist::install(
            &file.path(),
            &to.join("common-licenses").join(file.file_name()),
        )?;
    }
    Ok(())
}
