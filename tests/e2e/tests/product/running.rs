//! `zluda run` and `zluda test`.

use e2e_tests::{ADD, User, assert_mentions, expect};
use std::fs;
use xtask_tools::{CommandExt, PYTHON};

#[test]
fn run_passes_on_arguments_output_and_status() {
    let user = User::default();
    let output = expect(0, user.zluda("run --").arg(&*ADD));
    assert_eq!((&*output.stdout, &*output.stderr), ("sum 42\n", ""));
    let script = ["echo \"$0|$1\"; exit 7", "--help", "a b"];
    assert_eq!(
        expect(7, user.zluda("run -- /bin/sh -c").args(script)).stdout,
        "--help|a b\n"
    );
    assert_mentions(
        &expect(127, &mut user.zluda("run -- ./absent")).stderr,
        &["./absent"],
    );
}

#[test]
fn test_judges_each_kind_of_ending() {
    let user = User::default();
    for (name, script) in [
        ("deep/in own folder", "test -f 'in own folder'"),
        ("waived", "exit 2"),
        ("known", "exit 1"),
        ("<&\">", "printf '\\033]]></x>'; kill -SEGV $$"),
        ("endless", "yes & sleep 100"),
    ] {
        user.write_program(&format!("suite/{name}"), script);
    }
    user.write("known.txt", "\u{feff}# why\r\n known : not yet \r\n");
    let arguments =
        "test suite --timeout 3 -j 2 --expected-failures known.txt --junit out/junit.xml";
    let output = expect(1, &mut user.zluda(arguments));
    let summary = "1 passed, 2 failed, 1 waived, 1 failed as expected";
    assert_mentions(
        &output.stdout,
        &[summary, "timed out", "SIGSEGV", "not yet"],
    );

    let list = "import xml.etree.ElementTree as E
for case in E.parse('out/junit.xml').getroot(): print(case.get('name'), case[0].tag, end='|')";
    let mut python = PYTHON.command("python").unwrap();
    assert_eq!(
        python
            .args(["-c", list])
            .current_dir(user.home())
            .read()
            .unwrap(),
        "<&\"> failure|deep/in own folder system-out|endless failure|known skipped|waived skipped|"
    );
    assert!(user.home().join("out/junit.xml").metadata().unwrap().len() < 100_000);
}

#[test]
fn test_reports_a_stale_list_and_an_empty_folder() {
    let user = User::default();
    fs::create_dir(user.home().join("suite")).unwrap();
    assert_mentions(
        &expect(1, &mut user.zluda("test suite")).stderr,
        &["no programs"],
    );
    std::os::unix::fs::symlink(&*ADD, user.home().join("suite/add")).unwrap();
    expect(0, &mut user.zluda("test suite"));
    for (list, complaint) in [
        ("add: old", "it passes"),
        ("gone: old", "no program"),
        ("add", "line 1"),
    ] {
        user.write("known.txt", list);
        let output = expect(
            1,
            &mut user.zluda("test suite --expected-failures known.txt"),
        );
        assert_mentions(&(output.stdout + &output.stderr), &[complaint]);
    }
}

#[test]
fn a_product_written_over_its_input_comes_out_as_on_a_large_gpu() {
    let program = e2e_tests::with_ptx("in_place_product");
    expect(0, User::default().zluda("run --").arg(program));
}

#[test]
fn a_comparison_that_one_lane_reads_sees_the_shuffled_number() {
    let program = e2e_tests::with_ptx("argmax");
    expect(0, User::default().zluda("run --").arg(program));
}
