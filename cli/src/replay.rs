//! Runs a launch that `zluda compare` has saved.

use crate::compare::examiner::Judge;
use crate::compare::most_bytes;
use crate::compare::tally::heading;
use crate::compare::worker::{Place, Worker, request};
use crate::output::{indented, say};
use crate::{Outcome, parallel, supervise};
use anyhow::{Context, Result, bail, ensure};
use launch_compare::folder::{self, Saved};
use launch_compare::{Launch, Request, Verdict};
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Duration;

#[derive(clap::Args)]
#[command(
    after_help = "The launch runs under memcheck on the CPU first, and on the device only if that finds nothing.
The exit status is 99 if the device's results differ from the CPU's, 0 if they agree, and 1 if it did not run.

Example:
  zluda replay difference"
)]
pub struct Args {
    /// A folder that `zluda compare` has written
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u16,
    /// How long the kernel may run, on each device
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u32,
    /// Leave out memcheck, for a folder that you made yourself
    #[arg(long)]
    trust: bool,
}

fn open(path: &Path) -> Result<Saved> {
    let saved = folder::open(path, most_bytes())?;
    let program = crate::pipeline::guarded(|| saved.launch.ptx.link())?;
    saved.launch.description.check_against(&program)?;
    ensure!(
        saved.cpu.ending.error.is_none(),
        "it has no results of the CPU"
    );
    Ok(saved)
}

/// Gives the CPU's results.
fn memcheck(launch: &Launch, request: Request) -> Result<launch_compare::Outcome> {
    ensure!(
        cfg!(target_os = "linux"),
        "memcheck needs Linux, so only --trust runs a launch here"
    );
    let mut worker = Worker::start(Place::CpuUnderMemcheck, Stdio::inherit())?;
    let (outcome, status) = (worker.run(launch, request), worker.finish()?);
    match &outcome.ending.error {
        _ if status.code() == Some(supervise::FOUND) => bail!("memcheck has found a fault in it"),
        Some(error) => bail!("it failed under memcheck: {error}"),
        None => ensure!(status.success(), "memcheck failed ({status})"),
    }
    say("memcheck found nothing on the CPU.")?;
    Ok(outcome)
}

pub fn run(args: Args) -> Outcome {
    if parallel::deep(|| differs(&args))?? {
        process::exit(supervise::FOUND);
    }
    Ok(true)
}

fn differs(args: &Args) -> Result<bool> {
    let Saved { launch, gpu, cpu } =
        open(&args.folder).with_context(|| format!("cannot replay {}", args.folder.display()))?;
    say(format_args!("Kernel: {}", heading(&launch.description)))?;
    say(format_args!("It was saved on {:.200}.", gpu.ending.device))?;
    let request = request(Duration::from_secs(args.timeout.into()));
    let cpu = match args.trust {
        true => cpu,
        false => memcheck(&launch, request).context("the launch is not run on the device")?,
    };
    let place = Place::Device(args.device.into());
    let mut worker = Worker::start(place, Stdio::inherit())?;
    let here = worker.run(&launch, request);
    ensure!(
        worker.finish()?.code() != Some(1),
        "the launch could not be run"
    );
    let device = Some(&*here.ending.device).filter(|it| !it.is_empty());
    let device = device.unwrap_or("this device");
    let Verdict::Differs(difference) = Judge::default().verdict(&launch, [&here, &cpu])? else {
        say(format_args!("On {device}, it agrees with the CPU."))?;
        return Ok(false);
    };
    let is_same = here.changes == gpu.changes && here.ending.error == gpu.ending.error;
    let how = if is_same { "just as" } else { "but not as" };
    say(format_args!(
        "On {device}, it differs from the CPU, {how} it did when it was saved."
    ))?;
    say(indented(difference))?;
    Ok(true)
}
