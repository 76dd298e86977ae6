//! What the driver needs, and what it says when something is missing.

use e2e_tests::{ADD, ADD_WITHOUT_PTX, LOAD, PTX_HEADER, User, assert_mentions, expect};
use object::LittleEndian as LE;
use object::elf::DT_NEEDED;
use object::read::elf::{Dyn, ElfFile64};
use sim_launch::Simulator;
use std::process::Command;
use xtask_tools::dist;

/// The program must print `result`, and the driver one message with all of the phrases.
#[track_caller]
fn assert_fails(program: &mut Command, result: &str, phrases: &[&str]) {
    let output = expect(1, program);
    assert_eq!(output.stdout.trim_end(), result);
    assert_eq!(
        output
            .stderr
            .lines()
            .filter(|l| l.starts_with("zluda"))
            .count(),
        1,
        "{output:?}"
    );
    assert_mentions(&output.stderr, phrases);
}

#[test]
fn it_links_only_the_c_runtime() {
    let bytes = std::fs::read(dist().join("lib/libcuda.so.1")).unwrap();
    let sections = *ElfFile64::<LE>::parse(&bytes[..])
        .unwrap()
        .elf_section_table();
    let (entries, strings) = sections.dynamic(LE, &bytes[..]).unwrap().unwrap();
    let strings = sections.strings(LE, &bytes[..], strings).unwrap();
    let needed = entries
        .iter()
        .filter(|entry| entry.tag32(LE) == Some(DT_NEEDED));
    let needed: Vec<_> = needed
        .map(|e| str::from_utf8(e.string(LE, strings).unwrap()).unwrap())
        .collect();
    let allowed = [
        "libc.",
        "libm.",
        "libdl.",
        "libpthread.",
        "librt.",
        "libgcc_s.",
        "ld-linux",
    ];
    assert!(needed.contains(&"libc.so.6"));
    assert!(
        needed
            .iter()
            .all(|name| allowed.iter().any(|ok| name.starts_with(ok))),
        "{needed:?}"
    );
}

#[test]
fn a_second_run_starts_no_compiler() {
    let user = User::default();
    let zluda = dist().join("bin/zluda");
    user.write_program("spy", &format!("echo >>starts; exec {zluda:?} \"$@\""));
    for _ in 0..2 {
        let mut program = user.program(&ADD);
        program.env("ZLUDA_COMPILER", "spy");
        program
            .env("LD_DEBUG", "files")
            .env("LD_DEBUG_OUTPUT", "loaded");
        let output = expect(0, &mut program);
        assert_eq!((&*output.stdout, &*output.stderr), ("sum 42\n", ""));
        assert_eq!(std::fs::read(user.home().join("starts")).unwrap(), b"\n");
    }
    expect(0, user.program(&ADD).env("ZLUDA_COMPILER", "absent"));
    let loaded = expect(0, user.command("/bin/sh").args(["-c", "cat loaded.*"])).stdout;
    assert!(loaded.contains("libcuda.so.1") && !loaded.contains("libLLVM"));
}

#[test]
fn with_no_hip() {
    let user = User::default();
    let mut program = user.program(&ADD);
    program
        .env("ZLUDA_BACKEND", "hip")
        .env("ZLUDA_HIP_LIBRARY", user.home().join("absent.so"));
    assert_fails(
        &mut program,
        "error 100",
        &["absent.so", "ZLUDA_HIP_LIBRARY"],
    );
}

#[test]
fn with_no_device() {
    let mut program = Simulator::new("gfx1100")
        .unwrap()
        .with_gpus(0)
        .command(&*ADD);
    program.env("LD_LIBRARY_PATH", dist().join("lib"));
    assert_fails(&mut program, "error 100", &["HIP 6.3", "GPU"]);
}

#[test]
fn with_no_ptx() {
    let user = User::default();
    assert_fails(
        &mut user.program(&ADD_WITHOUT_PTX),
        "error 209",
        &["add-without-ptx", "no PTX", "-gencode"],
    );
    let library = user.home().join("libtorch_cuda.so");
    expect(
        0,
        user.command("/bin/cp").arg(&*ADD_WITHOUT_PTX).arg(&library),
    );
    assert_fails(
        &mut user.program(&library),
        "error 209",
        &["PyPI", "conda create"],
    );
}

#[test]
fn with_broken_ptx() {
    let user = User::default();
    user.write(
        "k.ptx",
        format!("{PTX_HEADER}.entry k() {{\nfrobnicate;\n}}"),
    );
    assert_fails(
        user.program(&LOAD).arg("k.ptx"),
        "status 218",
        &["frobnicate", "line 5"],
    );
}

#[test]
fn an_unsupported_kernel_is_in_the_jit_log_of_a_module_that_loads() {
    let text = format!(
        "{PTX_HEADER}.entry k() {{ ret; }}\n.entry newer() {{ wgmma.fence.sync.aligned; }}"
    );
    let output = expect(0, User::default().program(&LOAD).args(["--text", &text]));
    assert_mentions(
        &output.stdout,
        &["status 0", "`newer`", "wgmma.fence", "line 5"],
    );
}

#[test]
fn with_no_compiler_or_code_generator() {
    let user = User::default();
    for setting in ["ZLUDA_COMPILER", "ZLUDA_LLVM_DIR", "ZLUDA_CODEGEN"] {
        assert_fails(
            user.program(&ADD).env(setting, "absent"),
            "error 221",
            &["absent", setting],
        );
    }
}

#[test]
fn a_cache_that_cannot_be_used_only_costs_time() {
    let user = User::default();
    user.write("file", "");
    assert_eq!(
        expect(0, user.program(&ADD).env("ZLUDA_CACHE_DIR", "file")).stdout,
        "sum 42\n"
    );
    assert_eq!(
        expect(0, user.program(&ADD).env("CUDA_CACHE_DISABLE", "1")).stdout,
        "sum 42\n"
    );
    assert!(!user.home().join(".cache").exists());
}

#[test]
fn it_has_the_calls_of_the_version_that_it_reports() {
    let user = User::default();
    let headers = xtask_tools::NEWEST_RUNTIME.site_packages().unwrap();
    for (folder, name) in [
        (headers.join("nvidia/cu13/include"), "cuda"),
        (dist().join("lib"), "ours"),
    ] {
        std::os::unix::fs::symlink(folder, user.home().join(name)).unwrap();
    }
    crate::preloading::cc(&user, "newest/calls.c", "-Icuda -Lours -lcuda");
    expect(0, &mut user.program(&user.home().join("a.out")));
}
