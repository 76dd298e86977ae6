//! The packages: a tarball, a .deb and a Windows zip.

mod deb;
mod licences;
pub mod windows;

use crate::machine::Machine;
use crate::{aarch64, dist};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, lock, root, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// The packages to make [default: all]
    formats: Vec<Format>,
    /// The processor of the Linux packages. With `aarch64`, the default is only those
    #[arg(long, default_value = "host")]
    arch: Machine,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Tarball,
    Deb,
    Windows,
}

type Make = fn(&Path, &Path, Machine) -> Result<PathBuf>;

pub fn run(args: Args) -> Result<()> {
    let _lock = lock(&target_dir().join("package.lock"))?;
    let (output, staging) = (target_dir().join("package"), target_dir().join("staging"));
    fs::create_dir_all(&output)?;
    let makers: [(_, Make); 3] = [
        (Format::Tarball, tarball),
        (Format::Deb, deb::make),
        (Format::Windows, |staging, output, _| {
            windows::make(staging, output)
        }),
    ];
    for (format, make) in makers {
        let is_usual = format != Format::Windows || args.arch == Machine::Host;
        if args.formats.is_empty() && is_usual || args.formats.contains(&format) {
            remove_folder(&staging)?;
            println!("{}", make(&staging, &output, args.arch)?.display());
        }
    }
    remove_folder(&staging)
}

/// Fills a new folder with all that users get on Linux.
pub fn lay_out(folder: &Path, machine: Machine) -> Result<()> {
    copy_folder(&machine.build()?, folder)?;
    let (target, add_licences): (_, fn(&Path) -> _) = match machine {
        Machine::Host => ("host-tuple", licences::of_bundled),
        Machine::Aarch64 => (aarch64::TARGET, aarch64::llvm::add_licences),
    };
    add_documents(folder, target, dist::package_options())?;
    add_licences(&folder.join(licences::FOLDER))
}

fn add_documents(
    folder: &Path,
    target: &str,
    packages: impl Iterator<Item = &'static str>,
) -> Result<()> {
    for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        dist::install(&root().join(file), &folder.join(file))?;
    }
    copy_folder(&root().join("docs"), &folder.join("docs"))?;
    licences::of_rust(&folder.join(licences::FOLDER), target, packages)
}

fn tarball(staging: &Path, output: &Path, machine: Machine) -> Result<PathBuf> {
    let name = format!("zluda-{VERSION}-linux-{}", machine.name());
    lay_out(&staging.join(&name), machine)?;
    let file = output.join(format!("{name}.tar.gz"));
    archive(staging, &name, &file)?;
    Ok(file)
}

fn archive(folder: &Path, member: &str, file: &Path) -> Result<()> {
    eprintln!("xtask: writing {}", file.display());
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--sort=name",
        "--owner=root:0",
        "--group=root:0",
    ]);
    tar.args(["--mode=u+rw,go+rX,go-w", "--file"]).arg(file);
    tar.arg("--directory").arg(folder).arg(member).run()
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).with_context(|| format!("cannot create {}", to.display()))?;
    let mut copy = Command::new("cp");
    copy.args(["-RP", "--preserve=timestamps", "--"]);
    copy.arg(from.join(".")).arg(to).run()
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
