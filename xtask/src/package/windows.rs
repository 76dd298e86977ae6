//! The Windows package, cross-built.

use super::{VERSION, add_documents, licences};
use crate::{cross, dist};
use anyhow::Result;
use library_catalogue::windows::dlls;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use xtask_tools::{CommandExt, PYTHON, WINDOWS, Wheels, target_dir};

const TARGET: &str = "x86_64-pc-windows-gnu";

/// Its one program holds LLVM 22, of which no library for Windows is to be had.
const ZIG: Wheels = Wheels {
    name: "windows-zig",
    packages: "ziglang==0.17.1",
};

/// A crate, the file that cargo builds of it, and that file's place in the package.
fn files() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let libraries = dlls().map(|it| (it.package, format!("{}.dll", it.target), it.file));
    let command = ("zluda_cli", "zluda.exe".into(), "zluda.exe");
    let monitor = ("zluda_smi", "nvidia-smi.exe".into(), "nvidia-smi.exe");
    libraries.chain([command, monitor])
}

/// The arguments that make cargo build what we ship.
fn package_options() -> impl Iterator<Item = &'static str> {
    files().flat_map(|(name, ..)| ["--package", name])
}

pub fn make(staging: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("zluda-{VERSION}-windows-x86_64");
    let (built, folder) = (build()?, staging.join(&name));
    for (_, from, to) in files() {
        dist::install(&built.join(from), &folder.join(to))?;
    }
    for dll in dlls() {
        link_aliases(&folder.join(dll.file), dll.aliases())?;
    }
    let zig = ZIG.for_windows()?.join("ziglang");
    dist::install(&zig.join("zig.exe"), &folder.join("llvm/zig.exe"))?;
    add_documents(&folder, TARGET, package_options())?;
    licences::of_windows(&folder.join(licences::FOLDER), &zig)?;
    refresh_dates(&folder)?;
    let file = output.join(format!("{name}.zip"));
    let mut zip = PYTHON.command("python")?;
    zip.args(["-m", "zipfile", "--create"])
        .arg(&file)
        .arg(folder)
        .run()?;
    Ok(file)
}

/// Makes libraries with no code, whose exports lead to those of this one.
fn link_aliases(library: &Path, aliases: &[&str]) -> Result<()> {
    let listing = tool("objdump")?.arg("-p").arg(library).read()?;
    let table = listing
        .split("[Ordinal/Name Pointer] Table")
        .nth(1)
        .unwrap_or_default();
    let rows = table.lines().skip(1).take_while(|row| !row.is_empty());
    let names = rows.filter_map(|row| row.split_whitespace().last());
    let stem = library.file_stem().unwrap_or_default().display();
    // Windows adds `.dll` only to a name that has no dot.
    let ending = if stem.to_string().contains('.') {
        ".dll"
    } else {
        ""
    };
    let lead = |name| format!("{name} = \"{stem}{ending}.{name}\"\n");
    let exports = String::from_iter(names.filter(|name| name.starts_with("cu")).map(lead));
    let list = tempfile::Builder::new().suffix(".def").tempfile()?;
    fs::write(&list, format!("EXPORTS\n{exports}"))?;
    aliases.iter().try_for_each(|alias| {
        let mut gcc = tool("gcc")?;
        gcc.args(["-shared", "-nostdlib", "-Wl,--entry=0", "-o"]);
        gcc.arg(library.with_file_name(alias))
            .arg(list.path())
            .run()
    })
}

/// One of MinGW's programs.
pub fn tool(name: &str) -> Result<Command> {
    WINDOWS.command(&format!("x86_64-w64-mingw32-{name}"))
}

/// `PATH`, with MinGW's programs at its end.
pub fn search_path() -> Result<OsString> {
    cross::search_path(&WINDOWS)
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
    let work = target_dir().join("windows");
    let mut command = cross::cargo_build(&WINDOWS, TARGET, &work)?;
    command.args(package_options()).run()?;
    Ok(work.join(TARGET).join("release"))
}
