//! Both programs, on the simulator.
#![cfg(target_os = "linux")]

use anyhow::Result;
use sim_launch::{Simulator, TARGETS};
use xtask_tools::{CommandExt, dist};

#[test]
fn hsainfo_lists_each_agent_with_its_isas_and_regions() -> Result<()> {
    let simulator = Simulator::new("gfx942")?.with_gpus(2);
    let listing = simulator.command(env!("CARGO_BIN_EXE_hsainfo")).read()?;
    for line in [
        "  Machine model: 64-bit, little-endian",
        "Agent 0: Host CPU",
        "Agent 2: gfx942",
        "  Wavefront size: 64",
        "  ISA amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-",
        "  Region 2: group, 64 KiB",
    ] {
        assert!(
            listing.lines().any(|found| found == line),
            "{line}\n{listing}"
        );
    }
    Ok(())
}

#[test]
fn vector_copy_runs_our_compilers_code_on_every_target() -> Result<()> {
    for target in TARGETS {
        let mut copy = Simulator::new(target)?.command(dist().join("bin/vector_copy"));
        assert_eq!(
            copy.read()?,
            format!("{target}: copied 1000003 words, all correct\n")
        );
    }
    Ok(())
}

#[test]
fn vector_copy_says_when_there_is_no_gpu() -> Result<()> {
    let simulator = Simulator::new("gfx1100")?.with_gpus(0);
    let output = simulator
        .command(env!("CARGO_BIN_EXE_vector_copy"))
        .output()?;
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr)?.contains("sees no GPU"));
    Ok(())
}
