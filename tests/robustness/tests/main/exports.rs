use crate::{Device, dist, on_each_device, succeed};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// What may work with every argument zero: it needs no pointer, and a null handle or a size of zero has a
/// meaning. Names are without their suffixes. The list was not recorded on NVIDIA's driver.
const FINE_WITH_ZEROS: &str = include_str!("fine_with_zeros.txt");

fn exported(library: &Path) -> BTreeSet<String> {
    let listing = succeed(
        Command::new("nm")
            .args(["--dynamic", "--defined-only", "--format=just-symbols"])
            .arg(library),
    );
    listing.lines().map(String::from).collect()
}

#[test]
fn every_symbol_of_the_link_stubs_is_exported() {
    let cuda = xtask_tools::CUDA_13.prefix().unwrap();
    let nvml = xtask_tools::NVML.prefix().unwrap();
    for (prefix, stub, ours) in [
        (&cuda, "libcuda.so", "lib/libcuda.so.1"),
        (&cuda, "libcuda.so", "lib/trace/libcuda.so.1"),
        (&nvml, "libnvidia-ml.so", "lib/libnvidia-ml.so.1"),
    ] {
        let mut wanted = exported(&prefix.join("targets/x86_64-linux/lib/stubs").join(stub));
        assert!(wanted.len() > 300);
        let have = exported(&dist().join(ours));
        wanted.retain(|symbol| !have.contains(symbol));
        assert!(wanted.is_empty(), "{ours} lacks {wanted:?}");
    }
}

/// The exports that succeeded. None may crash, hang, panic or accept a bad handle.
fn sweep(device: Device, case: &str) -> Vec<String> {
    const PANICKED: &str = "999";
    let results = device.scenario(&["sweep", case]);
    let results: Vec<_> = results
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    assert!(results.len() >= 679);
    let faults: Vec<_> = results
        .iter()
        .filter(|(_, result)| ["crashed", "accepted", PANICKED].contains(result))
        .collect();
    assert!(faults.is_empty(), "{case}: {faults:?}");
    results
        .iter()
        .filter(|(_, result)| *result == "0")
        .map(|(name, _)| name.to_string())
        .collect()
}

fn null_arguments_are_refused(device: Device) {
    let mut accepted = sweep(device, "null-null");
    accepted.retain(|name| {
        !FINE_WITH_ZEROS
            .lines()
            .any(|fine| name.split('_').next() == Some(fine))
    });
    assert!(accepted.is_empty(), "{accepted:?}");
    sweep(device, "null-zeroed");
}

fn live_handles_with_null_or_zeroed_pointers_do_no_harm(device: Device) {
    sweep(device, "live-null");
    sweep(device, "live-zeroed");
}

fn stale_and_invented_handles_are_refused(device: Device) {
    for case in [
        "stale-null",
        "stale-zeroed",
        "invented-null",
        "invented-zeroed",
    ] {
        sweep(device, case);
    }
}

on_each_device! {
    null_arguments_are_refused,
    live_handles_with_null_or_zeroed_pointers_do_no_harm,
    stale_and_invented_handles_are_refused,
}
