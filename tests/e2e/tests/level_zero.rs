//! Kernels that Intel's runtime for CPUs would get wrong give CUDA's results on the stand-in.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use sim_launch::{level_zero, native};
use std::path::Path;
use xtask_tools::{CUDA_13, dist};

#[test]
fn a_ballot_can_be_reversed() {
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.args(["-std=c++17", "-arch=compute_80"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs/reversed_ballot.cu");
    let program = native::build("reversed_ballot", nvcc, &[&source]).unwrap();
    let mut command = level_zero::command(dist().join("bin/zluda")).unwrap();
    command
        .args(["run", "--"])
        .arg(program)
        .env("CUDA_CACHE_DISABLE", "1");
    assert!(command.status().unwrap().success());
}
