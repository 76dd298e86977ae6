use crate::{Device, SCENARIO, on_each_device, text};

fn sixteen_threads_at_once(device: Device) {
    device.scenario(&["threads"]);
}

fn running_out_of_memory_and_carrying_on(device: Device) {
    device.scenario(&["out-of-memory"]);
}

fn a_million_launches_with_flat_memory(device: Device) {
    device.scenario(&["launches", "1000000"]);
}

fn ten_thousand_contexts_and_modules_with_flat_memory(device: Device) {
    device.scenario(&["cycles", "10000"]);
}

fn fork_before_and_after_init(device: Device) {
    device.scenario(&["fork"]);
}

fn calls_from_static_destructors(device: Device) {
    assert_eq!(device.scenario(&["destructors"]), "released\n".repeat(4));
}

fn exit_with_work_in_flight(device: Device) {
    device.scenario(&["exit-in-flight"]);
}

fn a_held_stream_holds_up_nothing_else(device: Device) {
    device.scenario(&["held-stream"]);
}

fn streams_wait_for_values(device: Device) {
    device.scenario(&["wait-value"]);
}

fn transfers_that_hip_does_not_have(device: Device) {
    device.scenario(&["transfers"]);
}

fn exit_after_starting_on_a_worker(device: Device) {
    device.scenario(&["start-on-a-worker"]);
}

on_each_device! {
    exit_after_starting_on_a_worker,
    a_held_stream_holds_up_nothing_else,
    streams_wait_for_values,
    transfers_that_hip_does_not_have,
    sixteen_threads_at_once,
    running_out_of_memory_and_carrying_on,
    a_million_launches_with_flat_memory,
    ten_thousand_contexts_and_modules_with_flat_memory,
    fork_before_and_after_init,
    calls_from_static_destructors,
    exit_with_work_in_flight,
}

/// HIP's own frees wait for every stream, so only the CPU can show this.
#[test]
fn freed_memory_is_back_while_another_stream_is_held() {
    Device::Cpu.scenario(&["free-beside-held-stream"]);
}

#[test]
fn a_missing_hip_or_gpu_is_named() {
    let complaint = |setting, value: &str| {
        let output = Device::Amd(1)
            .command(SCENARIO)
            .arg("fork")
            .env(setting, value)
            .output()
            .unwrap();
        assert!(text(&output.stderr).contains("CUDA_ERROR_NO_DEVICE"));
        text(&output.stderr)
    };
    assert!(
        complaint("ZLUDA_HIP_LIBRARY", "absent.so")
            .contains("ZLUDA_HIP_LIBRARY names a library that cannot be loaded")
    );
    assert!(
        complaint("ZLUDA_HIP_LIBRARY", "libc.so.6")
            .contains("libc.so.6 does not answer as HIP does")
    );
    assert!(complaint("HIP_VISIBLE_DEVICES", "7").contains("HIP 6.3 finds no AMD GPU"));
}

#[test]
fn the_second_gpu_can_be_the_only_visible_one() {
    crate::succeed(
        Device::Amd(2)
            .command(SCENARIO)
            .arg("fork")
            .env("CUDA_VISIBLE_DEVICES", "1"),
    );
}
