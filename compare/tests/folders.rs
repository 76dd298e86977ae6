//! Saved launches: those of each version, and damaged ones.

use launch_compare::folder::{self, Saved};
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const ROOM: u64 = 1 << 20;

fn first_version() -> Saved {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1");
    folder::open(&stored, ROOM).unwrap()
}

fn copy() -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    folder::save(copy.path(), &first_version()).unwrap();
    copy
}

fn edit(folder: &TempDir, name: &str, from: &str, to: &str) {
    let path = folder.path().join(name);
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(from));
    fs::write(path, text.replace(from, to)).unwrap();
}

#[track_caller]
fn assert_refused(folder: &TempDir, phrase: &str) {
    let error = folder::open(folder.path(), ROOM).unwrap_err().to_string();
    assert!(error.contains(phrase), "{error}");
}

#[test]
fn version_1_opens_also_with_the_line_ends_of_windows() {
    let (saved, copy) = (first_version(), copy());
    let program = saved.launch.ptx.link().unwrap();
    saved.launch.description.check_against(&program).unwrap();
    assert_ne!(saved.gpu.changes, saved.cpu.changes);
    for name in ["launch.json", "module-0.ptx"] {
        let text = fs::read_to_string(copy.path().join(name)).unwrap();
        fs::write(
            copy.path().join(name),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        )
        .unwrap();
    }
    assert_eq!(folder::open(copy.path(), ROOM).unwrap(), saved);
}

#[test]
fn damage_to_any_file_names_that_file() {
    let copy = copy();
    for file in copy.path().read_dir().unwrap() {
        let file = file.unwrap();
        let (name, whole) = (
            file.file_name().into_string().unwrap(),
            fs::read(file.path()).unwrap(),
        );
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped, &whole[..whole.len() / 2], &whole.repeat(2), &[]] {
            fs::write(file.path(), damaged).unwrap();
            assert_refused(&copy, &name);
        }
        fs::remove_file(file.path()).unwrap();
        assert_refused(&copy, &name);
        fs::write(file.path(), whole).unwrap();
    }
}

#[test]
fn a_manifest_cannot_ask_for_too_much() {
    for (from, to, phrase) in [
        ("\"version\": 1", "\"version\": 2", "version 2"),
        ("zluda-launch", "zluda-trace", "not a saved launch"),
        (
            "\"bytes\": 3904",
            "\"bytes\": 18446744073709551615",
            "overlap",
        ),
        ("\"bytes\": 3904", "\"bytes\": 1023", "outside its memory"),
        (
            "\"channels\": 1",
            "\"channels\": 3",
            "format that does not exist",
        ),
        (
            "\"units\": 1",
            "\"units\": 99999999999",
            "launch.json is damaged",
        ),
    ] {
        let copy = copy();
        edit(&copy, "launch.json", from, to);
        assert_refused(&copy, phrase);
    }
    let error = folder::open(copy().path(), 1000).unwrap_err();
    assert!(error.to_string().contains("more memory"));
}

#[cfg(unix)]
#[test]
fn links_are_not_followed() {
    let (copy, other) = (copy(), copy());
    let [link, file] = [&copy, &other].map(|it| it.path().join("memory-0.before"));
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(file, link).unwrap();
    assert_refused(&copy, "memory-0.before: it is not a plain file");
}

#[test]
fn only_a_saved_launch_is_replaced() {
    let copy = copy();
    fs::write(copy.path().join("notes"), "mine").unwrap();
    assert!(folder::prepare(copy.path()).is_err());
    fs::remove_file(copy.path().join("notes")).unwrap();
    folder::open(copy.path(), ROOM).unwrap();
    folder::prepare(copy.path()).unwrap();
    assert_eq!(copy.path().read_dir().unwrap().count(), 0);
}
