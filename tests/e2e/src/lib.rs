//! What the tests of the built product share.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use xtask_tools::{CUDA_13, CommandExt, NVTX, dist, target_dir};

pub const PTX_HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// Prints `sum 42`, or `error N`.
pub static ADD: LazyLock<PathBuf> = LazyLock::new(|| with_ptx("add"));
pub static ADD_WITHOUT_PTX: LazyLock<PathBuf> = LazyLock::new(|| {
    build(
        "add",
        "add-without-ptx",
        "-gencode=arch=compute_80,code=sm_80",
    )
});
/// Loads the module that its argument names, and prints `status N`.
pub static LOAD: LazyLock<PathBuf> = LazyLock::new(|| build("load", "load", "-lcuda"));

/// Prints what its kernels' children did.
pub static CHILD_KERNELS: LazyLock<PathBuf> =
    LazyLock::new(|| build("child_kernels", "child_kernels", "-rdc=true"));

/// These check themselves.
pub static DEVICE_RUNTIME: LazyLock<PathBuf> =
    LazyLock::new(|| build("device_runtime", "device_runtime", "-rdc=true"));
pub static DISTANT_GPUS: LazyLock<PathBuf> =
    LazyLock::new(|| build("distant_gpus", "distant_gpus", "-lcuda"));
pub static HABITS: LazyLock<PathBuf> = LazyLock::new(|| build("habits", "habits", "-lcuda"));
pub static AMD_HABITS: LazyLock<PathBuf> =
    LazyLock::new(|| build("amd_habits", "amd_habits", "-lcuda"));
pub static HOST_VIRTUAL_MEMORY: LazyLock<PathBuf> =
    LazyLock::new(|| build("host_virtual_memory", "host_virtual_memory", "-lcuda"));
pub static NEWER_INSTRUCTION: LazyLock<PathBuf> =
    LazyLock::new(|| build("newer_instruction", "newer_instruction", "-arch=compute_90"));
pub static REUSE: LazyLock<PathBuf> = LazyLock::new(|| with_ptx("reuse"));
pub static TWO_GPUS: LazyLock<PathBuf> = LazyLock::new(|| build("two_gpus", "two_gpus", "-lcuda"));

pub static TRACED: LazyLock<PathBuf> = LazyLock::new(|| {
    let headers = NVTX.prefix().unwrap().join("targets/x86_64-linux/include");
    build("traced", "traced", &format!("-I{}", headers.display()))
});

/// Builds `programs/NAME.cu`, with PTX alone for its kernels.
pub fn with_ptx(name: &str) -> PathBuf {
    build(name, name, "-arch=compute_80")
}

/// Builds a program of the conformance kit, such as `isa/mma`.
pub fn of_kit(name: &str) -> PathBuf {
    let mut runner = xtask_tools::PYTHON.command("python").unwrap();
    runner.arg(xtask_tools::root().join("tests/conformance/run"));
    runner.args(["--build-only", name, "--cuda"]);
    let built = runner.arg(CUDA_13.prefix().unwrap()).read().unwrap();
    built.trim().into()
}

/// Builds `programs/SOURCE.cu`, with options that spaces part.
pub fn build(source: &str, name: &str, options: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("programs/{source}.cu"));
    let folder = target_dir().join("e2e");
    fs::create_dir_all(&folder).unwrap();
    let built = tempfile::tempdir_in(&folder).unwrap();
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(source)
        .args(options.split(' '))
        .args(["-o", name])
        .current_dir(&built)
        .run()
        .unwrap();
    fs::rename(built.path().join(name), folder.join(name)).unwrap();
    folder.join(name)
}

/// A user with an empty home folder, which is also the working folder, and an empty environment.
pub struct User(tempfile::TempDir);

impl Default for User {
    fn default() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("a user ")
                .tempdir()
                .unwrap(),
        )
    }
}

impl User {
    pub fn home(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let file = self.home().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, contents).unwrap();
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write("script", format!("#!/bin/sh\n{script}\n"));
        // Another process copies it: a file open for writing here could be inherited, and not be run.
        expect(
            0,
            self.command("/usr/bin/install")
                .args(["-D", "script", name]),
        );
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.home())
            .current_dir(self.home());
        command
    }

    /// The `zluda` command on the CPU, with arguments that spaces part.
    pub fn zluda(&self, arguments: &str) -> Command {
        let mut command = self.command(dist().join("bin/zluda"));
        command
            .env("ZLUDA_BACKEND", "cpu")
            .args(arguments.split(' '));
        command
    }

    /// A CUDA program on the CPU, without the launcher.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = self.command(program);
        command
            .env("ZLUDA_BACKEND", "cpu")
            .env("LD_LIBRARY_PATH", dist().join("lib"));
        command
    }
}

#[derive(Debug)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command, which must exit with `status`.
#[track_caller]
pub fn expect(status: i32, command: &mut Command) -> Output {
    let raw = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let output = Output {
        stdout: text(&raw.stdout),
        stderr: text(&raw.stderr),
    };
    assert_eq!(
        raw.status.code(),
        Some(status),
        "{command:?}\n{}{}",
        output.stdout,
        output.stderr
    );
    output
}

#[track_caller]
pub fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
