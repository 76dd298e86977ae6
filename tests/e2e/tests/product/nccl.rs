//! A few of the jobs of `cargo xtask clients nccl`, which need only Python.

use e2e_tests::{User, expect};
use sim_launch::Simulator;
use std::process::Command;
use xtask_tools::{PYTHON, dist, root};

/// `launcher` ends in `zluda run --`.
fn run_jobs(mut launcher: Command, jobs: &[&str]) {
    launcher.arg(PYTHON.prefix().unwrap().join("bin/python"));
    launcher.args(["-B", "-m", "nccl_cases.jobs"]).args(jobs);
    expect(0, launcher.env("PYTHONPATH", root().join("tests/clients")));
}

#[test]
fn collectives_are_right_on_the_cpu() {
    let jobs = ["1 rank", "2 ranks in one process", "3 ranks over TCP"];
    run_jobs(User::default().zluda("run --"), &jobs);
}

#[test]
fn collectives_are_right_on_two_gpus() {
    let mut launcher = Simulator::new("gfx1100")
        .unwrap()
        .command(dist().join("bin/zluda"));
    launcher.args(["run", "--"]);
    run_jobs(launcher, &["2 ranks, briefly"]);
}

#[test]
fn failures_reach_every_rank() {
    let jobs = [
        "a killed rank",
        "a killed rank, unnoticed",
        "unequal counts",
    ];
    run_jobs(User::default().zluda("run --"), &jobs);
}
