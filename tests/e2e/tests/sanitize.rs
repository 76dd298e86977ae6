//! `zluda sanitize`, on the programs of `programs/sanitize`.

use e2e_tests::{ADD, User, assert_mentions, build, expect};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, root};

const FOUND: i32 = 99;
const SOURCE: &str = include_str!("../programs/sanitize/faulty.cu");

static FAULTY: LazyLock<PathBuf> =
    LazyLock::new(|| build("sanitize/faulty", "faulty", "-arch=compute_80 -lineinfo -g"));

/// What the comments of `faulty.cu` ask of a case.
#[derive(Debug, Default, PartialEq)]
struct Wanted {
    kind: String,
    lines: BTreeSet<u64>,
}

fn cases() -> BTreeMap<&'static str, Wanted> {
    let mut cases = BTreeMap::<_, Wanted>::new();
    for (line, number) in SOURCE.lines().zip(1..) {
        let marks = line.split_once(";  // ").map(|it| it.1.split(", "));
        for mark in marks.into_iter().flatten() {
            let mark = mark
                .trim_start_matches("finds ")
                .trim_start_matches("against ");
            let (name, kind) = mark.split_once(": ").unwrap_or((mark, ""));
            let case = cases.entry(name).or_default();
            case.kind += kind;
            case.lines.insert(number);
        }
    }
    assert_eq!(cases.len(), SOURCE.matches("\nCASE(").count());
    cases
}

