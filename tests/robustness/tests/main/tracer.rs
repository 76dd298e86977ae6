use crate::{Device, SCENARIO, dist, succeed, text};
use std::fs;
use std::path::Path;
use std::process::Command;

fn trace(folder: &Path) -> Command {
    let mut command = Device::Cpu.command(dist().join("bin/zluda"));
    command
        .env_remove("LD_LIBRARY_PATH")
        .args(["trace", "-o"])
        .arg(folder)
        .arg("--");
    command
}

#[test]
fn a_killed_program_loses_no_finished_call() {
    let folder = tempfile::tempdir().unwrap();
    let output = trace(folder.path())
        .args([SCENARIO, "crash"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(128 + 9));
    assert_eq!(text(&output.stdout), "");
    let summary = text(&output.stderr);
    let summary = &summary[summary.find("Failed calls:").expect(&summary)..];
    let lines: Vec<_> = summary.lines().collect();
    assert!(
        lines[1].contains("cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY"),
        "{summary}"
    );
    assert!(
        lines[2] == "Unsupported calls:" && lines[3].contains("cuGreenCtxDestroy"),
        "{summary}"
    );

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let log = read("calls.log");
    let last = log.lines().last().unwrap();
    assert!(last.contains("cuGreenCtxDestroy(") && last.contains(") = CUDA_ERROR_NOT_SUPPORTED"));
    let launch = log
        .lines()
        .find(|line| line.contains("cuLaunchKernel("))
        .unwrap();
    assert!(
        launch.contains("\"add\"") && launch.contains(", 0x0000002a]"),
        "{launch}"
    );
    assert_eq!(read("modules/0001.ptx"), robustness::PTX.to_str().unwrap());
    let events: Vec<serde_json::Value> = serde_json::from_str(&read("timeline.json")).unwrap();
    let calls = events.iter().filter(|it| it["args"]["result"].is_string());
    assert_eq!(calls.count(), log.lines().count());
}

#[test]
fn the_kit_gives_the_same_output_under_the_tracer() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("a trace");
    let mut kit = trace(&folder);
    kit.arg(xtask_tools::PYTHON.prefix().unwrap().join("bin/python"));
    kit.arg(xtask_tools::root().join("tests/conformance/run"));
    kit.arg("--cuda")
        .arg(xtask_tools::CUDA_13.prefix().unwrap());
    succeed(
        kit.arg("--lib")
            .arg(dist().join("lib/trace"))
            .args(["core", "api"]),
    );
    let log = fs::read_to_string(folder.join("calls.log")).unwrap();
    for expected in [
        "private::handshake(",
        "private::context_fetch(",
        "cuLaunchKernel(",
        "saved as modules/0001.ptx",
    ] {
        assert!(log.contains(expected), "no {expected}");
    }
    let timeline = fs::read_to_string(folder.join("timeline.json")).unwrap();
    let events: Vec<serde_json::Value> = serde_json::from_str(&timeline).unwrap();
    let is_reversal = |it: &&serde_json::Value| {
        it["cat"] == "kernel" && it["name"] == "reverse(unsigned int*, int)"
    };
    let reversals = Vec::from_iter(events.iter().filter(is_reversal));
    assert_eq!(reversals.len(), 4);
    for kernel in reversals {
        assert!(kernel["dur"].as_f64().unwrap() > 0.0);
        for phase in ["M", "f"] {
            let is_on_track =
                |it: &serde_json::Value| ["pid", "tid"].iter().all(|key| it[key] == kernel[key]);
            assert!(events.iter().any(|it| it["ph"] == phase && is_on_track(it)));
        }
    }
}

#[test]
fn bad_arguments_do_not_crash_the_tracer() {
    let folder = tempfile::tempdir().unwrap();
    for case in ["null-null", "invented-zeroed", "live-zeroed"] {
        let traced = succeed(trace(folder.path()).args([SCENARIO, "sweep", case]));
        assert_eq!(traced, Device::Cpu.scenario(&["sweep", case]));
    }
}
