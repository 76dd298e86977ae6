//! What `zluda trace` shows beyond the calls that returned.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use e2e_tests::{PTX_HEADER, TRACED, User, assert_mentions, expect};
use serde_json::Value;
use sim_launch::{Simulator, level_zero, vulkan};
use std::fs;
use std::ops::Range;
use std::process::Command;
use xtask_tools::dist;

struct Timeline(Vec<Value>);

impl Timeline {
    fn of(user: &User) -> Self {
        let text = fs::read(user.home().join("trace/timeline.json")).unwrap();
        let mut events: Vec<Value> = serde_json::from_slice(&text).unwrap();
        events.sort_by(|a, b| times(a).start.total_cmp(&times(b).start));
        Self(events)
    }

    fn all(&self, kind: &str, name: &str) -> Vec<&Value> {
        let fits = |it: &&Value| it["cat"] == kind && it["name"] == name;
        self.0.iter().filter(fits).collect()
    }

    #[track_caller]
    fn first(&self, kind: &str, name: &str) -> &Value {
        self.all(kind, name).first().expect(name)
    }

    /// Where the arrow to a piece of work starts.
    fn cause(&self, work: &Value) -> &Value {
        let arrows = self.all("arrow", "call");
        let is_head =
            |it: &&&Value| it["ph"] == "f" && ["tid", "ts"].iter().all(|key| it[key] == work[key]);
        let id = &arrows.iter().find(is_head).unwrap()["id"];
        arrows
            .iter()
            .find(|it| it["ph"] == "s" && it["id"] == *id)
            .unwrap()
    }
}

fn times(event: &Value) -> Range<f64> {
    let [start, duration] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap_or(0.0));
    start..start + duration
}

#[track_caller]
fn assert_within(inner: &Value, outer: &Value) {
    let (a, b) = (times(inner), times(outer));
    let holds = inner["tid"] == outer["tid"] && b.start <= a.start && a.end <= b.end;
    assert!(holds, "{inner} is not within {outer}");
}

const KERNELS: [&str; 2] = [
    "churn<0>(unsigned int*, int)",
    "churn<1>(unsigned int*, int)",
];

fn check_two_streams(mut zluda: Command) {
    let user = User::default();
    zluda
        .current_dir(user.home())
        .env("CUDA_CACHE_DISABLE", "1");
    let output = expect(
        0,
        zluda
            .args(["trace", "-o", "trace", "--"])
            .arg(&*TRACED)
            .arg("overlap"),
    );
    let timeline = Timeline::of(&user);
    let [first, second] = KERNELS.map(|name| timeline.all("kernel", name));
    let rounds = Vec::from_iter(output.stdout.lines());
    for kernels in [&first, &second] {
        assert_eq!(kernels.len(), rounds.len());
        assert!(kernels.iter().all(|it| it["tid"] == kernels[0]["tid"]));
    }
    assert_ne!(first[0]["tid"], second[0]["tid"]);
    timeline.first("compile", &format!("compile {}", KERNELS[0]));
    // A busy host can put a pause between an event and a kernel, so the best of the long rounds counts.
    let last = || (0..rounds.len()).rev().take(12);
    for (stream, kernels) in [&first, &second].into_iter().enumerate() {
        let ratios = Vec::from_iter(last().map(|round| {
            let by_events: f64 = rounds[round]
                .split(' ')
                .nth(stream)
                .unwrap()
                .parse()
                .unwrap();
            kernels[round]["dur"].as_f64().unwrap() / 1e3 / by_events
        }));
        let is_right = ratios.iter().all(|&it| it < 1.1) && ratios.iter().any(|&it| it > 0.9);
        assert!(is_right, "{ratios:?}");
    }
    let was_not_held_up =
        |round: usize| times(timeline.cause(second[round])).start < times(first[round]).end;
    assert!(last().any(was_not_held_up));
}

#[test]
fn two_streams_on_the_cpu() {
    let mut zluda = Command::new(dist().join("bin/zluda"));
    zluda.env("ZLUDA_BACKEND", "cpu");
    check_two_streams(zluda);
}

