//! Runs commands with a simulated AMD GPU. `xtask` uses this crate, and so does any test that needs one.
#![cfg(unix)]
#![forbid(unsafe_code)]

pub mod level_zero;
pub mod native;
pub mod statistics;
pub mod vulkan;

use anyhow::{Context, Result, ensure};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, HIP, LLVM, cargo, set_up, target_dir};

pub const TARGETS: [&str; 3] = ["gfx1100", "gfx1200", "gfx942"];

/// The environment in which AMD's own HIP runtime finds simulated GPUs.
pub struct Simulator {
    variables: Vec<(&'static str, OsString)>,
}

impl Simulator {
    /// Installs HIP and LLVM and builds the stand-in runtime, if need be.
    pub fn new(target: &str) -> Result<Self> {
        ensure!(
            TARGETS.contains(&target),
            "cannot simulate {target}: choose from {}",
            TARGETS.join(", ")
        );
        let hip = HIP.prefix()?.join("lib");
        // HIP's own search path would find the real runtime, so ours must be loaded first. So must
        // HIP's C++ library, which is newer than some systems'.
        let preloads = [stand_in()?, hip.join("libstdc++.so.6")];
        let mut search = vec![search_folder(&hip)?];
        let preloads = preloads.map(|file| preloadable(file, &mut search));
        let variables = vec![
            ("LD_PRELOAD", prepend("LD_PRELOAD", preloads)?),
            ("LD_LIBRARY_PATH", prepend("LD_LIBRARY_PATH", search)?),
            ("ROCM_PATH", HIP.prefix()?.into()),
            ("ZLUDA_BACKEND", "hip".into()),
            ("ZLUDA_COMGR", hip.join("libamd_comgr.so.2").into()),
            (
                "ZLUDA_SIM_LLVM",
                LLVM.prefix()?.join("lib/libLLVM.so.22.1").into(),
            ),
            ("ZLUDA_HIP_LIBRARY", hip.join("libamdhip64.so.6").into()),
            ("ZLUDA_SIM_TARGET", target.into()),
        ];
        Ok(Self { variables })
    }

    pub fn with_gpus(mut self, count: u32) -> Self {
        self.variables
            .push(("ZLUDA_SIM_GPUS", count.to_string().into()));
        self
    }

    /// Names that `docs/simulator.md` lists, with commas between them.
    pub fn with_quirks(mut self, quirks: &str) -> Self {
        self.variables.push(("ZLUDA_SIM_QUIRKS", quirks.into()));
        self
    }

    /// Runs kernels under the timing model, so that the statistics include cycles.
    pub fn with_cycles(mut self) -> Self {
        self.variables.push(("ZLUDA_SIM_CYCLES", "1".into()));
        self
    }

    /// Puts a folder, such as our driver's, first on the library search path.
    pub fn with_libraries(mut self, folder: &Path) -> Self {
        for (_, search) in self
            .variables
            .iter_mut()
            .filter(|(name, _)| *name == "LD_LIBRARY_PATH")
        {
            *search = OsString::from_iter([folder.as_os_str(), ":".as_ref(), search]);
        }
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.variables.iter().cloned());
        command
    }
}

/// The path of the stand-in for `libhsa-runtime64.so.1`.
fn stand_in() -> Result<PathBuf> {
    if let Some(built) = env::var_os("ZLUDA_SIM_RUNTIME") {
        return Ok(built.into());
    }
    around_emulator("sim_hsa")
}

/// Builds a library that holds the emulator, and gives its path.
pub fn around_emulator(package: &str) -> Result<PathBuf> {
    // The emulator's speed rests on vector instructions, which the product's builds must not assume.
    let folder = target_dir().join("sim");
    let mut build = cargo();
    build.args(["build", "--quiet", "--release", "--package", package]);
    build
        .env("CARGO_TARGET_DIR", &folder)
        .env_remove("LD_PRELOAD");
    build.env("CARGO_ENCODED_RUSTFLAGS", vector_flags());
    let library = folder.join(format!("release/lib{package}.so"));
    if !library.exists() {
        eprintln!("xtask: building the simulator");
    }
    build.run()?;
    Ok(library)
}

/// Links to HIP and what it loads. Its whole folder would hide many of the system's libraries.
fn search_folder(hip: &Path) -> Result<PathBuf> {
    let name = format!(
        "{}-links",
        hip.parent()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .display()
    );
    set_up(&name, |folder, _| {
        let mut ldd = Command::new("ldd");
        let listing = ldd
            .env_remove("LD_LIBRARY_PATH")
            .arg(hip.join("libamdhip64.so"))
            .read()?;
        let needed = listing
            .split_whitespace()
            .filter(|word| !word.contains('/'));
        std::fs::create_dir_all(folder)?;
        for name in needed.chain(["libamdhip64.so", "libamdhip64.so.6"]) {
            if hip.join(name).is_file() {
                std::os::unix::fs::symlink(hip.join(name), folder.join(name))?;
            }
        }
        Ok(())
    })
}

fn vector_flags() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return "-Ctarget-feature=+avx2,+fma";
    }
    ""
}

/// `LD_PRELOAD` cannot hold a path with a space, so such a file is found through the search path.
fn preloadable(file: PathBuf, search: &mut Vec<PathBuf>) -> PathBuf {
    match (file.parent(), file.file_name()) {
        (Some(folder), Some(name)) if file.to_string_lossy().contains(' ') => {
            search.push(folder.into());
            name.into()
        }
        _ => file,
    }
}

fn prepend(variable: &str, first: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let rest = env::var_os(variable).unwrap_or_default();
    let rest = env::split_paths(&rest).filter(|path| path != Path::new(""));
    env::join_paths(first.into_iter().chain(rest))
        .with_context(|| format!("cannot extend {variable}"))
}
