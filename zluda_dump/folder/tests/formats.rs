//! What earlier releases have written.

use std::fs;
use std::path::Path;

#[test]
fn a_trace_of_format_1_opens_and_can_be_replaced() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let copy = tempfile::tempdir().unwrap();
    let copy = copy.path();
    fs::create_dir(copy.join("modules")).unwrap();
    for name in [
        "trace.json",
        "calls.log",
        "timeline.json",
        "modules/0001.ptx",
    ] {
        fs::copy(stored.join(name), copy.join(name)).unwrap();
    }
    let summary = trace_folder::finish(copy).unwrap();
    assert_eq!(summary.calls(), 4);
    let failure =
        "Failed calls:\n        1  cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY (first at 0.040680)";
    assert!(summary.to_string().starts_with(failure), "{summary}");
    for name in ["calls.log", "timeline.json"] {
        let [before, after] = [&stored, copy].map(|it| fs::read_to_string(it.join(name)).unwrap());
        assert!(before.lines().eq(after.lines()), "{name}");
    }
    let modules = trace_folder::modules_in(copy).unwrap();
    assert_eq!(modules, [copy.join("modules/0001.ptx")]);
    trace_folder::start(copy).unwrap();
    assert_eq!(trace_folder::finish(copy).unwrap().calls(), 0);
}
