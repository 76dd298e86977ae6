//! Matrix products reach each device's matrix instructions, and keep its layout where they can.
#![cfg(target_os = "linux")]

use sim_launch::statistics::{self, Dispatch};
use sim_launch::{Simulator, TARGETS, vulkan};
use std::fs;
use std::path::Path;
use std::process::Command;
use xtask_tools::{CommandExt, VULKAN, dist, root};

/// What the kit's random kernels give on an NVIDIA GPU.
fn expected(seeds: usize) -> Vec<String> {
    let all = fs::read_to_string(root().join("tests/conformance/isa/random_matrices.expected"));
    all.unwrap().lines().take(seeds).map(Into::into).collect()
}

fn simulate(target: &str, program: &Path) -> (String, Vec<Dispatch>) {
    let simulator = Simulator::new(target).unwrap();
    let command = simulator
        .with_libraries(&dist().join("lib"))
        .command(program);
    let mut output = String::new();
    let run = |mut command: Command| command.read().map(|it| output = it);
    let dispatches = statistics::record(command, run).unwrap();
    (output, dispatches)
}

#[test]
fn random_products_run_on_amds_matrix_units() {
    let program = e2e_tests::of_kit("isa/random_matrices");
    for target in TARGETS {
        let (output, dispatches) = simulate(target, &program);
        assert_eq!(Vec::from_iter(output.lines()), expected(30), "{target}");
        let ran = |it: &&Dispatch| it.number("matrix").unwrap() > 0;
        // Some blocks have three warps, which don't fill CDNA's wavefronts.
        let least = if target == "gfx942" { 20 } else { 30 };
        assert!(dispatches.iter().filter(ran).count() >= least, "{target}");
    }
}

#[test]
fn random_products_run_as_cooperative_matrices() {
    const SEEDS: usize = 3;
    let (dump, output) = (
        tempfile::tempdir().unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let mut command = Command::new(dist().join("bin/zluda"));
    command
        .args(["run", "--"])
        .arg(e2e_tests::of_kit("isa/random_matrices"))
        .env("SEEDS", format!("0-{SEEDS}"))
        .env("ZLUDA_DUMP_DIR", dump.path())
        .stdout(output.reopen().unwrap());
    assert!(vulkan::run_validated(&mut command).unwrap().success());
    let output = fs::read_to_string(output).unwrap();
    assert_eq!(Vec::from_iter(output.lines()), expected(SEEDS));
    let files = fs::read_dir(&dump).unwrap().map(|it| it.unwrap().path());
    let modules = files.filter(|it| it.extension().is_some_and(|kind| kind == "spv"));
    let listing = |module| {
        VULKAN
            .command("spirv-dis")
            .unwrap()
            .arg(module)
            .read()
            .unwrap()
    };
    let with_products = modules
        .map(listing)
        .filter(|it| it.contains("CooperativeMatrixMulAdd"));
    assert_eq!(with_products.count(), SEEDS);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn random_products_run_in_their_portable_form_on_level_zero() {
    const SEEDS: usize = 3;
    let mut command = sim_launch::level_zero::command(dist().join("bin/zluda")).unwrap();
    command
        .args(["run", "--"])
        .arg(e2e_tests::of_kit("isa/random_matrices"))
        .env("SEEDS", format!("0-{SEEDS}"));
    let output = command.read().unwrap();
    assert_eq!(Vec::from_iter(output.lines()), expected(SEEDS));
}

#[test]
fn factors_that_wait_through_a_loop_do_not_spill() {
    let program = e2e_tests::with_ptx("waiting_factors");
    for target in TARGETS {
        let (_, dispatches) = simulate(target, &program);
        assert!(dispatches[0].number("matrix").unwrap() > 0, "{target}");
        assert_eq!(dispatches[0].number("scratch").unwrap(), 0, "{target}");
    }
}

#[test]
fn kernels_that_look_at_elements_get_nvidias_layout() {
    let program = e2e_tests::with_ptx("fragments");
    for target in TARGETS {
        let (output, dispatches) = simulate(target, &program);
        assert_eq!((output.lines().count(), dispatches.len()), (9, 9));
        for (line, dispatch) in output.lines().zip(dispatches) {
            assert!(line.ends_with(" right"), "{line} on {target}");
            assert!(dispatch.number("matrix").unwrap() > 0, "{line} on {target}");
        }
    }
}
