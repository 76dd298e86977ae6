//! The packages, as users install them: `cargo test -p e2e_tests --test packages -- --ignored`.

use e2e_tests::{ADD, User, assert_mentions, expect};
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, root, xtask};

fn package(format: &str) -> PathBuf {
    xtask()
        .args(["package", format])
        .read()
        .unwrap()
        .trim_end()
        .into()
}

fn assert_runs_and_traces(user: &User, zluda: &Path) {
    let output = expect(
        0,
        user.command(zluda)
            .env_clear()
            .args(["run", "--"])
            .arg(&*ADD),
    );
    assert_eq!(output.stdout, "sum 42\n");
    let output = expect(
        0,
        user.command(zluda)
            .env_clear()
            .args(["trace", "-o", "trace", "--"])
            .arg(&*ADD),
    );
    assert_eq!(output.stdout, "sum 42\n");
    expect(
        0,
        user.command("/bin/grep")
            .args(["-rq", "cuLaunchKernel", "trace"]),
    );
}

#[test]
#[ignore = "takes minutes"]
fn the_tarball_works_in_a_path_with_spaces() {
    let user = User::default();
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf"])
        .arg(package("tarball"));
    tar.current_dir(user.home()).run().unwrap();
    assert_runs_and_traces(&user, &user.home().join("bin/zluda"));
    let licences = expect(0, user.command("/bin/ls").args(["-R", "third-party"])).stdout;
    assert_mentions(
        &licences,
        &["libllvm22", "LICENSE.TXT", "GPL-3", "ruzstd", "rust-std"],
    );
}

#[test]
#[ignore = "takes minutes, and needs dpkg"]
fn the_deb_installs_and_shadows_no_driver() {
    let (user, deb) = (User::default(), package("deb"));
    let mut dpkg = Command::new("dpkg");
    dpkg.arg("--root").arg(user.home()).args([
        "--log=/dev/null",
        "--force-not-root,depends",
        "--install",
    ]);
    dpkg.arg(deb).run().unwrap();
    assert_runs_and_traces(&user, &user.home().join("usr/bin/zluda"));
    let outside = [
        "usr",
        "-path",
        "usr/lib/zluda",
        "-prune",
        "-o",
        "-name",
        "*.so*",
        "-print",
    ];
    assert_eq!(
        expect(0, user.command("/usr/bin/find").args(outside)).stdout,
        ""
    );
    assert!(!user.home().join("etc").exists());
}

#[test]
#[ignore = "builds everything again, from the last commit"]
fn an_install_from_a_git_url_outlives_its_clone() {
    let user = User::default();
    let (url, clone) = (
        format!("file://{}", root().display()),
        user.home().join("clone"),
    );
    Command::new("git")
        .args(["clone", &url])
        .arg(&clone)
        .run()
        .unwrap();
    let mut install = xtask();
    install.current_dir(&clone).env_remove("CARGO_TARGET_DIR");
    install
        .args(["install", "--prefix"])
        .arg(user.home())
        .run()
        .unwrap();
    std::fs::remove_dir_all(clone).unwrap();
    assert_runs_and_traces(&user, &user.home().join("bin/zluda"));
}
