//! Compiles the Vulkan back end's own shaders.

use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;
use xtask_tools::{CommandExt, VULKAN, root};

const FOLDER: &str = "backends/vulkan/shaders";
const NAMES: [&str; 2] = ["move", "probe"];

pub fn run() -> Result<()> {
    compile_into(&root().join(FOLDER).join("generated"))
}

pub fn check() -> Result<()> {
    let fresh = tempfile::tempdir()?;
    compile_into(fresh.path())?;
    for name in NAMES {
        let kept = format!("{FOLDER}/generated/{name}.spv");
        ensure!(
            fs::read(root().join(&kept))? == fs::read(fresh.path().join(format!("{name}.spv")))?,
            "{kept} is out of date: run `cargo xtask shaders`"
        );
    }
    Ok(())
}

fn compile_into(output: &Path) -> Result<()> {
    NAMES.iter().try_for_each(|name| {
        VULKAN
            .command("glslang")?
            .args(["--quiet", "--target-env", "vulkan1.3", "-g0", "-o"])
            .arg(output.join(format!("{name}.spv")))
            .arg(root().join(format!("{FOLDER}/{name}.comp")))
            .run()
    })
}
