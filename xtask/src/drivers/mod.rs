//! Opens GPUs and compiles kernels on their real Vulkan and Level Zero drivers, which pose as them.

mod chips;
mod choice;
mod intel;
mod node;
mod page;
mod posing;
mod record;
mod running;
mod work;

use crate::steps::Steps;
use anyhow::{Result, ensure};
use chips::{SETUPS, Setup};
use posing::Posed;
use record::Record;
use work::Job;

/// What CI checks: a chip of each driver, and of each kind of emulation.
const QUICK_SETUPS: [&str; 7] = [
    "emulated-as-gcn",
    "battlemage-ze",
    "polaris-old",
    "rdna2-old",
    "rdna3",
    "battlemage",
    "m1",
];
const QUICK_JOBS: [&str; 7] = [
    choice::JOB,
    "open",
    "bench/nbody",
    "bench/sgemm",
    "bench/tiled_hgemm",
    "core/reduce_shuffle",
    "faults/much_local_memory",
];

#[derive(clap::Parser)]
pub struct Args {
    /// Such as `open`, `choice`, `bench`, `bench/sgemm`, `core` or `isa/cvt` [default: all]
    jobs: Vec<String>,
    /// A GPU on a driver, such as rdna3. It may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(SETUPS.iter().map(|it| it.name)))]
    gpu: Vec<String>,
    /// Only the part that CI runs
    #[arg(long, conflicts_with_all = ["jobs", "gpu"])]
    quick: bool,
    /// Leave out what has passed in earlier runs
    #[arg(long)]
    resume: bool,
    /// Record what this and earlier runs have found, and write the page of GPUs
    #[arg(long)]
    update_docs: bool,
}

pub fn run(mut args: Args) -> Result<()> {
    if args.quick {
        args.gpu = QUICK_SETUPS.map(Into::into).into();
        args.jobs = QUICK_JOBS.map(Into::into).into();
    }
    let is_wanted =
        |it: &&Setup| args.gpu.is_empty() || args.gpu.iter().any(|name| name == it.name);
    let setups = SETUPS.iter().filter(is_wanted);
    let posed = setups.map(Posed::new).collect::<Result<Vec<_>>>()?;
    let mut steps = Steps::default();
    let is_all = args.jobs.is_empty();
    if args.jobs.extract_if(.., |job| job == choice::JOB).count() > 0 || is_all {
        steps.run(choice::JOB, choice::check);
    }
    if args.jobs.is_empty() && !is_all {
        return steps.finish();
    }
    // One job on all GPUs at a time, so that a run that is cut short has tried each.
    for job in Job::named(&args.jobs)? {
        for gpu in posed.iter().filter(|it| job.suits(it.setup)) {
            let mut record = Record::of_earlier_runs(gpu.setup)?;
            if args.resume && record.has_passed(&job.name) {
                continue;
            }
            steps.run(&format!("{} on {}", job.name, gpu.setup.name), || {
                let outcome = job.run(gpu)?;
                let problems = outcome.problems.join("\n");
                record.add(&job.name, outcome)?;
                ensure!(problems.is_empty(), "{problems:.2000}");
                Ok(())
            });
        }
    }
    if args.update_docs {
        page::update(posed.iter().map(|it| it.setup))?;
    }
    steps.finish()
}
