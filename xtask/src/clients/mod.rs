//! Installs real CUDA programs, runs their cases from `tests/clients`, and checks their marks.

mod catalogue;
mod journal;
mod page;
pub mod samples;
mod summary;
mod windows;

use crate::known_failures::known_failures;
use crate::steps::Steps;
use anyhow::{Context, Result, ensure};
use catalogue::{CLIENTS, Client, Mark};
use clap::builder::PossibleValuesParser;
use journal::Cases;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use summary::{Run, Summary};
use xtask_tools::{CommandExt, root, target_dir};

const FOLDER: &str = "tests/clients";
const KNOWN_FAILURES: &str = "tests/clients/known-failures.txt";
const REAL_DEVICES: [&str; 2] = ["cpu", "hip"];

#[derive(clap::Parser)]
pub struct Args {
    /// [default: all but `windows`]
    #[arg(value_parser = PossibleValuesParser::new(CLIENTS.iter().map(|client| client.name).chain([windows::NAME])))]
    names: Vec<String>,
    /// `cpu`, `hip` for a real AMD GPU, or a simulated device, which runs only each client's small cases
    #[arg(long, default_value = "cpu")]
    device: String,
    /// Run only the cases that match, such as `*atomic*`. They must all pass
    #[arg(long, value_name = "PATTERN", conflicts_with = "update_docs")]
    only: Vec<String>,
    /// Keep what passed in the last run, and run the rest
    #[arg(long)]
    resume: bool,
    /// Check the package in this folder instead of building one. For `windows`, name the zip
    #[arg(long, value_name = "DIR")]
    dist: Option<PathBuf>,
    /// Record the results, and write the compatibility page
    #[arg(long)]
    update_docs: bool,
    /// Run nothing: only write the compatibility page from the recorded results
    #[arg(long, exclusive = true)]
    page: bool,
}

impl Args {
    fn is_simulated(&self) -> bool {
        !REAL_DEVICES.contains(&self.device.as_str())
    }
}

pub fn run(args: Args) -> Result<()> {
    if args.page {
        return page::write();
    }
    if args.names.iter().any(|name| name == windows::NAME) {
        ensure!(
            args.names.len() == 1,
            "`windows` checks another package, so name it alone"
        );
        return windows::check(args.dist.as_deref(), &args.only);
    }
    let dist = package(args.dist.as_deref())?;
    let is_wanted = |name| args.names.is_empty() || args.names.iter().any(|it| it == name);
    let mut steps = Steps::default();
    for client in CLIENTS.iter().filter(|client| is_wanted(client.name)) {
        steps.run(client.name, || check(client, &args, &dist));
    }
    steps.finish()
}

/// The package to check: the one in the given folder, or else a fresh build.
fn package(folder: Option<&Path>) -> Result<PathBuf> {
    match folder {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => crate::dist::build(),
    }
}

fn check(client: &Client, args: &Args, dist: &Path) -> Result<()> {
    let folder = target_dir().join("clients").join(client.name);
    fs::create_dir_all(&folder)?;
    let journal = folder.join(format!("{}.journal", args.device));
    if !args.resume || !journal.exists() {
        fs::write(&journal, "")?;
    }
    let mut script = script(client, args, dist)?;
    script.current_dir(folder).env("ZLUDA_LOG_FILE", &journal);
    script.run()?;

    let cases = journal::read(&String::from_utf8_lossy(&fs::read(&journal)?));
    let is_whole = !args.is_simulated() && args.only.is_empty();
    let run = Run {
        client: client.name,
        version: client.version,
        device: &args.device,
        verb: &format!("clients {}", client.name),
        scope: if is_whole {
            client.scope
        } else {
            "Small cases"
        },
        mark: match client.mark {
            Mark::Suite { .. } if !is_whole => Mark::Subset,
            mark => mark,
        },
    };
    let summary = summarise(&run, &cases)?;
    if args.update_docs {
        page::record(&summary)?;
    }
    summary.verdict()
}

fn summarise(run: &Run<'_>, cases: &Cases) -> Result<Summary> {
    let list = fs::read_to_string(root().join(KNOWN_FAILURES)).context(KNOWN_FAILURES)?;
    let known = known_failures(&list, run.device).context(KNOWN_FAILURES)?;
    Ok(Summary::new(run, cases, &known))
}

/// The client's script, as a user would start it.
fn script(client: &Client, args: &Args, dist: &Path) -> Result<Command> {
    let mut command = zluda(dist, &args.device)?;
    let environment = (client.install)()?;
    let script = format!("{FOLDER}/check_{}.py", client.name.replace(['-', '.'], "_"));
    command.args(["run", "--"]).arg(environment.python);
    command.arg(root().join(script)).args(&args.only);
    command.args(args.is_simulated().then_some("--small"));
    command.envs(environment.variables);
    command.env("ZLUDA_COMMAND", dist.join("bin/zluda"));
    Ok(command)
}

/// The `zluda` command on a real or simulated device, with the driver logging each launch.
fn zluda(dist: &Path, device: &str) -> Result<Command> {
    let launcher = dist.join("bin/zluda");
    let mut command;
    if REAL_DEVICES.contains(&device) {
        command = Command::new(launcher);
        command.env("ZLUDA_BACKEND", device);
    } else {
        command = Command::new(env::current_exe()?);
        command.args(["sim", device, "--"]).arg(launcher);
    }
    let filter = env::var("ZLUDA_LOG").unwrap_or("warn".into());
    command.env("ZLUDA_LOG", filter + ",launch=trace");
    if env::var_os("ZLUDA_CACHE_DIR").is_none() {
        command.env("ZLUDA_CACHE_DIR", target_dir().join("kernel-cache"));
    }
    Ok(command)
}
