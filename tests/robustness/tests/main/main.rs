//! Each test runs a program of this crate on the release build, in a process of its own.
#![cfg(unix)]

mod cublas;
mod exports;
mod flags;
mod nvml;
mod scenarios;
mod tracer;

use sim_launch::Simulator;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output};
use xtask_tools::dist;

const SCENARIO: &str = env!("CARGO_BIN_EXE_scenario");

#[derive(Clone, Copy)]
enum Device {
    Cpu,
    /// So many simulated gfx1100.
    Amd(u32),
}

impl Device {
    fn command(self, program: impl AsRef<OsStr>) -> Command {
        let libraries = dist().join("lib");
        let mut command = match self {
            Self::Cpu => {
                let mut command = Command::new(program);
                command
                    .env("ZLUDA_BACKEND", "cpu")
                    .env("LD_LIBRARY_PATH", libraries);
                command
            }
            Self::Amd(count) => Simulator::new("gfx1100")
                .unwrap()
                .with_gpus(count)
                .with_libraries(&libraries)
                .command(program),
        };
        command.env(
            "ZLUDA_CACHE_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels"),
        );
        command.env_remove("CUDA_VISIBLE_DEVICES");
        command
    }

    /// What the scenario prints. It must succeed.
    fn scenario(self, arguments: &[&str]) -> String {
        // Processes that share a temporary folder see each other's use of the device's memory.
        let folder = tempfile::tempdir().unwrap();
        succeed(
            self.command(SCENARIO)
                .args(arguments)
                .env("TMPDIR", folder.path()),
        )
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn succeed(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(
        status.success(),
        "{status}\n{}{}",
        text(&stdout),
        text(&stderr)
    );
    text(&stdout)
}

/// Makes tests of functions that take a device, in the modules `cpu` and `amd`.
macro_rules! on_each_device {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test] fn $test() { super::$test(crate::Device::Cpu) })*
        }
        mod amd {
            $(#[test] fn $test() { super::$test(crate::Device::Amd(1)) })*
        }
    };
}
use on_each_device;
