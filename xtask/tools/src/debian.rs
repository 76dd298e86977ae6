//! Fetches packages of Debian's development suites from this machine's mirror, with an apt state of our own.

use crate::CommandExt;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Replaces `folder` with the files of packages, each named as `PACKAGE/SUITE` or `PACKAGE:arm64/SUITE`.
pub fn unpack(folder: &Path, packages: &[&str]) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    let state = tempfile::tempdir_in(folder)?;
    let state = state.path();
    fs::create_dir_all(state.join("lists/partial"))?;
    let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    let suites: BTreeSet<_> = packages
        .iter()
        .filter_map(|package| package.split('/').nth(1))
        .collect();
    let source = |suite: &&str| {
        let mirror = mirror(suite)?;
        Ok(format!("deb [signed-by={keyring}] {mirror} {suite} main\n"))
    };
    let sources: Result<String> = suites.iter().map(source).collect();
    fs::write(state.join("sources.list"), sources?)?;
    let has_arm = packages.iter().any(|package| package.contains(":arm64/"));
    let foreign = has_arm.then_some("-oAPT::Architectures=amd64,arm64");
    private_apt(state).args(foreign).arg("update").run()?;
    let mut download = private_apt(state);
    download
        .args(foreign)
        .arg("download")
        .args(packages)
        .run()?;

    for entry in fs::read_dir(state)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            Command::new("dpkg")
                .arg("--extract")
                .arg(file)
                .arg(folder)
                .run()?;
        }
    }
    Ok(())
}

fn mirror(suite: &str) -> Result<String> {
    let label = match suite.ends_with("-security") {
        true => "Label: Debian-Security",
        false => "Label: Debian",
    };
    let mirrors = Command::new("apt-get")
        .args(["indextargets", "--format", "$(REPO_URI)", label])
        .read()?;
    let first = mirrors.lines().next().map(str::to_owned);
    first.with_context(|| format!("apt knows no Debian mirror for {suite}"))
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
