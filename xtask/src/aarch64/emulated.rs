//! Runs the conformance kit on the CPU device of the AArch64 build, under QEMU's emulator of user programs.

use super::{build, folder, tool};
use crate::{debian, dist};
use anyhow::Result;
use std::ffi::OsStr;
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
/// The first two make programs compute as on x86-64, where their results were recorded.
const HOST_OPTIONS: [&str; 3] = ["-fsigned-char", "-ffp-contract=off", "-static-libstdc++"];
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
    let qemu = system.join("usr/bin/qemu-aarch64-static");
    let emulate = |name: &str, program: Option<&Path>| {
        let program = Vec::from_iter(program.map(Path::as_os_str));
        wrapper(&scripts.path().join(name), &qemu, &program)
    };
    let launcher = emulate("launcher", None)?;
    // nvcc asks the compiler about `char` without the options that it is given for it.
    let options = HOST_OPTIONS.map(OsStr::new);
    let host_compiler = wrapper(&scripts.path().join("g++"), &tool("g++")?, &options)?;
    let runner = || {
        let mut runner = runner(&package, &host_compiler)?;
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

/// Writes a script that runs a program with some arguments before its own.
fn wrapper(script: &Path, program: &Path, arguments: &[&OsStr]) -> Result<PathBuf> {
    let quoted = |word: &OsStr| format!("'{}' ", word.to_string_lossy().replace('\'', r"'\''"));
    let words = [&[program.as_os_str()], arguments].concat();
    let command = String::from_iter(words.into_iter().map(quoted));
    script.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(script, format!("#!/bin/sh\nexec {command}\"$@\"\n"))?;
    fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
    Ok(script.to_owned())
}

/// The kit's runner, with an nvcc that builds for AArch64.
fn runner(package: &Path, host_compiler: &Path) -> Result<Command> {
    let mut runner = PYTHON.command("python")?;
    runner.arg(root().join("tests/conformance/run"));
    runner.arg("--lib").arg(package.join("lib"));
    runner.arg("--cuda").arg(CUDA_13.prefix()?);
    // The toolkit has headers only for x86-64, which are the same.
    let options = format!(
        "-ccbin {} -target-dir x86_64-linux -L{} -L{}",
        host_compiler.display(),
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
