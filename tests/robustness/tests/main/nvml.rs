use crate::{Device, succeed};

fn check(device: Device, count: &str) {
    let python = xtask_tools::NVML.prefix().unwrap().join("bin/python");
    let script = xtask_tools::root().join("libs/nvml/tests/agreement.py");
    succeed(device.command(python).arg(script).arg(count));
}

#[test]
fn nvidias_client_agrees_with_the_driver_on_the_cpu() {
    check(Device::Cpu, "1");
}

#[test]
fn nvidias_client_agrees_with_the_driver_on_two_gpus() {
    check(Device::Amd(2), "2");
}
