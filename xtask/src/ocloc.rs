//! Compiles the conformance kit to SPIR-V, and has Intel's GPU compiler make machine code of it.

use crate::steps::Steps;
use crate::{debian, families};
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CommandExt, LEVEL_ZERO, set_up};

/// Each GPU's name for `ocloc`, and the target that the driver picks for it.
const GPUS: [(&str, &str); 2] = [("acm-g10", "level-zero"), ("pvc", "level-zero:fp64+")];

/// `ocloc` 22.43 and what it loads. conda-forge has no build of it.
const PACKAGES: &[&str] = &[
    "intel-opencl-icd/bookworm",
    "libbsd0/bookworm",
    "libedit2/bookworm",
    "libffi8/bookworm",
    "libicu72/bookworm",
    "libigc1/bookworm",
    "libigdgmm12/bookworm",
    "libllvm14/bookworm",
    "libllvmspirvlib14/bookworm",
    "libmd0/bookworm",
    "libxml2/bookworm",
    "libz3-4/bookworm",
];

#[derive(clap::Args)]
pub struct Args {
    /// Such as `core` or `isa/cvt` [default: the whole kit]
    programs: Vec<String>,
    /// Compile the matrix benchmarks with the current compiler instead, and look for DPAS
    #[arg(long, conflicts_with = "programs")]
    dpas: bool,
}

pub fn run(args: Args) -> Result<()> {
    let zluda = crate::dist::build()?.join("bin/zluda");
    if args.dpas {
        return crate::dpas::run(&zluda);
    }
    let tools = set_up("ocloc-22.43", |folder, _| debian::unpack(folder, PACKAGES))?;
    let mut steps = Steps::default();
    for program in families::build_kit(&args.programs)?.lines().map(Path::new) {
        let name = program.file_name().unwrap_or_default().display();
        for gpu in GPUS {
            steps.run(&format!("{name} for {}", gpu.0), || {
                compile(&zluda, &tools, program, gpu)
            });
        }
    }
    steps.finish()
}

fn compile(zluda: &Path, tools: &Path, program: &Path, (gpu, target): (&str, &str)) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let module = folder.path().join("kernels.spv");
    let mut compile = Command::new(zluda);
    compile.args(["compile", "--target", target]).arg(program);
    compile.arg("-o").arg(&module).run()?;
    LEVEL_ZERO.command("spirv-val")?.arg(&module).run()?;
    let mut ocloc = Command::new(tools.join("usr/bin/ocloc"));
    ocloc.env("LD_LIBRARY_PATH", tools.join("usr/lib/x86_64-linux-gnu"));
    ocloc.args([
        "compile",
        "-spirv_input",
        "-device",
        gpu,
        "-file",
        "kernels.spv",
    ]);
    ocloc.args(["-options", ptx_abi::level_zero::BUILD_OPTIONS]);
    let output = ocloc.current_dir(&folder).output()?;
    ensure!(
        output.status.success(),
        "ocloc: {}",
        String::from_utf8_lossy(&output.stdout)
    );
    Ok(())
}
