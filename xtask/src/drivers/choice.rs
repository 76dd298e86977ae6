//! A machine with an integrated GPU on Level Zero and a Radeon that has only Vulkan.

use super::chips::SETUPS;
use super::posing::{Posed, built};
use anyhow::{Context, Result, ensure};
use xtask_tools::LEVEL_ZERO;

pub const JOB: &str = "choice";

pub fn check() -> Result<()> {
    let radeon = SETUPS.iter().find(|setup| setup.name == "rdna2-old");
    let radeon = Posed::new(radeon.context("there is no such GPU")?)?;
    let stand_in = sim_launch::level_zero::command("")?;
    let loader = LEVEL_ZERO.prefix()?.join("lib/libze_loader.so.1");
    let first_device = |backend: &str| {
        let mut visitor = radeon.command(&built("visitor")?);
        let variables = stand_in.get_envs();
        visitor.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        visitor
            .env("LD_PRELOAD", &loader)
            .env_remove("ZE_ENABLE_VALIDATION_LAYER");
        visitor.env("ZLUDA_SIM_INTEGRATED", "1");
        visitor.env("ZLUDA_BACKEND", backend).arg("open");
        anyhow::Ok(String::from_utf8(visitor.output()?.stdout)?)
    };
    for (backend, name, is_integrated) in [("level-zero", "Simulated", 1), ("", "RADV", 0)] {
        let found = first_device(backend)?;
        ensure!(
            found.contains(name) && found.contains(&format!("integrated={is_integrated}")),
            "with ZLUDA_BACKEND={backend:?}, device 0 is:\n{found}"
        );
    }
    Ok(())
}
