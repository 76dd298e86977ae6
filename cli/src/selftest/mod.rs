//! `zluda selftest`: kernels with known answers, run through the real driver.

mod cases;
mod driver;

use crate::output::{indented, say};
use crate::{Outcome, info, launch, os};
use anyhow::{Context, Result, anyhow, ensure};
use cases::{BLOCK_THREADS, CASES, Case, THREADS};
use driver::Driver;
use std::sync::mpsc;
use std::time::{Duration, Instant};

const CASE_TIME: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  zluda selftest > report.md")]
pub struct Args {
    /// The device's number, as programs see it
    #[arg(long, default_value_t = 0)]
    device: u16,
}

pub fn run(args: Args) -> Outcome {
    say("### Machine\n\n```text")?;
    info::show(&info::Report::gather())?;
    say(format_args!(
        "```\n\n### Kernels on device {}\n\n```text",
        args.device
    ))?;
    let passed = run_cases(args.device);
    if let Err(error) = &passed {
        say(format_args!("stopped: {error:#}"))?;
    }
    say("```")?;
    let passed = passed?;
    say(format_args!(
        "\n{passed} passed, {} failed",
        CASES.len() - passed
    ))?;
    Ok(passed == CASES.len())
}

/// The kernels run on a thread of their own, so that one that hangs still gives a report.
fn run_cases(device: u16) -> Result<usize> {
    let library = launch::library_folder()?.join(os::DRIVER);
    let (sender, results) = mpsc::channel();
    let runner = std::thread::Builder::new().spawn(move || {
        let driver = Driver::open(&library, device)?;
        CASES
            .iter()
            .try_for_each(|case| sender.send(check(&driver, case)).context("abandoned"))
    })?;
    let mut passed = 0;
    for case in CASES {
        let start = Instant::now();
        let result = match results.recv_timeout(CASE_TIME) {
            Ok(result) => result,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                anyhow::bail!("`{}` did not end in {CASE_TIME:?}", case.name)
            }
            Err(_) => break,
        };
        let mark = if result.is_ok() { "ok  " } else { "FAIL" };
        say(format_args!(
            "{mark} {} ({:.0?})",
            case.name,
            start.elapsed()
        ))?;
        match result {
            Ok(()) => passed += 1,
            Err(error) => say(indented(format_args!("   {error:#}")))?,
        }
    }
    runner
        .join()
        .map_err(|_| anyhow!("the test itself crashed"))??;
    Ok(passed)
}

fn check(driver: &Driver, case: &Case) -> Result<()> {
    let input = cases::input();
    let output = driver.run(&case.ptx(), THREADS / BLOCK_THREADS, BLOCK_THREADS, &input)?;
    for (thread, got) in output.into_iter().enumerate() {
        let (given, expected) = (input[thread], (case.answer)(&input, thread));
        ensure!(
            got == expected,
            "thread {thread} made {got:#010x} of {given:#010x}, not {expected:#010x}"
        );
    }
    Ok(())
}
