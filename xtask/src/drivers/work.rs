//! The jobs that each GPU is given, and what their logs show.

use super::intel;
use super::posing::{Driver, Posed, built};
use super::record::Outcome;
use super::{chips::Setup, running};
use crate::conformance::build_with;
use anyhow::{Context, Result, ensure};
use sim_launch::native::{build, harness, kernels_in};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, PYTHON, root};

pub const OPEN: &str = "open";
pub const BENCH: &str = "bench";
/// The kit's folders. The programs of the first four make PTX as they go, or have the libraries do so, and are run.
/// The others would wait for their kernels' results, so the visitor launches those.
pub const KIT: [&str; 7] = [
    "core",
    "isa",
    "lanes",
    "libraries",
    "api",
    "driver",
    "faults",
];
const SECONDS: &str = "1800";
/// The drivers' names for their counts of spills.
const SPILLS: [&str; 6] = [
    "Spilled SGPRs",
    "Spilled VGPRs",
    "Spill Count",
    "Spills",
    "Scratch size",
    "Scratch Memory Size",
];

pub struct Job {
    pub name: String,
    source: PathBuf,
}

impl Job {
    pub fn all() -> Result<Vec<Self>> {
        let mut all = vec![Self {
            name: OPEN.into(),
            source: PathBuf::new(),
        }];
        let benchmarks = ["bench/kernels", "bench/intrinsics"].map(|it| (BENCH, root().join(it)));
        let kit = KIT.map(|it| (it, root().join("tests/conformance").join(it)));
        for (group, folder) in benchmarks.into_iter().chain(kit) {
            for source in kernels_in(&folder)? {
                let stem = source.file_stem().unwrap_or_default().to_string_lossy();
                if !stem.ends_with(".part") {
                    all.push(Self {
                        name: format!("{group}/{stem}"),
                        source,
                    });
                }
            }
        }
        Ok(all)
    }

    /// Those with these names, or in these groups, in that order.
    pub fn named(names: &[String]) -> Result<Vec<Self>> {
        if names.is_empty() {
            return Self::all();
        }
        let mut jobs = Vec::new();
        for name in names {
            let (before, is_meant) = (jobs.len(), |it: &Self| {
                it.name == *name || it.group() == name
            });
            jobs.extend(Self::all()?.into_iter().filter(is_meant));
            ensure!(jobs.len() > before, "there is no job called {name}");
        }
        Ok(jobs)
    }

    pub fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn suits(&self, setup: &Setup) -> bool {
        setup.emulated.is_none() || running::GROUPS.contains(&self.group())
    }

    pub fn run(&self, gpu: &Posed) -> Result<Outcome> {
        match self.group() {
            _ if gpu.setup.emulated.is_some() => running::run(gpu, &self.name),
            OPEN => open(gpu),
            BENCH => benchmark(gpu, &self.source),
            group => {
                let program = self.build()?;
                if !KIT[..4].contains(&group) {
                    return visit(gpu, &program, [256, 1]).map(|it| it.outcome());
                }
                let mut run = Run::of(gpu.command(&program))?;
                // With no results, a program may give up before its last kernels.
                if !run.status.success() && !run.has_died_compiling() {
                    let earlier = run;
                    run = visit(gpu, &program, [256, 1])?;
                    run.log += &earlier.log;
                    run.complaints += &earlier.complaints;
                }
                Ok(run.outcome())
            }
        }
    }

    fn build(&self) -> Result<PathBuf> {
        let mut kit = PYTHON.command("python")?;
        kit.arg(root().join("tests/conformance/run"));
        if self.group() == "libraries" {
            build_with(&mut kit, &CUBLAS_13)?;
        }
        kit.arg("--cuda").arg(CUDA_13.prefix()?);
        Ok(kit
            .args(["--build-only", &self.name])
            .read()?
            .trim_end()
            .into())
    }
}

fn open(gpu: &Posed) -> Result<Outcome> {
    let mut visitor = gpu.command(&built("visitor")?);
    visitor.arg("open");
    let run = Run::of(visitor)?;
    let mut outcome = run.outcome();
    let found = BTreeMap::from_iter(run.output.lines().filter_map(|line| line.split_once('=')));
    let number = |name| found.get(name).and_then(|it| it.parse::<u64>().ok());
    let chip = gpu.setup.chip;
    let expected = [
        ("multiprocessors", chip.multiprocessors.map(u64::from)),
        ("integrated", Some(chip.gibibytes.is_none().into())),
        ("threads", Some(1024)),
        ("time limit", Some(1)),
        ("host atomics", Some(0)),
        ("concurrent", Some(0)),
    ];
    for (name, value) in expected {
        if value.is_some() && number(name) != value {
            (outcome.problems).push(format!("{name}: {:?}, not {value:?}", number(name)));
        }
    }
    // Drivers keep a part for themselves.
    let memory = number("memory").unwrap_or(0);
    if chip
        .gibibytes
        .is_some_and(|all| !((all << 30) / 10 * 9..=all << 30).contains(&memory))
    {
        outcome.problems.push(format!("it reports {memory} bytes"));
    }
    outcome.problems.extend(intel::wrong_limits(gpu)?);
    let version = run
        .log
        .lines()
        .find_map(|line| line.split_once("its driver is "));
    outcome.driver = version.map(|it| it.1.into());
    Ok(outcome)
}

