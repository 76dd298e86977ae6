//! Collects the licences of the third-party code that we ship, from that code's own packages.

use super::copy_folder;
use crate::dist;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, LLVM, UCX, cargo};

pub const FOLDER: &str = "third-party";
const FILE_PREFIXES: [&str; 5] = ["licen", "copying", "copyright", "notice", "unlicense"];
/// GCC's packages hold the text of their runtime exception, but not of this licence itself.
const GPL_3: [&str; 2] = [
    "/usr/share/common-licenses/GPL-3",
    "/usr/share/licenses/gcc/COPYING3",
];

/// The standard library, and each crate that is linked in for `target`.
pub fn of_rust(
    folder: &Path,
    target: &str,
    packages: impl Iterator<Item = &'static str>,
) -> Result<()> {
    let mut tree = cargo();
    tree.args([
        "tree",
        "--edges",
        "normal,no-proc-macro",
        "--prefix",
        "none",
        "--target",
        target,
    ]);
    let tree = tree.args(packages).read()?;
    let linked: BTreeSet<_> = tree
        .lines()
        .map(|line| line.trim_end_matches(" (*)"))
        .collect();
    let metadata = cargo().args(["metadata", "--format-version", "1"]).read()?;
    for package in list(&serde_json::from_str(&metadata)?, "packages") {
        let (name, version) = (text(package, "name")?, text(package, "version")?);
        // Our own crates are listed with their path, so they do not match.
        if !linked.contains(format!("{name} v{version}").as_str()) {
            continue;
        }
        let folder = describe(folder, package, "crates.io")?;
        let manifest = Path::new(text(package, "manifest_path")?);
        // Detours's crate keeps Microsoft's licence with the source that it wraps.
        let wrapped = manifest.with_file_name("deps/detours-src/LICENSE.md");
        if wrapped.exists() {
            dist::install(&wrapped, &folder.join("LICENSE-Detours.md"))?;
        }
        for file in manifest.with_file_name("").read_dir()? {
            let (file, path) = file.map(|file| (file.file_name(), file.path()))?;
            let lower_case = file.to_string_lossy().to_lowercase();
            if path.is_file()
                && FILE_PREFIXES
                    .iter()
                    .any(|prefix| lower_case.starts_with(prefix))
            {
                dist::install(&path, &folder.join(file))?;
            }
        }
    }
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).read()?;
    let notice = Path::new(sysroot.trim_end()).join("share/doc/rust/COPYRIGHT-library.html");
    dist::install(&notice, &folder.join("rust-std/COPYRIGHT.html"))
}

/// Zig's program, from its package in `zig`. LLVM has the same licence as the C++ library there.
pub fn of_windows(folder: &Path, zig: &Path) -> Result<()> {
    let files = [
        ("LICENSE", "zig/LICENSE"),
        ("lib/libcxx/LICENSE.TXT", "zig/LICENSE-LLVM"),
        ("lib/libc/mingw/COPYING", "mingw-w64/COPYING"),
    ];
    (files.iter()).try_for_each(|(from, to)| dist::install(&zig.join(from), &folder.join(to)))
}

/// Each package that a file of the bundled LLVM or UCX comes from.
pub fn of_bundled(folder: &Path) -> Result<()> {
    let llvm = LLVM.prefix()?.canonicalize()?;
    of_files(folder, &llvm, &dist::llvm_files(&llvm)?)?;
    let ucx = dist::UCX_FILES.map(|file| Path::new("lib").join(file));
    of_files(folder, &UCX.prefix()?, &ucx)
}

fn of_files(folder: &Path, prefix: &Path, bundled: &[PathBuf]) -> Result<()> {
    for record in prefix.join("conda-meta").read_dir()? {
        let record = record?.path();
        if record
            .extension()
            .is_none_or(|extension| extension != "json")
        {
            continue;
        }
        let package: Value = serde_json::from_slice(&fs::read(record)?)?;
        let files: Vec<_> = list(&package, "files")
            .filter_map(Value::as_str)
            .map(Path::new)
            .collect();
        if !files
            .iter()
            .any(|file| bundled.iter().any(|ours| ours == file))
        {
            continue;
        }
        let folder = describe(folder, &package, "conda-forge")?;
        let unpacked = Path::new(text(&package, "extracted_package_dir")?).join("info");
        ensure!(
            unpacked.exists(),
            "{} is gone: remove {} and try again",
            unpacked.display(),
            prefix.display()
        );
        if unpacked.join("licenses").exists() {
            copy_folder(&unpacked.join("licenses"), &folder)?;
        }
        for file in files
            .iter()
            .filter(|file| file.starts_with("share/licenses"))
        {
            dist::install(
                &prefix.join(file),
                &folder.join(file.file_name().unwrap_or_default()),
            )?;
        }
        if text(&package, "license")?.starts_with("GPL-3") {
            let gpl = GPL_3.iter().map(Path::new).find(|file| file.exists());
            dist::install(
                gpl.context("the system has no text of the GPL 3")?,
                &folder.join("GPL-3"),
            )?;
        }
    }
    Ok(())
}

/// Makes the package's own folder, with a note of what it is.
fn describe(folder: &Path, package: &Value, origin: &str) -> Result<PathBuf> {
    let (name, version) = (text(package, "name")?, text(package, "version")?);
    let licence = text(package, "license").context(name.to_owned())?;
    let folder = folder.join(format!("{name}-{version}"));
    fs::create_dir_all(&folder)?;
    let note = format!(
        "{name} {version}, unmodified from {origin}, where its source is listed\n{licence}\n"
    );
    fs::write(folder.join("ABOUT"), note)?;
    Ok(folder)
}

fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    object[key]
        .as_str()
        .with_context(|| format!("a package has no {key}"))
}

fn list<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    object[key].as_array().into_iter().flatten()
}
