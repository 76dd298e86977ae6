//! A graph is put into the device's own form, and not anew for each launch.
#![cfg(target_os = "linux")]

use e2e_tests::{User, expect, with_ptx};
use sim_launch::{Simulator, vulkan};
use std::fs::{self, File};
use std::process::Command;
use xtask_tools::dist;

const SUMS: &str = "150 205";

/// How often the driver says that it has recorded the whole graph.
fn recordings(mut command: Command, run: impl FnOnce(&mut Command, &User)) -> usize {
    let user = User::default();
    let log = user.home().join("log");
    command
        .env("CUDA_CACHE_DISABLE", "1")
        .env("ZLUDA_LOG", "graph=debug")
        .env("ZLUDA_LOG_FILE", &log);
    run(&mut command, &user);
    fs::read_to_string(log)
        .unwrap()
        .matches("recorded 20 nodes")
        .count()
}

#[test]
fn hip_gets_a_graph_once() {
    let simulator = Simulator::new("gfx1100")
        .unwrap()
        .with_libraries(&dist().join("lib"));
    let command = simulator.command(with_ptx("replays"));
    assert_eq!(
        recordings(command, |it, _| assert_eq!(expect(0, it).stdout, SUMS)),
        1
    );
}

#[test]
fn vulkan_gets_it_again_only_when_its_kernel_has_proved_quick() {
    let mut command = Command::new(dist().join("bin/zluda"));
    command.args(["run", "--"]).arg(with_ptx("replays"));
    let count = recordings(command, |command, user| {
        let output = user.home().join("output");
        command.stdout(File::create(&output).unwrap());
        assert!(vulkan::run_validated(command).unwrap().success());
        assert_eq!(fs::read_to_string(output).unwrap(), SUMS);
    });
    assert!((1..=2).contains(&count), "{count}");
}
