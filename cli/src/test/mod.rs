//! `zluda test`: a folder of built CUDA programs as a test suite.

mod execute;
mod expected;
mod junit;

use crate::output::{indented, say, walk_error};
use crate::{Outcome, launch, os, output, parallel, sanitize};
use anyhow::{Context, Result, ensure};
use execute::{Ending, Run};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SHOWN_LINES: usize = 10;

#[derive(clap::Args)]
#[command(
    mut_group("Choice", |group| group.requires("sanitize")),
    after_help = "Each program runs in its own folder. It passes if it exits with 0, and is waived if it exits with 2.

Example:
  zluda test build/bin --timeout 120 --expected-failures known.txt --junit results.xml"
)]
pub struct Args {
    /// The folder to search for programs
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How long one program may take
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    timeout: Duration,
    /// How many programs run at a time
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// A file with a line `PROGRAM: REASON` for each program that is known to fail
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run each as `zluda sanitize` does. A finding fails its program
    #[arg(long)]
    sanitize: bool,
    #[command(flatten)]
    checks: sanitize::Choice,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!time.is_zero(), "it must be above 0");
    Ok(time)
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Passed,
    Failed,
    Waived,
    FailedAsExpected,
}

struct Case {
    name: String,
    verdict: Verdict,
    reason: String,
    run: Run,
}

pub fn run(args: Args) -> Outcome {
    let libraries = launch::library_folder()?;
    let programs = find_programs(&args.folder)?;
    let names: Vec<_> = programs.iter().map(|(name, _)| name.as_str()).collect();
    let expected = args
        .expected_failures
        .as_deref()
        .map(|file| expected::read(file, &names));
    let expected = expected.transpose()?.unwrap_or_default();
    // Created first, so that a bad path fails now and not after the whole run.
    let junit = args.junit.as_deref().map(output::create).transpose()?;

    let cases = parallel::map(programs.len(), args.jobs.get(), |index| {
        let (name, path) = &programs[index];
        let run = match args.sanitize {
            true => execute::run_checked(path, &libraries, args.timeout, &args.checks),
            false => execute::run(path, &libraries, args.timeout, None),
        };
        let case = judge(name, run, expected.get(name));
        // A closed stdout is reported later, when the summary is written.
        let _ = show(&case);
        case
    })?;
    if let Some(file) = junit {
        junit::write(file, &cases).context("cannot write the JUnit file")?;
    }
    let failed = count(&cases, Verdict::Failed);
    say(format_args!(
        "{} passed, {failed} failed, {} waived, {} failed as expected",
        count(&cases, Verdict::Passed),
        count(&cases, Verdict::Waived),
        count(&cases, Verdict::FailedAsExpected)
    ))?;
    Ok(failed == 0)
}

fn count(cases: &[Case], verdict: Verdict) -> usize {
    cases.iter().filter(|case| case.verdict == verdict).count()
}

/// Each with its name: its path below the folder, with `/` on every system.
fn find_programs(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let folder = std::path::absolute(folder)?;
    let walk = walkdir::WalkDir::new(&folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    // CMake leaves programs of its own in a build tree.
    let is_wanted = |name: &str| name != "CMakeFiles" && !name.starts_with('.');
    let mut programs = Vec::new();
    for entry in walk.filter_entry(|entry| is_wanted(&entry.file_name().to_string_lossy())) {
        let path = entry.map_err(walk_error)?.into_path();
        if os::is_program(&path) {
            let parts: Vec<_> = path
                .strip_prefix(&folder)?
                .iter()
                .map(|p| p.to_string_lossy())
                .collect();
            programs.push((parts.join("/"), path));
        }
    }
    ensure!(
        !programs.is_empty(),
        "there are no programs in {}",
        folder.display()
    );
    Ok(programs)
}

fn judge(name: &str, run: Run, known: Option<&String>) -> Case {
    let (verdict, reason) = match (&run.ending, known) {
        (Ending::Success, None) => (Verdict::Passed, String::new()),
        (Ending::Success, Some(_)) => (
            Verdict::Failed,
            "it passes: remove it from the expected failures".into(),
        ),
        (Ending::Waived, _) => (Verdict::Waived, "waived".into()),
        (Ending::Failure(how), None) => (Verdict::Failed, how.clone()),
        (Ending::Failure(how), Some(why)) => (
            Verdict::FailedAsExpected,
            format!("{how}, as expected: {why}"),
        ),
    };
    Case {
        name: name.into(),
        verdict,
        reason,
        run,
    }
}

fn show(case: &Case) -> std::io::Result<()> {
    let mark = match case.verdict {
        Verdict::Passed => "ok",
        Verdict::Failed => "FAIL",
        Verdict::Waived => "skip",
        Verdict::FailedAsExpected => "xfail",
    };
    let seconds = case.run.time.as_secs_f64();
    let mut text = format!("{mark:<5} {} ({seconds:.1} s) {}", case.name, case.reason);
    if case.verdict == Verdict::Failed {
        let lines: Vec<_> = case.run.output.lines().collect();
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..]
            .iter()
            .copied();
        for line in last.chain(case.run.findings.lines()) {
            text += &format!("\n    {}", indented(format_args!("{line:.300}")));
        }
    }
    say(text.trim_end())
}
