//! What the SPIR-V emitter emulates gives CUDA's results on lavapipe.
#![cfg(target_os = "linux")]

use sim_launch::{native, vulkan};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CUDA_13, dist};

#[test]
fn warps_barriers_shared_memory_and_doubles_are_emulated() {
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.args(["-std=c++17", "-arch=compute_80"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs/lock_step.cu");
    let program = native::build("lock_step", nvcc, &[&source]).unwrap();
    let mut command = Command::new(dist().join("bin/zluda"));
    command
        .args(["run", "--"])
        .arg(program)
        .env("CUDA_CACHE_DISABLE", "1");
    assert!(vulkan::run_validated(&mut command).unwrap().success());
}
