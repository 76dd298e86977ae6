use crate::{Device, succeed, text};
use std::process::Command;
use xtask_tools::dist;

fn python() -> std::path::PathBuf {
    xtask_tools::NVML.prefix().unwrap().join("bin/python")
}

/// In a temporary folder of its own, where it sees no other test's processes.
fn check(device: Device, count: &str) {
    let script = xtask_tools::root().join("libs/nvml/tests/agreement.py");
    let folder = tempfile::tempdir().unwrap();
    let mut command = device.command(python());
    command.env("ZLUDA_CPU_DEVICES", count);
    succeed(command.arg(script).arg(count).env("TMPDIR", folder.path()));
}

#[test]
fn nvidias_client_agrees_with_the_driver_on_the_cpu() {
    check(Device::Cpu, "1");
    check(Device::Cpu, "3");
}

#[test]
fn nvidias_client_agrees_with_the_driver_on_two_gpus() {
    check(Device::Amd(2), "2");
}

fn launcher(device: Device) -> Command {
    let mut command = device.command(dist().join("bin/zluda"));
    command.args(["run", "--"]);
    command
}

#[test]
fn nvidia_smi_agrees_with_nvml() {
    let script = xtask_tools::root().join("libs/nvml/tests/smi.py");
    for device in [Device::Cpu, Device::Amd(2)] {
        let folder = tempfile::tempdir().unwrap();
        succeed(
            launcher(device)
                .arg(python())
                .arg(&script)
                .env("TMPDIR", folder.path()),
        );
    }
}

#[test]
fn nvidia_smi_refuses_with_nvidias_statuses() {
    for (arguments, status, message) in [
        ("--bad", 255, "Option --bad is not recognized"),
        ("-i", 255, "Option -i is missing its value"),
        ("--format=csv", 255, "Option --format=csv is not recognized"),
        ("-i 0 -L", 2, "Option -i is not valid for this command"),
        (
            "--query-gpu=name,bad",
            2,
            "Field \"bad\" is not a valid field",
        ),
        (
            "--query-gpu=name --format=bad",
            2,
            "modifier is not recognized",
        ),
        ("topo -m", 3, "topo is not supported"),
        ("-i 9", 6, "No devices were found"),
    ] {
        let mut command = launcher(Device::Cpu);
        let output = command
            .arg("nvidia-smi")
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}");
        assert!(text(&output.stdout).contains(message), "{output:?}");
    }
}
