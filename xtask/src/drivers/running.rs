//! Runs a program of the kit on a driver whose GPU is emulated.

use super::posing::Posed;
use super::record::Outcome;
use crate::conformance::KNOWN_FAILURES;
use crate::hip7::write_script;
use crate::known_failures::known_failures;
use anyhow::Result;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use xtask_tools::{CUDA_13, PYTHON, root};

/// The others wait for the host or for another stream.
pub const GROUPS: [&str; 3] = ["core", "isa", "lanes"];

pub fn run(gpu: &Posed, program: &str) -> Result<Outcome> {
    let (folder, loader) = (tempfile::tempdir()?, gpu.command(Path::new("")));
    // All but the program's own name.
    let words = [loader.get_program()].into_iter().chain(loader.get_args());
    let quoted = |word: &OsStr| format!("'{}' ", word.to_string_lossy().replace('\'', r"'\''"));
    let start = String::from_iter(words.take(loader.get_args().len()).map(quoted));
    let launcher = folder.path().join("launch");
    write_script(&launcher, &format!("#!/bin/sh\nexec {start}\"$@\"\n"))?;

    let mut kit = PYTHON.command("python")?;
    kit.envs(
        loader
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    kit.arg(root().join("tests/conformance/run"));
    kit.arg("--cuda").arg(CUDA_13.prefix()?);
    kit.arg("--launcher").arg(launcher);
    let log = folder.path().join("log");
    kit.env("ZLUDA_LOG", "info").env("ZLUDA_LOG_FILE", &log);
    let done = kit.args(["--timeout", "1800", program]).output()?;
    let list = fs::read_to_string(root().join(KNOWN_FAILURES))?;
    let known = known_failures(&list, gpu.setup.name)?;
    let mut outcome = Outcome::default();
    if fs::read_to_string(log).is_ok_and(|it| it.contains("warps are emulated")) {
        outcome.problems.push("subgroups were not used".into());
    }
    match (done.status.success(), known.get(program)) {
        (true, None) => {}
        (true, Some(_)) => outcome
            .problems
            .push(format!("it passes: take it out of {KNOWN_FAILURES}")),
        (false, Some(&reason)) => outcome.known_failure = Some(reason.into()),
        (false, None) => outcome
            .problems
            .push(String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into()),
    }
    Ok(outcome)
}
