//! The input is both a trace's log and its timeline.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    trace_folder::start(folder.path()).unwrap();
    for name in ["calls.log", "timeline.json"] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    trace_folder::finish(folder.path()).unwrap().to_string();
});
