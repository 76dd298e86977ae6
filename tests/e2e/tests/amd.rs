//! What AMD's GPUs and the versions of ROCm do differently from NVIDIA's, and from each other.
#![cfg(target_os = "linux")]

use e2e_tests::{ADD, AMD_HABITS, Output, User, assert_mentions, expect, with_ptx};
use sim_launch::statistics::{self, Dispatch};
use sim_launch::{Simulator, TARGETS};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CommandExt, HIP, dist};

fn command(simulator: Simulator, program: &Path) -> Command {
    let simulator = simulator.with_libraries(&dist().join("lib"));
    let mut timeout = simulator.command("timeout");
    timeout
        .env("CUDA_CACHE_DISABLE", "1")
        .arg("120")
        .arg(program);
    timeout
}

fn on(target: &str, quirks: &str) -> Simulator {
    Simulator::new(target).unwrap().with_quirks(quirks)
}

fn habit(simulator: Simulator, name: &str) -> Output {
    expect(0, command(simulator, &AMD_HABITS).arg(name))
}

/// A figure of each of a job's launches.
fn figures(simulator: Simulator, name: &str, key: &str) -> Vec<u64> {
    let run = |mut command: Command| Ok(expect(0, command.arg(name)));
    let dispatches = statistics::record(command(simulator, &AMD_HABITS), run).unwrap();
    let figure = |dispatch: &Dispatch| dispatch.number(key).unwrap();
    dispatches.iter().map(figure).collect()
}

#[test]
fn stores_that_signal_reach_other_blocks() {
    let program = with_ptx("visibility");
    for target in TARGETS {
        let output = expect(0, &mut command(on(target, ""), &program));
        assert_eq!(output.stdout, "2 2 2 2 ", "{target}");
    }
}

#[test]
fn a_long_block_is_right_in_pieces() {
    expect(0, &mut command(on("gfx1100", ""), &with_ptx("long_block")));
}

#[test]
fn printing_needs_no_pcie_atomics() {
    let simulator = on("gfx1100", "no-pcie-atomics");
    let output = expect(0, &mut command(simulator, &with_ptx("printing")));
    let mut numbers = Vec::from_iter(
        output
            .stdout
            .lines()
            .map(|line| line.parse::<u32>().unwrap()),
    );
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..3000));
    assert_mentions(&output.stderr, &["value == 0"]);
}

#[test]
fn virtual_memory_is_offered_only_where_it_works() {
    for (quirk, offered) in [("", 1), ("backed-reservations", 0), ("stale-mappings", 0)] {
        let output = habit(on("gfx1200", quirk), "virtual_memory");
        assert_eq!(output.stdout, format!("offered {offered}\n"), "{quirk}");
    }
}

#[test]
fn the_timer_counts_nanoseconds_at_any_clock_rate() {
    for quirk in ["", "slow-clock"] {
        habit(on("gfx942", quirk), "timer");
    }
}

#[test]
fn a_large_radeon_keeps_the_stacks_of_a_recursive_kernel() {
    assert_eq!(
        figures(on("gfx1100", ""), "recursion", "scratch_used_once"),
        [0]
    );
}

#[test]
fn atomics_cost_the_same_among_pinned_memory() {
    let costs = figures(on("gfx1100", ""), "atomics", "instructions");
    assert_eq!((costs.len(), &costs[..2]), (4, &costs[2..]));
}

#[test]
fn pairs_of_halves_are_added_by_one_instruction() {
    for target in ["gfx1200", "gfx942"] {
        let costs = figures(on(target, ""), "pairs", "instructions");
        assert!(matches!(costs[..], [..60]), "{target}: {costs:?}");
    }
}

#[test]
fn radeons_filter_textures_themselves() {
    for target in ["gfx1100", "gfx1200"] {
        let costs = figures(on(target, ""), "sampling", "instructions");
        assert!(matches!(costs[..], [..40]), "{target}: {costs:?}");
    }
}

#[test]
fn a_sleep_takes_about_its_time() {
    let cycles = figures(on("gfx1100", "").with_cycles(), "sleeping", "cycles");
    // 100 µs are 250,000 cycles, and PTX allows up to twice that.
    assert!(
        matches!(cycles[..], [..5000, 150_000..500_000]),
        "{cycles:?}"
    );
}

#[test]
fn an_unusable_temporary_folder_is_an_error_that_names_it() {
    let mut program = command(on("gfx1100", ""), &ADD);
    let output = expect(1, program.env("TMPDIR", "/dev/full"));
    assert_mentions(&output.stdout, &["error 304"]);
    assert_mentions(&output.stderr, &["temporary folder /dev/full"]);
}

/// Runs a program that finds a mock in `ROCM_PATH`, and perhaps the simulator's HIP in `HIP_PATH`.
fn with_mock(file: &str, major: u32, gpus: u32, has_real_hip: bool) -> Output {
    let user = User::default();
    user.write("lib/placeholder", "");
    let mut gcc = Command::new("gcc");
    gcc.args([
        "-shared",
        "-fPIC",
        &format!("-DMAJOR={major}"),
        &format!("-DGPUS={gpus}"),
    ]);
    let name_at = std::mem::offset_of!(hip_runtime_sys::hipDeviceProp_tR0600, gcnArchName);
    gcc.arg(format!("-DNAME_AT={name_at}"));
    gcc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("programs/mock_hip.c"));
    gcc.arg("-o")
        .arg(user.home().join("lib").join(file))
        .run()
        .unwrap();
    let mut program = user.program(&ADD);
    if has_real_hip {
        program = command(on("gfx1100", ""), &ADD);
        program.env("HIP_PATH", HIP.prefix().unwrap());
        let folders = [dist().join("lib"), user.home().join("lib")];
        program.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    }
    program.env("ROCM_PATH", user.home());
    let output = expect(
        0,
        program
            .env_remove("ZLUDA_HIP_LIBRARY")
            .env_remove("ZLUDA_BACKEND"),
    );
    assert_mentions(&output.stdout, &["sum 42"]);
    output
}

#[test]
fn a_hip_that_cannot_serve_is_passed_over_in_one_line() {
    assert_eq!(with_mock("libamdhip64.so", 5, 1, true).stderr, "");
    for (output, phrases) in [
        (
            with_mock("libamdhip64.so.7", 7, 0, true),
            ["using HIP 6.3", "HIP 7.0 finds no"],
        ),
        (
            with_mock("libamdhip64.so", 5, 1, false),
            ["back end, since", "is HIP 5.0"],
        ),
        (
            with_mock("libamdhip64.so.7", 7, 1, false),
            ["back end, since", "compile for gfx9999"],
        ),
    ] {
        assert_eq!(output.stderr.lines().count(), 1, "{}", output.stderr);
        assert_mentions(&output.stderr, &phrases);
    }
}
