use crate::{Device, dist, on_each_device, succeed};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

/// What NVIDIA's driver refuses in the sweep and ours does not: these first versions of two calls work
/// here, where its 13.0 has retired them.
const RETIRED: [&str; 3] = [
    "cuCtxCreate",
    "cuStreamBatchMemOp",
    "cuStreamBatchMemOp_ptsz",
];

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

/// No export may crash, hang, panic, accept a bad handle, or succeed where NVIDIA's driver does not.
fn sweep(device: Device, handles: &str) {
    const PANICKED: &str = "999";
    for pointers in ["null", "zeroed"] {
        let case = format!("{handles}-{pointers}");
        let recording =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("sweep/{case}.expected"));
        let (ours, theirs) = (
            device.scenario(&["sweep", &case]),
            fs::read_to_string(recording).unwrap(),
        );
        let (mut ours, theirs) = (results(&ours), results(&theirs));
        assert!(ours.len() >= 679);
        ours.retain(|name, result| match *result {
            "crashed" | "accepted" | PANICKED => true,
            // What makes NVIDIA's driver crash has no right answer.
            "0" => {
                let is_allowed = matches!(theirs.get(name), Some(&("0" | "crashed")));
                !is_allowed && !RETIRED.contains(name) && !is_newer_than_recordings(name)
            }
            _ => false,
        });
        assert!(ours.is_empty(), "{case}: {ours:?}");
    }
}

/// No driver with such a call has been recorded, so we don't know what it accepts.
fn is_newer_than_recordings(export: &str) -> bool {
    let mut rows = cuda_types::entry_points::ENTRY_POINTS.iter();
    rows.any(|&(_, _, version, name)| name == export && version > 13000)
}

fn results(lines: &str) -> BTreeMap<&str, &str> {
    lines
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .collect()
}

fn null_arguments_are_refused(device: Device) {
    sweep(device, "null");
}

fn live_handles_with_null_or_zeroed_pointers_do_no_harm(device: Device) {
    sweep(device, "live");
}

fn stale_and_invented_handles_are_refused(device: Device) {
    sweep(device, "stale");
    sweep(device, "invented");
}

on_each_device! {
    null_arguments_are_refused,
    live_handles_with_null_or_zeroed_pointers_do_no_harm,
    stale_and_invented_handles_are_refused,
}
