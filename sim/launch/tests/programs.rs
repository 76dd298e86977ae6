//! HIP programs that check the emulator and the stand-in runtime from outside.
#![cfg(target_os = "linux")]

mod common;

use anyhow::Result;
use common::{last_words, source};
use sim_launch::{Simulator, TARGETS, native};
use std::process::Command;
use xtask_tools::{CLANG, CommandExt};

/// Without these, the two compilers could each pick a different valid result.
const EXACT: [&str; 5] = [
    "-std=c++23",
    "-fwrapv",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-w",
];

#[test]
fn arithmetic_matches_the_hosts() -> Result<()> {
    let mut clang = CLANG.command("clang")?;
    clang.args([
        "--no-default-config",
        "--sysroot=/",
        "--gcc-toolchain=/usr",
        "-c",
        "-fPIC",
        "-Xclang",
        "-ffloat16-excess-precision=none",
        "-I",
    ]);
    clang.arg(native::harness()).args(EXACT);
    let checks = native::build("operations.o", clang, &[&source("operations.cpp")])?;
    let api = native::host_object(&native::harness().join("hip.cpp"))?;
    let program = native::build("operations", native::host_compiler(), &[&checks, &api])?;
    for target in TARGETS {
        let mut clang = native::device_compiler(target)?;
        clang.args(EXACT);
        let code = native::build("operations.hsaco", clang, &[&source("operations.cu")])?;
        let checked: u32 = Simulator::new(target)?
            .command(&program)
            .arg(code)
            .read()?
            .trim()
            .parse()?;
        assert!(checked > 300_000, "{target}");
    }
    Ok(())
}

fn scenario(target: &str, name: &str) -> Result<Command> {
    let code = native::code_object(&source("waves.cu"), target)?;
    common::scenario(
        Simulator::new(target)?.with_gpus(2),
        "runtime.cpp",
        &code,
        name,
    )
}

#[test]
fn waves_and_hips_own_kernels_run_on_every_target() -> Result<()> {
    for target in TARGETS {
        for name in ["waves", "copy_kernels", "concurrent_queues"] {
            assert_eq!(scenario(target, name)?.read()?, "ok\n");
        }
    }
    Ok(())
}

#[test]
fn every_kind_of_memory_works() -> Result<()> {
    for name in ["host_memory", "peers", "virtual_memory", "other_process"] {
        assert_eq!(scenario("gfx1100", name)?.read()?, "ok\n");
    }
    Ok(())
}

#[test]
fn faults_end_the_process_and_say_why() -> Result<()> {
    for (name, message) in [
        ("pageable", "Memory access fault by GPU node-1"),
        ("peer_without_access", "Memory access fault by GPU node-2"),
        ("read_only", "Reason: Write access to a read-only page."),
        ("trap", "HSA_STATUS_ERROR_EXCEPTION"),
        ("unknown", "not emulated: the opcode, in `v_qsad_pk_u16_u8"),
    ] {
        let errors = last_words(scenario("gfx1100", name)?)?;
        assert!(errors.contains(message), "{name}: {errors}");
    }
    Ok(())
}
