//! Compiles the Vulkan back end's own shaders.

use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;
use xtask_tools::{CommandExt, VULKAN, root};

const FOLDER: &str = "backends/vulkan/shaders";
/// Each module's name, its source, and the macros that it is built with.
const MODULES: [(&str, &str, &[&str]); 6] = [
    ("move", "move", &[]),
    ("probe", "probe", &[]),
    (
        "matrices_f16",
        "matrices",
        &["-DFACTOR=float16_t", "-DSUM=float"],
    ),
    (
        "matrices_f16_sums",
        "matrices",
        &["-DFACTOR=float16_t", "-DSUM=float16_t"],
    ),
    (
        "matrices_bf16",
        "matrices",
        &["-DFACTOR=bfloat16_t", "-DSUM=float"],
    ),
    ("matrices_i8", "matrices", &["-DFACTOR=int8_t", "-DSUM=int"]),
];

pub fn run() -> Result<()> {
    compile_into(&root().join(FOLDER).join("generated"))
}

pub fn check() -> Result<()> {
    let fresh = tempfile::tempdir()?;
    compile_into(fresh.path())?;
    for (name, ..) in MODULES {
        let kept = format!("{FOLDER}/generated/{name}.spv");
        ensure!(
            fs::read(root().join(&kept))? == fs::read(fresh.path().join(format!("{name}.spv")))?,
            "{kept} is out of date: run `cargo xtask shaders`"
        );
    }
    Ok(())
}

fn compile_into(output: &Path) -> Result<()> {
    MODULES.iter().try_for_each(|(name, source, macros)| {
        VULKAN
            .command("glslang")?
            .args(["--quiet", "--target-env", "vulkan1.3", "-g0", "-o"])
            .arg(output.join(format!("{name}.spv")))
            .args(*macros)
            .arg(root().join(format!("{FOLDER}/{source}.comp")))
            .run()
    })
}
