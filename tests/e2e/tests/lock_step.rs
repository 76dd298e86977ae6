//! What the SPIR-V emitter emulates gives CUDA's results on lavapipe.
#![cfg(target_os = "linux")]

use sim_launch::vulkan;
use std::process::Command;
use xtask_tools::dist;

fn passes(name: &str) -> bool {
    let program = e2e_tests::with_ptx(name);
    let mut command = Command::new(dist().join("bin/zluda"));
    command
        .args(["run", "--"])
        .arg(program)
        .env("CUDA_CACHE_DISABLE", "1");
    vulkan::run_validated(&mut command).unwrap().success()
}

#[test]
fn warps_barriers_shared_memory_and_doubles_are_emulated() {
    assert!(passes("lock_step"));
}

#[test]
fn an_access_that_no_thread_reaches_is_not_made() {
    assert!(passes("guarded_accesses"));
}

#[test]
fn each_conversion_rounds() {
    assert!(passes("conversions"));
}

#[test]
fn many_products_run_in_loops() {
    assert!(passes("many_products"));
}
