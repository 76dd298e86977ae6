use crate::{Device, succeed, text};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use xtask_tools::{CUBLAS_13, CUDA_13, PYTHON, root};

/// The names in a text that stand just before a bracket.
fn functions(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace();
    let names = words.filter_map(|word| Some(word.split_once('(')?.0));
    names.filter(|name| name.starts_with("cublas"))
}

/// The paths of the built programs, one on each line.
fn build(programs: &[PathBuf]) -> String {
    let toolkit = CUBLAS_13.prefix().unwrap().join("targets/x86_64-linux");
    let mut builder = Command::new(PYTHON.prefix().unwrap().join("bin/python"));
    builder.arg(root().join("tests/conformance/run"));
    builder.arg("--cuda").arg(CUDA_13.prefix().unwrap());
    builder.env("CPATH", toolkit.join("include"));
    builder.env("LIBRARY_PATH", toolkit.join("lib"));
    succeed(builder.arg("--build-only").args(programs))
}

#[test]
fn results_that_the_kit_lacks_are_right() {
    let program = build(&[root().join("tests/robustness/programs/cublas_unrecorded.cu")]);
    let output = succeed(&mut Device::Amd(2).command(program.trim()));
    let verdicts = output.lines().map(|line| line.ends_with(" ok"));
    assert_eq!(Vec::from_iter(verdicts), [true; 10], "{output}");
}

/// The library's own log says what a program calls.
#[test]
fn the_kit_calls_every_export() {
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap();
        name == "cublas.cu"
            || name.starts_with("cublas_") && name.ends_with(".cu") && !name.contains(".part")
    };
    let sources = root()
        .join("tests/conformance/libraries")
        .read_dir()
        .unwrap();
    let programs = build(&Vec::from_iter(
        sources.map(|it| it.unwrap().path()).filter(is_ours),
    ));
    let exports = root().join("libs/cublas/src/generated/functions.rs");
    let exports = fs::read_to_string(exports).unwrap();
    let is_refused = |name: &&str| name.contains("Backdoor") || name.ends_with("bdmm");
    let exports = functions(&exports).filter(|name| !is_refused(name));
    let mut uncalled: BTreeSet<_> = exports.collect();
    assert!(
        uncalled.len() > 700,
        "the list of exports has changed its form"
    );

    for program in programs.lines() {
        let mut command = Device::Cpu.command(program);
        command.envs([
            ("CUBLAS_LOGINFO_DBG", "1"),
            ("CUBLAS_LOGDEST_DBG", "stderr"),
        ]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{program} fails");
        let log = text(&output.stderr);
        for entry in log.lines().filter(|line| line.starts_with("I! cuBLAS")) {
            functions(entry).for_each(|name| _ = uncalled.remove(name));
        }
    }
    assert!(uncalled.is_empty(), "no program calls {uncalled:?}");
}