fn benchmark(gpu: &Posed, source: &Path) -> Result<Outcome> {
    let mut nvcc = CUDA_13.command("nvcc")?;
    nvcc.args(["-ptx", "-O2", "-arch=compute_80", "-include"]);
    nvcc.arg(harness().join("portable.h"));
    let ptx = build("kernel.ptx", nvcc, &[source])?;
    let text = fs::read_to_string(&ptx)?;
    let block = match (text.contains("mma.sync"), text.contains("%tid.y")) {
        (true, _) => [128, 1],
        (false, true) => [16, 16],
        (false, false) => [256, 1],
    };
    let run = visit(gpu, &ptx, block)?;
    let mut outcome = run.outcome();
    let counts = Vec::from_iter(SPILLS.iter().flat_map(|name| counts(&run.log, name)));
    outcome.spills = counts.iter().any(|&count| count > 0);
    // A kernel that was written for matrix units can't fit without them, nor in the 64 registers that ANV gives each of 32 lanes.
    let is_cramped = run.log.contains("matrices: []") || gpu.setup.driver == Driver::Anv;
    let is_fair = !text.contains("mma.sync") || !is_cramped;
    let is_fair = is_fair && !intel::is_known_to_spill(gpu, source);
    if gpu.setup.must_not_spill && is_fair && (outcome.spills || counts.is_empty()) {
        outcome
            .problems
            .push(format!("its counts of spills are {counts:?}"));
    }
    if text.contains("mma.sync") && intel::lacks_dpas(gpu, visitor(gpu, &ptx, block)?)? {
        outcome.problems.push("its products use no DPAS".into());
    }
    Ok(outcome)
}

/// Each value of a statistic of the vendor's compiler, from our driver's log.
fn counts(log: &str, name: &str) -> Vec<u64> {
    let label = format!("({name:?}, ");
    let values = log.split(&label).skip(1);
    Vec::from_iter(values.filter_map(|rest| rest.split_once(')')?.0.parse().ok()))
}

fn visit(gpu: &Posed, file: &Path, block: [u32; 2]) -> Result<Run> {
    Run::of(visitor(gpu, file, block)?)
}

fn visitor(gpu: &Posed, file: &Path, block: [u32; 2]) -> Result<Command> {
    let mut visitor = gpu.command(&built("visitor")?);
    visitor
        .arg("compile")
        .args(block.map(|it| it.to_string()))
        .arg(file);
    Ok(visitor)
}

struct Run {
    status: ExitStatus,
    output: String,
    complaints: String,
    log: String,
}

impl Run {
    fn of(command: Command) -> Result<Self> {
        let log = tempfile::NamedTempFile::new()?;
        let mut limited = Command::new("timeout");
        limited
            .args(["--kill-after=5", SECONDS])
            .arg(command.get_program())
            .args(command.get_args());
        limited.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        limited
            .env("RUST_BACKTRACE", "0")
            .env("ZLUDA_LOG", "debug")
            .env("ZLUDA_LOG_FILE", log.path());
        let done = limited
            .stdin(Stdio::null())
            .output()
            .context("cannot start timeout")?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            status: done.status,
            output: text(&done.stdout),
            complaints: text(&done.stderr),
            log: text(&fs::read(log.path())?),
        })
    }

    /// The back ends log the start and the end of each call of the vendor's compiler.
    fn has_died_compiling(&self) -> bool {
        // ANV gives the device up when a timestamp is never written, and then builds nothing.
        let before_loss = self.log.split(" was lost: ").next().unwrap_or_default();
        before_loss.matches("] building ").count() > before_loss.matches("] built ").count()
    }

    fn outcome(&self) -> Outcome {
        let is_kernel = |line: &&str| line.contains("] built ") && !line.contains("\"main\"");
        let mut outcome = Outcome {
            kernels: self.log.lines().filter(is_kernel).count(),
            ..Outcome::default()
        };
        let ours = self
            .complaints
            .lines()
            .filter(|line| line.starts_with("zluda:"));
        for line in ours.filter(|line| line.contains("kernel `") || line.contains("compiler")) {
            outcome.problems.push(format!("{line:.400}"));
        }
        let failed = self
            .output
            .lines()
            .find_map(|line| line.strip_prefix("failed="));
        let is_unexplained = failed.is_some_and(|it| it != "0");
        if !self.status.success() || is_unexplained {
            let last = self.log.lines().last().unwrap_or_default();
            let (status, failed) = (self.status, failed.unwrap_or("0"));
            outcome.problems.push(format!(
                "{status}, {failed} launches failed:\n{last:.400}\n{:.800}",
                self.complaints.trim_end()
            ));
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_are_read_from_the_log() {
        let log = r#"built "a": [("VGPRs", 24), ("Spills", 0)] built "b": [("Spills", 7)]"#;
        assert_eq!(counts(log, "Spills"), [0, 7]);
    }
}
