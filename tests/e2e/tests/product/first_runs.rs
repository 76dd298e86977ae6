//! What a program waits for when the cache is cold, and what it is told.

use e2e_tests::{ADD, User, assert_mentions, expect, with_ptx};
use std::path::PathBuf;
use std::sync::LazyLock;

static LARGE_KERNEL: LazyLock<PathBuf> = LazyLock::new(|| with_ptx("large_kernel"));

/// How many drafts and how many tuned kernels a run compiles.
fn compiles(user: &User, arguments: &str) -> (usize, usize) {
    let mut program = user.program(&LARGE_KERNEL);
    program.args(arguments.split(' ')).env("ZLUDA_LOG", "info");
    let log = expect(0, &mut program).stderr;
    let drafts = log.matches(" as a draft ").count();
    (drafts, log.matches("compiled `").count() - drafts)
}

#[test]
fn one_draft_serves_queries_and_small_launches() {
    let user = User::default();
    assert_eq!(compiles(&user, "1 1 1 7 32 64 96 128"), (1, 0));
    assert_eq!(compiles(&user, "1 1 33"), (0, 0));
}

#[test]
fn a_large_launch_gets_tuned_code() {
    assert_eq!(compiles(&User::default(), "300 1 256"), (1, 1));
}

#[test]
fn a_kernel_that_outgrows_its_draft_is_tuned_once() {
    let user = User::default();
    assert_eq!(compiles(&user, "8 1000 256 256"), (1, 1));
    assert_eq!(compiles(&user, "8 1000 256 256"), (0, 0));
}

#[test]
fn many_short_launches_get_tuned_code_in_the_background() {
    let user = User::default();
    assert_eq!(compiles(&user, "1 20 64 -1"), (1, 1));
    assert_eq!(compiles(&user, "1 20 64"), (0, 0));
}

#[test]
fn one_long_launch_gets_tuned_code_next_time() {
    let user = User::default();
    assert_eq!(compiles(&user, "64 4000 256"), (1, 0));
    assert_eq!(compiles(&user, "64 4000 256"), (0, 1));
}

#[test]
fn a_long_wait_is_explained_in_one_line() {
    let user = User::default();
    let zluda = xtask_tools::dist().join("bin/zluda");
    user.write_program("slow", &format!("sleep 6; exec {zluda:?} \"$@\""));
    let stderr = || {
        let mut program = user.program(&ADD);
        expect(0, program.env("ZLUDA_COMPILER", user.home().join("slow"))).stderr
    };
    let first = stderr();
    assert_mentions(&first, &["zluda: compiling", "happens once"]);
    assert_eq!((first.lines().count(), stderr()), (1, String::new()));
}
