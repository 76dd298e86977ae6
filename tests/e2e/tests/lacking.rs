//! Lavapipe is made to lack what some GPUs lack, and programs still get CUDA's results.
#![cfg(target_os = "linux")]

use sim_launch::vulkan;
use std::path::Path;
use std::process::Command;
use xtask_tools::dist;

fn lacking(features: &str, program: &Path) -> Command {
    let mut command = Command::new(dist().join("bin/zluda"));
    command.args(["run", "--"]).arg(program);
    command.env("ZLUDA_VULKAN_LACKS", features);
    command.env("CUDA_CACHE_DISABLE", "1");
    command
}

fn passes(command: &mut Command) -> bool {
    vulkan::run_validated(command).unwrap().success()
}

#[test]
fn large_blocks_are_folded_and_wide_atomics_take_locks() {
    let program = e2e_tests::with_ptx("large_blocks");
    assert!(passes(&mut lacking("large-blocks,atomics64", &program)));
}

#[test]
fn memory_is_registered_without_being_imported() {
    let program = e2e_tests::with_ptx("registered_pages");
    assert!(passes(&mut lacking("host-import", &program)));
}

#[test]
fn an_allocation_is_larger_than_any_buffer() {
    let program = e2e_tests::with_ptx("huge_allocation");
    assert!(passes(&mut lacking("", &program)));
    assert!(passes(lacking("", &program).arg("managed")));
    assert!(passes(&mut lacking("sparse-buffers", &program)));
}

#[test]
fn under_a_watchdog_only_launches_like_a_quick_one_share_a_submission() {
    let program = e2e_tests::with_ptx("changing_pace");
    let largest_submission = |way: &str| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = lacking("unlimited-time", &program);
        command.arg(way).env("ZLUDA_LOG", "submission=trace");
        assert!(passes(command.env("ZLUDA_LOG_FILE", log.path())));
        let log = std::fs::read_to_string(log).unwrap();
        let counts = log
            .lines()
            .filter_map(|line| line.split(' ').rev().nth(1)?.parse::<u32>().ok());
        // Those of the first launches are left out.
        counts.skip(60).max().unwrap()
    };
    assert!(largest_submission("same") > 1);
    assert_eq!(largest_submission("longer"), 1);
    assert_eq!(largest_submission("memory"), 1);
}
