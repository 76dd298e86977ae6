//! Installs the vendors' drivers, and starts programs with one of them posing as a chip.

use super::chips::{Pose, Setup};
use super::{intel, node};
use crate::debian;
use anyhow::Result;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};
use tempfile::TempDir;
use xtask_tools::{CommandExt, cargo, set_up, target_dir};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    OldRadv,
    Radv,
    Anv,
    Asahi,
    ComputeRuntime,
}

/// Debian 13 has Mesa 25.0 for good. The unstable suite keeps only its latest upload, so the page names the one in use.
const OLD_SUITE: (&str, &str) = ("trixie", "libllvm19 libxml2 liblzma5");
const CURRENT_SUITE: (&str, &str) = (
    "sid",
    "libllvm22 libxml2-16 libdisplay-info3 libpng16-16t64",
);
/// Mesa's drivers and all that they load, the C library too.
const MESA: &str = "mesa-vulkan-drivers mesa-drm-shim libvulkan1 libc6 libbsd0 libdrm-amdgpu1 libdrm2 libedit2 \
    libelf1t64 libexpat1 libffi8 libgcc-s1 libmd0 libstdc++6 libtinfo6 libwayland-client0 libx11-xcb1 libxau6 \
    libxcb-dri3-0 libxcb-present0 libxcb-randr0 libxcb-shm0 libxcb-sync1 libxcb-xfixes0 libxcb1 libxdmcp6 \
    libxshmfence1 libz3-4 libzstd1 zlib1g";
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

impl Driver {
    pub fn name(self) -> &'static str {
        match self {
            Self::OldRadv | Self::Radv => "RADV",
            Self::Anv => "ANV",
            Self::Asahi => "Honeykrisp",
            Self::ComputeRuntime => "Level Zero",
        }
    }

    pub fn is_level_zero(self) -> bool {
        self == Self::ComputeRuntime
    }

    /// The folder that its packages are unpacked in.
    fn install(self) -> Result<PathBuf> {
        let (suite, own) = match self {
            Self::OldRadv => OLD_SUITE,
            Self::Radv | Self::Anv | Self::Asahi => CURRENT_SUITE,
            Self::ComputeRuntime => return intel::install(),
        };
        let names = MESA.split(' ').chain(own.split(' '));
        let packages = Vec::from_iter(names.map(|name| format!("{name}/{suite}")));
        let packages = Vec::from_iter(packages.iter().map(String::as_str));
        set_up(&format!("mesa-{suite}"), |folder, _| {
            debian::unpack(folder, &packages)
        })
    }

    /// What makes our driver take it, and nothing else.
    fn variables(self, packages: &Path, setup: &Setup) -> Result<Vec<(&'static str, OsString)>> {
        let manifest = match self {
            Self::OldRadv | Self::Radv => "radeon_icd.json",
            Self::Anv => "intel_icd.json",
            Self::Asahi => "asahi_icd.json",
            Self::ComputeRuntime => return Ok(intel::variables(packages)),
        };
        let manifest = packages.join("usr/share/vulkan/icd.d").join(manifest);
        Ok(vec![
            ("ZLUDA_BACKEND", "vulkan".into()),
            ("ZLUDA_VULKAN_LIBRARY", "libvulkan.so.1".into()),
            (
                "ZLUDA_VULKAN_PROBE",
                setup.emulated.map_or("skip", |_| "").into(),
            ),
            ("ZLUDA_VULKAN_LACKS", setup.lacks.into()),
            ("VK_DRIVER_FILES", manifest.into()),
            ("VK_LOADER_LAYERS_DISABLE", "~all~".into()),
        ])
    }
}

/// A program of ours that is built for this command alone.
pub fn built(file: &str) -> Result<PathBuf> {
    static DONE: OnceLock<()> = OnceLock::new();
    if DONE.get().is_none() {
        let packages = [
            "--package",
            "sim_render_node",
            "--package",
            "sim_mesa_shim",
            "--package",
            "sim_visitor",
        ];
        cargo().args(["build", "--quiet"]).args(packages).run()?;
        DONE.get_or_init(|| ());
    }
    Ok(target_dir().join("debug").join(file))
}

pub struct Posed {
    pub setup: &'static Setup,
    packages: PathBuf,
    search: OsString,
    stand_in: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    _node: TempDir,
}

impl Posed {
    pub fn new(setup: &'static Setup) -> Result<Self> {
        static DIST: OnceLock<PathBuf> = OnceLock::new();
        let dist = match DIST.get() {
            Some(dist) => dist,
            None => crate::dist::build().map(|dist| DIST.get_or_init(|| dist))?,
        };
        let (packages, node) = (setup.driver.install()?, tempfile::tempdir()?);
        let mut variables = setup.driver.variables(&packages, setup)?;
        variables.push(("ZLUDA_COMPILER", dist.join("bin/zluda").into()));
        if env::var_os("ZLUDA_CACHE_DIR").is_none() {
            variables.push(("ZLUDA_CACHE_DIR", target_dir().join("kernel-cache").into()));
        }
        // Programs share many kernels, so the vendor's cache is on, and lasts for one run.
        for name in ["MESA_SHADER_CACHE_DIR", "NEO_CACHE_DIR"] {
            variables.push((name, node.path().join("cache").into()));
        }
        fs::create_dir(node.path().join("cache"))?;
        let stand_in = match &setup.chip.pose {
            Pose::Amd(name) => {
                variables.push(("AMDGPU_GPU_ID", name.into()));
                "libsim_mesa_shim.so libamdgpu_noop_drm_shim.so"
            }
            Pose::Apple => "libsim_mesa_shim.so libasahi_noop_drm_shim.so",
            Pose::Intel(chip) => {
                node::fill(node.path(), chip, setup.chip.gibibytes.unwrap_or(0) << 30)?;
                variables.push(("ZLUDA_SIM_NODE", node.path().into()));
                "libsim_render_node.so"
            }
        };
        for name in stand_in.split(' ').filter(|it| it.starts_with("libsim_")) {
            fs::copy(built(name)?, node.path().join(name))?;
        }
        let mut stand_in = stand_in.to_owned();
        if let Some(target) = setup.emulated {
            let name = "libsim_radeon.so";
            fs::copy(
                sim_launch::around_emulator("sim_radeon")?,
                node.path().join(name),
            )?;
            variables.push(("ZLUDA_SIM_TARGET", target.into()));
            stand_in = format!("{name} {stand_in}");
        }
        let search = [
            dist.join("lib"),
            packages.join(LIBRARIES),
            node.path().into(),
        ];
        Ok(Self {
            setup,
            search: env::join_paths(search)?,
            packages,
            stand_in: stand_in.into(),
            variables,
            _node: node,
        })
    }

    /// The packages need their own C library, so the program starts through its loader. Its children don't.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(self.packages.join(LIBRARIES).join("ld-linux-x86-64.so.2"));
        command.arg("--library-path").arg(&self.search);
        command
            .args(["--inhibit-rpath", "", "--preload"])
            .arg(&self.stand_in)
            .arg(program);
        command.envs(self.variables.iter().cloned());
        command
    }
}
