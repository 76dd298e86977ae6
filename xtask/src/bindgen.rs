//! Regenerates the bindings, or checks them for drift.

use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, HIP, LIBCLANG, NVML, cargo, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and fail if the committed code differs
    #[arg(long)]
    check: bool,
    /// Leave out HIP, whose headers cannot be pinned
    #[arg(long, conflicts_with = "hip")]
    pinned: bool,
    /// A folder that holds hip/hip_runtime_api.h [default: Debian's current headers]
    #[arg(long, value_name = "DIR")]
    hip: Option<PathBuf>,
}

/// The part of the check that gives the same answer every day.
pub fn check_pinned() -> Result<()> {
    run(Args {
        check: true,
        pinned: true,
        hip: None,
    })
}

pub fn run(args: Args) -> Result<()> {
    const INCLUDE: &str = "targets/x86_64-linux/include";
    let mut generator = cargo();
    generator.args(["run", "--quiet", "--package", "zluda_bindgen", "--"]);
    generator.env("LIBCLANG_PATH", LIBCLANG.prefix()?.join("lib"));
    generator.args(args.check.then_some("--check"));
    generator.arg("--cuda").arg(CUDA_13.prefix()?.join(INCLUDE));
    generator.arg("--nvml").arg(NVML.prefix()?.join(INCLUDE));
    generator.arg("--hsa").arg(HIP.prefix()?.join("include"));
    if !args.pinned {
        let headers = args.hip.map_or_else(debian_hip_headers, |folder| {
            Ok(std::path::absolute(folder)?)
        });
        let headers = headers.context("cannot fetch HIP's headers: pass --hip DIR, or --pinned")?;
        generator.arg("--hip").arg(headers);
    }
    generator.run()
}

/// Fetches them from Debian unstable on this machine's mirror, with an apt state of our own.
fn debian_hip_headers() -> Result<PathBuf> {
    let mirrors = Command::new("apt-get")
        .args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"])
        .read()?;
    let mirror = mirrors
        .lines()
        .next()
        .context("apt knows no Debian mirror")?;

    let folder = target_dir().join("hip-headers");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("lists/partial"))?;
    let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    fs::write(
        folder.join("sources.list"),
        format!("deb [signed-by={keyring}] {mirror} sid main\n"),
    )?;
    private_apt(&folder).arg("update").run()?;
    private_apt(&folder)
        .args(["download", "libamdhip64-dev/sid"])
        .run()?;

    let mut files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    let package = files.find(|file| file.extension().is_some_and(|extension| extension == "deb"));
    let package = package.context("apt fetched no package")?;
    Command::new("dpkg")
        .arg("--extract")
        .arg(package)
        .arg(&folder)
        .run()?;
    Ok(folder.join("usr/include"))
}

fn private_apt(folder: &Path) -> Command {
    let mut apt = Command::new("apt-get");
    apt.current_dir(folder)
        .args(["-qq", "-o", "Acquire::Languages=none"]);
    for (setting, name) in [
        ("Dir::Etc::SourceList", "sources.list"),
        ("Dir::Etc::SourceParts", "lists/partial"),
        ("Dir::State::Lists", "lists"),
        ("Dir::Cache", "."),
    ] {
        apt.arg(format!("-o{setting}={}", folder.join(name).display()));
    }
    apt
}
