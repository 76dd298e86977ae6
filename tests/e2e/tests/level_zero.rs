//! Kernels that Intel's runtime for CPUs would get wrong give CUDA's results on the stand-in.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use sim_launch::level_zero;
use xtask_tools::dist;

#[test]
fn a_ballot_can_be_reversed() {
    let program = e2e_tests::with_ptx("reversed_ballot");
    let mut command = level_zero::command(dist().join("bin/zluda")).unwrap();
    command
        .args(["run", "--"])
        .arg(program)
        .env("CUDA_CACHE_DISABLE", "1");
    assert!(command.status().unwrap().success());
}
