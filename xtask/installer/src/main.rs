//! `conda_installer PREFIX [--platform=NAME] [--no-deps] PACKAGE...` installs conda-forge packages and what they depend on.

use anyhow::{Context, Result};
use rattler::install::Installer;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).peekable();
    let prefix = PathBuf::from(arguments.next().context("give a prefix and packages")?);
    let other_platform = arguments.next_if(|it| it.starts_with("--platform="));
    let is_alone = arguments.next_if_eq("--no-deps").is_some();
    let packages = Vec::from_iter(arguments);
    let specs = (packages.iter())
        .map(|package| MatchSpec::from_str(package, ParseStrictness::Lenient))
        .collect::<Result<Vec<_>, _>>()?;

    eprintln!("reading the index of conda-forge");
    let config = ChannelConfig::default_with_root_dir(prefix.clone());
    let channels = [Channel::from_str("conda-forge", &config)?];
    let platform = match &other_platform {
        Some(option) => option.trim_start_matches("--platform=").parse::<Subdir>()?,
        None => Subdir::current().context("conda-forge has nothing for this platform")?,
    };
    let index = Gateway::new()
        .query(channels, [platform, Subdir::NoArch], specs.clone())
        .recursive(true)
        .await?;

    let machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)?;
    let solution = Solver.solve(SolverTask {
        specs,
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..SolverTask::from_iter(&index.repodata)
    })?;

    let mut records = solution.records;
    let is_named = |name: &str| packages.iter().any(|it| it.split('=').next() == Some(name));
    records.retain(|it| !is_alone || is_named(it.package_record.name.as_normalized()));
    let bytes: u64 = records.iter().filter_map(|r| r.package_record.size).sum();
    eprintln!("installing {} packages, {} MB", records.len(), bytes >> 20);
    tokio::spawn(show_time_passing());
    Installer::new()
        .with_target_platform(platform)
        .install(&prefix, records)
        .await?;
    Ok(())
}

async fn show_time_passing() {
    let start = Instant::now();
    loop {
        tokio::time::sleep(Duration::from_secs(10)).await;
        eprintln!("  still installing after {} s", start.elapsed().as_secs());
    }
}
