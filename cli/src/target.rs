use anyhow::{Context, Result, bail};
use backend_select::BACKENDS;
use ptx_abi::Target;
use ptx_abi::level_zero::LevelZeroTarget;
use ptx_abi::vulkan::VulkanTarget;

pub const HELP: &str = "An AMD GPU such as gfx1100 or gfx942:sramecc+:xnack-; `level-zero` for any Intel GPU, \
    `level-zero:fp64+` for one with doubles, or `level-zero:fp64+:dpas+` for one with matrix units too; \
    `vulkan` for this machine's Vulkan GPU, or else \
    a typical one; or `cpu` for this machine's processor";

/// The target that a `--target` option names: an AMD GPU, or the first device of a back end.
pub fn named(name: &str) -> Result<Target> {
    if name.starts_with("gfx") {
        return Ok(Target::Amdgpu(name.into()));
    }
    let intel = [(false, false), (true, false), (true, true)]
        .map(|(doubles, dpas)| Target::LevelZero(LevelZeroTarget::new(doubles, dpas)));
    if let Some(target) = intel.into_iter().find(|it| it.to_string() == name) {
        return Ok(target);
    }
    let Some(backend) = BACKENDS.iter().find(|backend| backend.name == name) else {
        bail!(
            "this build cannot compile for {name:?}: give a gfx name such as gfx1100, level-zero, vulkan or cpu"
        );
    };
    match (backend.open)() {
        Ok(devices) => Ok(devices[0].info().target.clone()),
        Err(_) if name == "vulkan" => Ok(Target::Vulkan(VulkanTarget::typical())),
        Err(why) => bail!("{name} has no device: {why}"),
    }
}

/// The named target, or else those of the devices that a program would get. There is at least one.
pub fn named_or_present(name: Option<&str>) -> Result<Vec<Target>> {
    if let Some(name) = name {
        return Ok(vec![named(name)?]);
    }
    let selection =
        backend_select::select().context("there is no default target: give --target")?;
    let mut targets = Vec::new();
    for device in &selection.devices {
        if !targets.contains(&device.info().target) {
            targets.push(device.info().target.clone());
        }
    }
    Ok(targets)
}
