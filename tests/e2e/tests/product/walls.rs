//! When a library needs what only NVIDIA's driver has, the user learns which library, and what to do.

use crate::preloading::cc;
use e2e_tests::{PTX_HEADER, User, assert_mentions, expect};
use std::os::unix::fs::symlink;
use xtask_tools::{CUDA_13, CommandExt, dist};

const FFT_TABLE: &str = "6e163fbeb958444d835ce182aff1991e";

/// A user with `a.out`, which calls `lib{name}.so`.
fn with_library(name: &str) -> User {
    let user = User::default();
    symlink(dist().join("lib"), user.home().join("ours")).unwrap();
    let headers = CUDA_13
        .prefix()
        .unwrap()
        .join("targets/x86_64-linux/include");
    symlink(headers, user.home().join("cuda")).unwrap();
    let library = format!("-shared -fPIC -Icuda -Lours -lcuda -o lib{name}.so");
    cc(&user, "walls.c", &library);
    let program = format!("-DPROGRAM -L. -l{name} -Wl,-rpath,$ORIGIN,-rpath-link,ours");
    cc(&user, "walls.c", &program);
    user
}

fn hit(user: &User, what: &str) -> String {
    expect(1, user.program(&user.home().join("a.out")).arg(what)).stderr
}

#[test]
fn a_needed_private_table() {
    let shared = hit(&with_library("cufft_of_theirs"), FFT_TABLE);
    assert_mentions(&shared, &["cuFFT", "libcufft_of_theirs.so", "zluda run"]);
    let linked_in = hit(&with_library("solver"), FFT_TABLE);
    assert_mentions(&linked_in, &["cuFFT", "libsolver.so", "static"]);
}

#[test]
fn an_unknown_private_table_stays_off_stderr_but_is_in_a_trace() {
    let (user, table) = (with_library("solver"), "12".repeat(16));
    assert_eq!(hit(&user, &table), "");
    let traced = expect(
        1,
        &mut user.zluda(&format!("trace -o trace -- ./a.out {table}")),
    );
    assert_mentions(&traced.stderr, &["libsolver.so", "private table"]);
}

#[test]
fn link_time_ir_and_machine_code() {
    let user = with_library("solver");
    assert_mentions(
        &hit(&user, "link"),
        &["libsolver.so", "link-time IR", "-dlto"],
    );
    user.write("k.cu", "__global__ void k() {}");
    user.write("k.ptx", format!("{PTX_HEADER}.entry k() {{ ret; }}"));
    for (options, lack) in [
        (
            "-rdc=true -gencode=arch=compute_80,code=lto_80 k.cu",
            "link-time IR",
        ),
        ("-gencode=arch=compute_80,code=sm_80 k.ptx", "machine code"),
    ] {
        let mut nvcc = CUDA_13.command("nvcc").unwrap();
        nvcc.args(["-fatbin", "-o", "image"])
            .args(options.split(' '));
        nvcc.current_dir(user.home()).run().unwrap();
        assert_mentions(
            &hit(&user, "image"),
            &["libsolver.so", lack, "no PTX", "-gencode"],
        );
    }
}