fn read_json(file: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn findings(user: &User, status: i32, options: &str, program: &Path, case: &str) -> Vec<Value> {
    let mut command = user.zluda(&format!("sanitize --json found.json{options} --"));
    let output = expect(status, command.arg(program).arg(case));
    let report = read_json(user.home().join("found.json"));
    let found = report["findings"].as_array().unwrap().clone();
    let has_faulted = found.iter().any(|it| it["kind"] == "invalid-address");
    let ending = if has_faulted { "error 700\n" } else { "done\n" };
    assert_eq!(output.stdout, ending, "{case}");
    found
}

/// The innermost line of `faulty.cu` of each side. Code after a skipped meeting has no mark.
fn lines(finding: &Value) -> BTreeSet<u64> {
    let sides = finding["sides"].as_array().unwrap().iter();
    let line = |side: &Value| {
        let mut lines = side["source"].as_array().unwrap().iter();
        let own = lines.find(|it| it["file"].as_str().unwrap().ends_with("faulty.cu"));
        own.unwrap()["line"].as_u64().unwrap()
    };
    sides
        .filter(|it| it["action"] != "later code")
        .map(line)
        .collect()
}

fn check_case(user: &User, program: &Path, name: &str, wanted: &Wanted) -> String {
    let found = findings(user, FOUND, "", program, name);
    for finding in &found {
        let (kind, lines) = (finding["kind"].as_str().unwrap().into(), lines(finding));
        assert_eq!(&Wanted { kind, lines }, wanted, "{name}: {finding:#}");
        assert!(wanted.lines.contains(&finding["line"].as_u64().unwrap()));
    }
    found[0]["tool"].as_str().unwrap().into()
}

#[test]
fn each_faulty_program_gives_its_finding_at_its_line() {
    let user = User::default();
    for (name, wanted) in cases() {
        let tool = check_case(&user, &FAULTY, name, &wanted);
        // Alone, a tool gets other code.
        let alone = findings(&user, FOUND, &format!(" --tool {tool}"), &FAULTY, name);
        assert!(alone.iter().all(|it| it["kind"] == wanted.kind), "{name}");
    }
}

#[test]
fn a_finding_names_its_thread_where_a_warp_spans_rows() {
    for options in ["", " --tool memcheck"] {
        let found = findings(&User::default(), FOUND, options, &FAULTY, "narrow_rows");
        assert_eq!(found[0]["sides"][0]["thread"], Value::from([5, 3, 0]));
        assert_eq!((found.len(), &found[0]["count"]), (1, &1.into()));
    }
}

#[test]
fn unoptimised_code_gives_the_same_findings() {
    let (user, cases) = (User::default(), cases());
    let program = build("sanitize/faulty", "faulty-debug", "-arch=compute_80 -G");
    for name in [
        "neighbour",
        "atomic_bin",
        "shared_neighbour",
        "no_syncwarp",
        "no_fence",
        "half_a_warp",
        "shuffle_mask",
    ] {
        check_case(&user, &program, name, &cases[name]);
    }
}

#[test]
fn sound_programs_give_no_finding() {
    let program = build("sanitize/sound", "sound", "-arch=compute_80 -lineinfo");
    let output = expect(0, User::default().zluda("sanitize --").arg(program));
    assert_mentions(&output.stdout, &["done"]);
    assert_mentions(&output.stderr, &["no findings in"]);
}

#[test]
fn what_a_library_computes_on_the_host_counts_as_written() {
    let (user, library) = (
        User::default(),
        CUBLAS_13.prefix().unwrap().join("targets/x86_64-linux"),
    );
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(root().join("tests/e2e/programs/sanitize/library.cu"));
    nvcc.arg("-I")
        .arg(library.join("include"))
        .arg("-L")
        .arg(library.join("lib"));
    nvcc.args(["-arch=compute_80", "-lcublas"])
        .current_dir(user.home())
        .run()
        .unwrap();
    let program = user.home().join("a.out");
    assert!(findings(&user, 0, "", &program, "product").is_empty());
    let found = findings(&user, FOUND, "", &program, "beyond_product");
    assert_eq!((found.len(), &found[0]["count"]), (1, &64.into()));
    assert_eq!(found[0]["memory"]["offset"], 64 * 64 * 4);
}

fn place_of(code: &str) -> String {
    let index = SOURCE.lines().position(|line| line.contains(code)).unwrap();
    format!("faulty.cu:{}", index + 1)
}

#[test]
fn a_finding_names_all_that_is_known_and_counts_repeats_across_processes() {
    let user = User::default();
    user.write_program(
        "twice",
        &format!("'{0}' atomic_bin && '{0}' atomic_bin", FAULTY.display()),
    );
    let text = expect(FOUND, &mut user.zluda("sanitize -- ./twice")).stderr;
    let phrases = [
        "memcheck: out-of-bounds atomic of 4 bytes in global memory, in kernel count_at(int*, int)",
        &place_of("atomicAdd(bins + at"),
        "by thread (0,0,0) in block (",
        "0 bytes past the end of the device allocation of 1024 bytes",
        "allocated by cudaMalloc",
        &place_of("CASE(atomic_bin)"),
        "it happened 512 times",
        "1 finding\n",
    ];
    assert_mentions(&text, &phrases);
}

#[test]
fn the_exit_status_is_the_commands_own_unless_a_chosen_tool_finds_something() {
    let user = User::default();
    assert!(
        findings(
            &user,
            0,
            " --tool memcheck,synccheck",
            &FAULTY,
            "no_barrier"
        )
        .is_empty()
    );
    expect(
        1,
        user.zluda("sanitize --").arg(&*FAULTY).arg("no_such_case"),
    );
    expect(127, &mut user.zluda("sanitize -- ./missing"));
    let idle = expect(0, &mut user.zluda("sanitize -- /bin/true"));
    assert_mentions(&idle.stderr, &["launched no kernel"]);
}

#[test]
fn leaks_are_reported_if_asked() {
    let user = User::default();
    let found = findings(
        &user,
        FOUND,
        " --tool memcheck --leaks",
        &FAULTY,
        "freed_and_reused",
    );
    let leaks = Vec::from_iter(found.iter().filter(|it| it["kind"] == "leak"));
    assert_eq!(
        leaks
            .iter()
            .map(|it| it["count"].as_u64().unwrap())
            .sum::<u64>(),
        100
    );
    assert!(leaks.iter().all(|it| it["memory"]["bytes"] == 256));
    let found = findings(&user, FOUND, " --leaks", &FAULTY, "freed");
    assert!(found.iter().all(|it| it["kind"] != "leak"));
}

#[test]
fn findings_reach_sarif_and_junit() {
    let user = User::default();
    let mut command = user.zluda("sanitize --json --sarif out/found.sarif --");
    let output = expect(FOUND, command.arg(&*FAULTY).arg("no_syncwarp"));
    let json: Value = serde_json::from_str(&output.stderr).unwrap();
    let sarif = read_json(user.home().join("out/found.sarif"));
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "racecheck/shared-race");
    let line = |place: &Value| {
        place[0]["physicalLocation"]["region"]["startLine"]
            .as_u64()
            .unwrap()
    };
    let both = [
        line(&result["locations"]),
        line(&result["relatedLocations"]),
    ];
    assert_eq!(lines(&json["findings"][0]), both.into());

    user.write_program("tests/racy", &format!("'{}' no_syncwarp", FAULTY.display()));
    user.write_program("tests/sound", &format!("'{}'", ADD.display()));
    expect(0, &mut user.zluda("test tests"));
    expect(2, &mut user.zluda("test tests --tool memcheck"));
    let output = expect(
        1,
        &mut user.zluda("test tests --sanitize --junit results.xml"),
    );
    assert_mentions(&output.stdout, &["1 passed, 1 failed"]);
    let junit = fs::read_to_string(user.home().join("results.xml")).unwrap();
    let failure = "<failure message=\"racecheck: race in shared memory within a warp";
    assert_mentions(&junit, &[failure, &place_of("against no_syncwarp")]);
}
