//! The packages, as users install them: `cargo test -p e2e_tests --test packages -- --ignored`.

use e2e_tests::{ADD, PTX_HEADER, User, assert_mentions, expect};
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CommandExt, PYTHON, WINDOWS, root, xtask};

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

#[test]
#[ignore = "takes minutes, and needs Wine and Xvfb"]
fn the_windows_package_runs_a_kernel_under_wine() {
    let user = User::default();
    let mut unzip = PYTHON.command("python").unwrap();
    unzip
        .args(["-m", "zipfile", "--extract"])
        .arg(package("windows"));
    unzip.arg(user.home()).run().unwrap();
    let folder = user
        .home()
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let gcc = |source: &str, arguments: &str| {
        let mut gcc = WINDOWS.command("x86_64-w64-mingw32-gcc").unwrap();
        gcc.arg(root().join("tests/e2e/programs").join(source));
        gcc.args(arguments.split(' '))
            .current_dir(user.home())
            .run()
            .unwrap();
    };
    gcc("preloaded.c", "-o preloaded.exe");
    gcc("process_prng.c", "-shared -o bcryptprimitives.dll");
    gcc("kernel.c", "-o kernel.exe");
    let wine = |arguments: &str| {
        // Wine has Vulkan only with a display.
        let mut wine = user.command("/usr/bin/xvfb-run");
        wine.args(["--auto-servernum", "/usr/bin/wine"]);
        wine.env("PATH", "/usr/bin:/bin");
        wine.env("WINEDEBUG", "-all")
            .env("WINEDLLOVERRIDES", "mscoree=;mshtml=");
        wine.arg(folder.join("zluda.exe"))
            .args(arguments.split(' '));
        wine
    };

    let output = expect(100, &mut wine("run -- ./preloaded.exe"));
    assert_mentions(&output.stderr, &["amdhip64_7.dll"]);
    assert_mentions(&expect(1, &mut wine("info")).stdout, &["amd_comgr_3.dll"]);

    let mut kernel = wine("run -- ./kernel.exe");
    kernel.envs(sim_launch::vulkan::environment().unwrap());
    assert_eq!(expect(0, &mut kernel).stdout, "last 9801, total 328350");

    user.write("k.ptx", format!("{PTX_HEADER}.entry k() {{ ret; }}"));
    expect(0, &mut wine("check --target gfx1100 k.ptx"));
    // Only a worker opens the code generator, so this message has come back from one.
    let output = expect(
        1,
        wine("precompile --target gfx1100 k.ptx").env("ZLUDA_COMGR", "k.ptx"),
    );
    assert_mentions(&output.stderr, &["kernel `k`: cannot load"]);
}
