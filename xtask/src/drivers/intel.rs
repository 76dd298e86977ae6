//! Intel's compute runtime, which is its driver for Level Zero.

use super::chips::{Pose, Xe};
use super::posing::{LIBRARIES, Posed, built};
use crate::debian;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, PATCHELF, set_up};

/// Only the unstable suite has a runtime that knows Battlemage. The page names the build in use.
const PACKAGES: &[&str] = &[
    "libze-intel-gpu1/sid",
    "libze1/sid",
    "libigc2/sid",
    "libigdfcl2/sid",
    "libigdgmm12/sid",
    "libc6/sid",
    "libgcc-s1/sid",
    "libstdc++6/sid",
    "zlib1g/sid",
];
const LOADER: &str = "libze_loader.so.1";
/// A GPU that runs nothing signals no event. So this stands before the loader, and signals those that are asked about.
const IMPATIENT_LOADER: &str = "
int zeEventHostSignal(void *event);
int zeEventQueryStatus(void *event) { return zeEventHostSignal(event); }
int zeEventHostSynchronize(void *event, unsigned long timeout) { return zeEventHostSignal(event); }
";
/// Xe-HPC, the first with vector engines of 16 lanes.
const PONTE_VECCHIO: u32 = 1260;
const XE2: u32 = 2000;

pub fn install() -> Result<PathBuf> {
    set_up("compute-runtime-sid", |folder, _| {
        debian::unpack(folder, PACKAGES)?;
        let (loader, source) = (folder.join(LIBRARIES).join(LOADER), folder.join("loader.c"));
        let real = loader.canonicalize()?;
        fs::remove_file(&loader)?;
        fs::write(&source, IMPATIENT_LOADER)?;
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(&loader);
        cc.arg(source).run()?;
        let mut patch = PATCHELF.command("patchelf")?;
        patch.arg("--add-needed").arg(real).arg(loader).run()
    })
}

pub fn variables(packages: &Path) -> Vec<(&'static str, OsString)> {
    let driver = packages.join(LIBRARIES).join("libze_intel_gpu.so.1");
    vec![
        ("ZLUDA_BACKEND", "level-zero".into()),
        ("ZE_ENABLE_ALT_DRIVERS", driver.into()),
        ("NEOReadDebugKeys", "1".into()),
        ("EnableNullHardware", "1".into()),
        ("EnableDirectSubmission", "0".into()),
        ("NEO_CACHE_PERSISTENT", "1".into()),
    ]
}

fn chip(gpu: &Posed) -> Option<&Xe> {
    match &gpu.setup.chip.pose {
        Pose::Intel(chip) if gpu.setup.driver.is_level_zero() => Some(chip),
        _ => None,
    }
}

/// Such chips have cooperative launches, and matrix units that a warp can use.
fn is_wide(chip: &Xe) -> bool {
    chip.version == PONTE_VECCHIO || chip.version >= XE2
}

/// How what `visitor limits` finds differs from what the chip has.
pub fn wrong_limits(gpu: &Posed) -> Result<Option<String>> {
    let Some(chip) = chip(gpu) else {
        return Ok(None);
    };
    // A multiprocessor of capability 8.6 holds no more than 48 warps, and the block has 8.
    let blocks = (chip.engines * chip.threads).min(48) / 8;
    let (cores, is_cooperative) = (chip.cores, is_wide(chip));
    let expected =
        format!("{cores} multiprocessors, {blocks} blocks each, cooperative: {is_cooperative}");
    let done = gpu.command(&built("visitor")?).arg("limits").output()?;
    let [found, complaints] = [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it));
    let is_right = done.status.success() && found.trim_end() == expected;
    Ok((!is_right).then(|| format!("expected {expected}, but found: {found}{complaints}")))
}

/// This benchmark keeps 84 values through its loop, of a lane's 128 registers. Intel's compiler wants 32 of them twice.
pub fn is_known_to_spill(gpu: &Posed, source: &Path) -> bool {
    chip(gpu).is_some() && source.ends_with("attention.cu")
}

/// Whether a kernel's matrix products miss the chip's matrix units.
pub fn lacks_dpas(gpu: &Posed, mut compile: Command) -> Result<bool> {
    if !chip(gpu).is_some_and(is_wide) {
        return Ok(false);
    }
    let folder = tempfile::tempdir()?;
    compile.envs([("IGC_ShaderDumpEnable", "1"), ("NEO_CACHE_PERSISTENT", "0")]);
    compile.env("IGC_DumpToCustomDir", folder.path()).read()?;
    for file in folder.path().read_dir().context("IGC dumped nothing")? {
        let file = file?.path();
        let is_assembly = file.extension().is_some_and(|kind| kind == "asm");
        if is_assembly && fs::read_to_string(file)?.contains("dpas.") {
            return Ok(false);
        }
    }
    Ok(true)
}
