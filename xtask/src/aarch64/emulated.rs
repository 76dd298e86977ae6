//! Runs the conformance kit on the CPU device of the AArch64 build, under QEMU's emulator of user programs.

use super::{build, folder, tool};
use crate::{debian, dist};
use anyhow::Result;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, PYTHON, UV, root, set_up};

/// The emulator, and no more of a system than the package asks for and C++ programs need.
const SYSTEM: &[&str] = &[
    "qemu-user-static/bookworm",
    "libc6:arm64/bookworm",
    "libgcc-s1:arm64/bookworm",
];
/// NVIDIA's runtime, of the version that [`CUDA_13`] has.
const RUNTIME: &str = "nvidia-cuda-runtime==13.0.96";
/// The kit's programs are linked alike on both processors, and their host code computes alike.
const HOST_OPTIONS: &str = "-fsigned-char,-ffp-contract=off,-static-libstdc++";
/// Emulated, LLVM is too slow for more.
const WITH_OWN_COMPILER: &str = "core/vector_add";

#[derive(clap::Args)]
pub struct Args {
    /// Such as `isa/cvt`. The runner's own options may follow `--`
    #[arg(default_value = "core")]
    programs: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (package, host) = (build()?, dist::build()?);
    let system = set_up("qemu-aarch64", |it, _| debian::unpack(it, SYSTEM))?;
    let scripts = tempfile::tempdir()?;
    let emulate = |name: &str, program: Option<&Path>| {
        let (qemu, script) = (system.join("usr/bin/qemu-aarch64-static"), scripts.path());
        launcher(&script.join(name), &qemu, program)
    };
    let launcher = emulate("launcher", None)?;
    let runner = || {
        let mut runner = runner(&package)?;
        runner.arg("--launcher").arg(&launcher);
        runner.env("QEMU_LD_PREFIX", &system);
        anyhow::Ok(runner)
    };

    eprintln!("xtask: with kernels from this machine's build of the compiler");
    let mut quick = runner()?;
    quick.env("ZLUDA_COMPILER", host.join("bin/zluda"));
    quick.args(&args.programs).run()?;

    eprintln!("xtask: with the package's own compiler, emulated too");
    let llvm = package.join(dist::LLVM_FOLDER);
    // An emulated program can't start another by itself.
    emulate("bin/ld.lld", Some(&llvm.join("bin/ld.lld")))?;
    symlink(llvm.join("lib"), scripts.path().join("lib"))?;
    let compiler = emulate("zluda", Some(&package.join("bin/zluda")))?;
    let mut whole = runner()?;
    whole.env("ZLUDA_COMPILER", compiler);
    whole.env("ZLUDA_LLVM_DIR", scripts.path());
    whole.env("CUDA_CACHE_DISABLE", "1");
    whole.arg(WITH_OWN_COMPILER).run()
}

/// Writes a script that emulates the program, or else its own first argument.
fn launcher(script: &Path, qemu: &Path, program: Option<&Path>) -> Result<PathBuf> {
    let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    let (qemu, program) = (quoted(qemu), program.map(quoted).unwrap_or_default());
    script.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(script, format!("#!/bin/sh\nexec {qemu} {program} \"$@\"\n"))?;
    fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
    Ok(script.to_owned())
}

/// The kit's runner, with an nvcc that builds for AArch64.
fn runner(package: &Path) -> Result<Command> {
    let mut runner = PYTHON.command("python")?;
    runner.arg(root().join("tests/conformance/run"));
    runner.arg("--lib").arg(package.join("lib"));
    runner.arg("--cuda").arg(CUDA_13.prefix()?);
    // The toolkit has headers only for x86-64, which are the same.
    let options = format!(
        "-ccbin {} -target-dir x86_64-linux -Xcompiler {HOST_OPTIONS} -L{} -L{}",
        tool("g++")?.display(),
        runtime()?.display(),
        package.join("lib").display(),
    );
    runner.env("NVCC_PREPEND_FLAGS", options);
    // The cache of built programs can't tell processors apart.
    runner.env("XDG_CACHE_HOME", folder().join("cache"));
    runner.env("ZLUDA_CACHE_DIR", folder().join("kernel-cache"));
    runner.env("ZLUDA_BACKEND", "cpu");
    runner.env("ZLUDA_DRAFTS", "never");
    Ok(runner)
}

/// The folder with NVIDIA's libraries.
fn runtime() -> Result<PathBuf> {
    let folder = set_up("cuda-runtime-13.0-aarch64", |folder, _| {
        let mut uv = UV.command("uv")?;
        uv.args(["pip", "install", "--no-deps", RUNTIME, "--python"]);
        uv.arg(PYTHON.prefix()?.join("bin/python"));
        uv.args(["--python-platform", "aarch64-manylinux_2_28", "--target"]);
        uv.arg(folder).env("UV_SYSTEM_CERTS", "1").run()
    })?;
    Ok(folder.join("nvidia/cu13/lib"))
}