#[test]
fn two_streams_on_hip() {
    check_two_streams(
        Simulator::new("gfx1100")
            .unwrap()
            .command(dist().join("bin/zluda")),
    );
}

#[test]
fn two_streams_on_level_zero() {
    check_two_streams(level_zero::command(dist().join("bin/zluda")).unwrap());
}

#[test]
fn two_streams_on_vulkan() {
    let mut zluda = Command::new(dist().join("bin/zluda"));
    zluda.envs(vulkan::environment().unwrap());
    check_two_streams(zluda);
}

#[test]
fn ranges_libraries_and_compiles_nest_around_calls() {
    let user = User::default();
    let output = expect(
        0,
        user.zluda("trace -o trace --").arg(&*TRACED).arg("ranges"),
    );
    assert_eq!(output.stdout, "0 1 1 -1\n");
    assert_mentions(
        &output.stderr,
        &[
            "in libraries",
            "in NVTX ranges",
            "for the compiler",
            KERNELS[0],
        ],
    );
    let timeline = Timeline::of(&user);
    let range = |name| timeline.first("nvtx", name);
    for function in [
        "cublasCreate_v2",
        "cublasLtCreate",
        "cudnnCreate",
        "cufftCreate",
    ] {
        assert_within(timeline.first("library", function), range("libraries"));
    }
    assert_within(
        timeline.first("normal", "cuInit"),
        timeline.first("library", "cublasCreate_v2"),
    );
    assert_within(range("libraries"), range("set \"up\""));
    assert_within(range("done"), range("solver: café"));
    let launch = timeline.first("normal", "cuLaunchKernel");
    assert_within(launch, range("solver: café"));
    assert_within(
        timeline.first("compile", &format!("compile {}", KERNELS[0])),
        launch,
    );
    assert_within(timeline.cause(timeline.first("kernel", KERNELS[0])), launch);
    let [begin, end] = timeline.all("nvtx", "across threads")[..] else {
        panic!("a range has two ends");
    };
    assert!(begin["id2"] == end["id2"] && begin["tid"] != end["tid"] && end["ph"] == "e");
    let again = expect(0, &mut user.zluda("trace --summary trace")).stdout;
    assert!(output.stderr.ends_with(&again), "{again}");
}

#[test]
fn a_call_that_hangs_or_crashes_is_in_the_log() {
    for (case, signal, function) in [
        ("hang", 14, "cuStreamSynchronize"),
        ("crash", 11, "cuDeviceGetPCIBusId"),
    ] {
        let user = User::default();
        let output = expect(
            128 + signal,
            user.zluda("trace -o trace --").arg(&*TRACED).arg(case),
        );
        assert_mentions(
            &output.stderr,
            &[&format!("never returned:\n        1  {function} ")],
        );
        let log = fs::read_to_string(user.home().join("trace/calls.log")).unwrap();
        assert_eq!(log.matches("<unfinished>").count(), 1);
        assert_mentions(log.lines().last().unwrap(), &[function, ") <unfinished>"]);
        Timeline::of(&user).first("unfinished", function);
    }
}

#[test]
fn the_units_of_a_linked_module_are_checked_as_one() {
    let user = User::default();
    let caller = ".extern .func helper();\n.visible .entry k() { call helper; ret; }";
    user.write("caller.ptx", format!("{PTX_HEADER}{caller}"));
    user.write(
        "helper.ptx",
        format!("{PTX_HEADER}.visible .func helper() {{ ret; }}"),
    );
    expect(1, &mut user.zluda("check caller.ptx"));
    expect(
        0,
        user.zluda("trace -o trace --")
            .arg(&*TRACED)
            .args(["link", "caller.ptx", "helper.ptx"]),
    );
    // The linker's inputs are one module, and the image that it made is another.
    let units = ["0001", "0001.2", "0002", "0002.2"].map(|it| format!("trace/modules/{it}.ptx"));
    for paths in [&units.join(" "), "trace", "trace/modules"] {
        let report = expect(0, &mut user.zluda(&format!("check {paths}"))).stdout;
        assert_eq!(
            report.matches("1 of 1 kernels would compile").count(),
            2,
            "{report}"
        );
    }
}
