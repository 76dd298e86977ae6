//! `zluda compare` and `zluda replay`.
#![cfg(target_os = "linux")]

use e2e_tests::{CHILD_KERNELS, Output, User, assert_mentions, expect, with_ptx};
use sim_launch::Simulator;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use xtask_tools::{CUDA_13, LLVM, PYTHON, dist, root};

static COMPARED: LazyLock<PathBuf> = LazyLock::new(|| with_ptx("compared"));
static GFX1100: LazyLock<Simulator> = LazyLock::new(|| Simulator::new("gfx1100").unwrap());

/// Each case of the program, and its kernel that the faulty compiler breaks.
const CASES: [(&str, &str); 11] = [
    ("plain", "guilty(int*)"),
    ("pointers", "walk(Link*)"),
    ("variables", "use_variables()"),
    ("textures", "resample("),
    ("graph", "node(int*)"),
    ("cooperative", "in_step(int*)"),
    ("rounding", "approximate("),
    ("matrices", "product("),
    ("atomics", "gather("),
    ("heap", "use_heap(int**)"),
    ("streams", "chunk(int*)"),
];

#[derive(Clone, Copy)]
enum Device {
    Amd,
    FaultyAmd,
    Lavapipe,
}

fn zluda(user: &User, device: Device, arguments: &str) -> Command {
    let mut command = GFX1100.command(dist().join("bin/zluda"));
    match device {
        Device::Amd => {}
        Device::FaultyAmd => {
            command.env("ZLUDA_COMPILER", env!("CARGO_BIN_EXE_faulty_compiler"));
            command.env("ZLUDA_LLVM_DIR", LLVM.prefix().unwrap());
        }
        Device::Lavapipe => {
            command = Command::new(dist().join("bin/zluda"));
            command.envs(sim_launch::vulkan::environment().unwrap());
        }
    }
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels");
    command
        .env("ZLUDA_CACHE_DIR", cache)
        .current_dir(user.home());
    command.args(arguments.split(' '));
    command
}

fn compare(status: i32, user: &User, device: Device, cases: &[&str]) -> Output {
    let mut command = zluda(user, device, "compare -o saved --");
    expect(status, command.arg(&*COMPARED).args(cases))
}

#[test]
fn a_fault_in_the_amd_emitter_is_named_and_shows_again() {
    let user = User::default();
    for (case, kernel) in CASES {
        let found = compare(99, &user, Device::FaultyAmd, &[case]);
        assert_eq!(found.stdout, "errors 0 0\n");
        let (_, report) = found.stderr.split_once("This kernel differs").unwrap();
        let (heading, report) = report.split_once('\n').unwrap();
        assert_mentions(heading, &[kernel]);
        assert_mentions(report, &["holds your program's data"]);
        let values = report.split_once("\nzluda: ").unwrap().0;
        let again = expect(99, &mut zluda(&user, Device::FaultyAmd, "replay saved"));
        assert_mentions(&again.stdout, &[kernel, "memcheck found nothing", values]);
    }
}

#[test]
fn a_saved_launch_agrees_on_sound_devices() {
    let user = User::default();
    compare(99, &user, Device::FaultyAmd, &["textures"]);
    for device in [Device::Amd, Device::Lavapipe] {
        let output = expect(0, &mut zluda(&user, device, "replay saved"));
        assert_mentions(&output.stdout, &["agrees with the CPU"]);
    }
    expect(0, &mut user.zluda("replay saved"));
    user.write("saved/memory-0.before", "short");
    let refusal = expect(1, &mut user.zluda("replay saved")).stderr;
    assert_mentions(
        &refusal,
        &["cannot replay saved: memory-0.before is damaged"],
    );
}

#[test]
fn a_kernel_that_fails_only_on_the_gpu_differs() {
    let user = User::default();
    let found = compare(99, &user, Device::FaultyAmd, &["crash"]).stderr;
    assert_mentions(
        &found,
        &["stray(int*, int)", "It ran on the CPU, but here: "],
    );
    expect(99, &mut zluda(&user, Device::FaultyAmd, "replay saved"));
    expect(0, &mut zluda(&user, Device::Amd, "replay saved"));
}

#[test]
fn a_launch_that_fails_memcheck_does_not_reach_the_device() {
    let user = User::default();
    compare(99, &user, Device::FaultyAmd, &["out_of_bounds"]);
    let refusal = expect(1, &mut zluda(&user, Device::FaultyAmd, "replay saved"));
    assert_mentions(
        &refusal.stderr,
        &["out-of-bounds read", "not run on the device"],
    );
    assert!(!refusal.stdout.contains("On Simulated"));
    expect(
        99,
        &mut zluda(&user, Device::FaultyAmd, "replay --trust saved"),
    );
}

#[test]
fn a_kernel_that_waits_for_the_host_is_left_out() {
    let output = compare(7, &User::default(), Device::Amd, &["polling"]);
    assert_mentions(
        &output.stderr,
        &["await(int volatile*): on the CPU, it did not end"],
    );
}

#[test]
fn sound_kernels_give_no_finding() {
    let user = User::default();
    let output = compare(7, &user, Device::Amd, &CASES.map(|it| it.0));
    assert_mentions(&output.stderr, &["24 launches of 14 kernels agreed"]);
    assert_eq!(user.home().join("saved").read_dir().unwrap().count(), 0);
    let mut command = zluda(&user, Device::Amd, "compare --");
    let compared = expect(0, command.arg(&*CHILD_KERNELS));
    assert_eq!(
        compared.stdout,
        expect(0, &mut user.program(&CHILD_KERNELS)).stdout
    );
}

#[test]
fn only_the_named_kernels_are_compared() {
    let user = User::default();
    let mut command = zluda(&user, Device::FaultyAmd, "compare --kernel innocent --");
    let output = expect(7, command.arg(&*COMPARED).arg("plain"));
    assert_mentions(&output.stderr, &["1 launch of 1 kernel agreed"]);
}

#[test]
fn the_kit_gives_no_finding() {
    for device in [Device::Amd, Device::Lavapipe] {
        let user = User::default();
        let mut kit = zluda(&user, device, "compare --");
        kit.arg(PYTHON.prefix().unwrap().join("bin/python"));
        kit.arg(root().join("tests/conformance/run"));
        kit.arg("--cuda").arg(CUDA_13.prefix().unwrap());
        let output = expect(0, kit.arg("--lib").arg(dist().join("lib")).arg("core"));
        assert_mentions(&output.stderr, &["kernels agreed with the CPU"]);
        assert!(!output.stderr.contains("on the CPU"), "{}", output.stderr);
    }
}
