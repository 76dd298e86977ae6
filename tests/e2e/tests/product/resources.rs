//! Programs that check themselves, for what one NVIDIA GPU could not record.

use e2e_tests::{
    CHILD_KERNELS, DEVICE_RUNTIME, HABITS, NEWER_INSTRUCTION, REUSE, User, assert_mentions, expect,
};
use sim_launch::Simulator;
use std::path::Path;
use std::process::Command;
use xtask_tools::dist;

fn simulated(user: &User, gpus: u32, program: &Path) -> Command {
    let simulator = Simulator::new("gfx1100").unwrap().with_gpus(gpus);
    let mut command = simulator
        .with_libraries(&dist().join("lib"))
        .command(program);
    command.env("ZLUDA_CACHE_DIR", user.home());
    command
}

/// Each of four threads prints fifty lines: all must appear, once and in their order.
fn check_reuse(mut command: Command) {
    let output = expect(0, &mut command).stdout;
    for thread in 0..4 {
        let start = format!("thread {thread} line ");
        let lines = output
            .lines()
            .filter_map(|line| line.strip_prefix(&start)?.parse::<u32>().ok());
        assert!(lines.eq(0..50), "{output}");
    }
}

#[test]
fn reuse_never_shows_on_the_cpu() {
    let user = User::default();
    check_reuse(user.program(&REUSE));
}

#[test]
fn reuse_never_shows_on_hip() {
    let user = User::default();
    check_reuse(simulated(&user, 1, &REUSE));
}

#[test]
fn a_newer_instruction_faults_by_name_only_when_it_is_reached() {
    let (user, program) = (User::default(), &*NEWER_INSTRUCTION);
    for mut command in [user.program(program), simulated(&user, 1, program)] {
        assert_mentions(
            &expect(0, &mut command).stderr,
            &["was reached", "multimem.st"],
        );
    }
    let refused = expect(
        1,
        user.program(program).env("ZLUDA_COMPUTE_CAPABILITY", "9.0"),
    );
    assert!(refused.stderr.contains("multimem.st") && !refused.stderr.contains("was reached"));
    let listed = expect(1, user.zluda("check").arg(program)).stdout;
    assert_mentions(&listed, &["runs unless it reaches `multimem.st"]);
}

#[test]
fn the_habits_of_clients_are_allowed() {
    let user = User::default();
    expect(0, &mut user.program(&HABITS));
    expect(0, &mut simulated(&user, 1, &HABITS));
}

#[test]
fn the_device_runtime_answers_as_the_host_does() {
    let user = User::default();
    expect(0, &mut user.program(&DEVICE_RUNTIME));
    expect(0, &mut simulated(&user, 1, &DEVICE_RUNTIME));
}

/// An H200 prints the same order and first leaves. Its `cudaMemsetAsync` left the three bytes unset.
#[test]
fn kernels_launch_kernels() {
    let user = User::default();
    for mut command in [
        user.program(&CHILD_KERNELS),
        simulated(&user, 1, &CHILD_KERNELS),
    ] {
        assert_eq!(
            expect(0, &mut command).stdout,
            "order 12345\nleaves 256\n11223344 00ababab abab1122\n\
             leaves 296\nrefused 1\ngrid 188 247 311\nstatus 0\n"
        );
    }
}
