//! The Debian package. Its libraries are outside the loader's search path, so they never shadow NVIDIA's driver.

use super::{VERSION, archive, lay_out};
use crate::machine::Machine;
use crate::{aarch64, dist};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::CommandExt;

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "usr/share/bash-completion/completions/zluda"),
    ("fish", "usr/share/fish/vendor_completions.d/zluda.fish"),
    ("zsh", "usr/share/zsh/vendor-completions/_zluda"),
];

pub fn make(staging: &Path, output: &Path, machine: Machine) -> Result<PathBuf> {
    let data = staging.join("data");
    lay_out(&data.join("usr/lib/zluda"), machine)?;
    fs::create_dir(data.join("usr/bin"))?;
    symlink("../lib/zluda/bin/zluda", data.join("usr/bin/zluda"))?;
    // The package's own command may be for another processor.
    let command = dist::build()?.join("bin/zluda");
    for (shell, file) in COMPLETIONS {
        let mut zluda = Command::new(&command);
        write(
            &data.join(file),
            &zluda.args(["completions", shell]).read()?,
        )?;
    }
    write(
        &data.join("usr/share/doc/zluda/copyright"),
        "MIT OR Apache-2.0. The texts, and those of the parts by others, are in /usr/lib/zluda.\n",
    )?;

    let architecture = if machine.is_arm() { "arm64" } else { "amd64" };
    write(
        &staging.join("control/control"),
        &control(architecture, &data, machine)?,
    )?;
    write(&staging.join("debian-binary"), "2.0\n")?;
    archive(
        &staging.join("control"),
        ".",
        &staging.join("control.tar.gz"),
    )?;
    archive(&data, ".", &staging.join("data.tar.gz"))?;
    let mut ar = Command::new("ar");
    ar.args([
        "rcD",
        "package",
        "debian-binary",
        "control.tar.gz",
        "data.tar.gz",
    ]);
    ar.current_dir(staging).run()?;
    let file = output.join(format!("zluda_{VERSION}_{architecture}.deb"));
    fs::rename(staging.join("package"), &file)?;
    Ok(file)
}

fn control(architecture: &str, data: &Path, machine: Machine) -> Result<String> {
    let glibc = match machine {
        Machine::Host => Command::new("getconf").arg("GNU_LIBC_VERSION").read()?,
        Machine::Aarch64 => aarch64::GLIBC.into(),
    };
    let glibc = glibc.trim().trim_start_matches("glibc ");
    let usage = Command::new("du").arg("-sk").arg(data).read()?;
    let kibibytes = usage.split_whitespace().next().context("du gave no size")?;
    Ok(format!(
        "Package: zluda
Version: {VERSION}
Architecture: {architecture}
Maintainer: The project's authors
Installed-Size: {kibibytes}
Depends: libc6 (>= {glibc}), libgcc-s1
Section: devel
Priority: optional
Description: runs unmodified CUDA programs on AMD GPUs and on the CPU
 An independent replacement for NVIDIA's CUDA driver. Programs get it only
 when they are started with \"zluda run\".
"
    ))
}

fn write(file: &Path, text: &str) -> Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(file, text)?)
}
