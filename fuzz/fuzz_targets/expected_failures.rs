#![no_main]

#[allow(dead_code)]
#[path = "../../cli/src/test/expected.rs"]
mod expected;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let programs = ["a", "b/c d"];
    for (name, reason) in expected::parse(text, &programs).unwrap_or_default() {
        assert!(programs.contains(&name.as_str()) && !reason.is_empty());
    }
});
