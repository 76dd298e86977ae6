//! What `zluda run` does so that cubins made at run time keep their PTX.

use e2e_tests::{LOAD, PTX_HEADER, User, assert_mentions, expect};
use std::path::Path;
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt};

pub fn cc(user: &User, source: &str, options: &str) {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs");
    let mut cc = Command::new("cc");
    cc.arg(programs.join(source)).args(options.split(' '));
    cc.current_dir(user.home()).run().unwrap();
}

#[test]
fn each_way_to_nvrtc_reaches_the_right_version_with_line_information() {
    let user = User::default();
    for version in [12, 13] {
        let options =
            format!("-shared -fPIC -Wl,-Bsymbolic -DVERSION={version} -o libnvrtc{version}.so");
        cc(&user, "mock_nvrtc.c", &options);
    }
    cc(
        &user,
        "nvrtc_plugin.c",
        "-shared -fPIC ./libnvrtc13.so -o plugin.so",
    );
    cc(&user, "nvrtc_user.c", "-ldl -o user");
    assert_eq!(
        expect(0, &mut user.zluda("run -- ./user")).stdout,
        "12 -arch=sm_80 -lineinfo\n13 -arch=sm_86 -lineinfo\n12 -arch=compute_80\n\
         13 -arch=sm_89 -lineinfo\n12 -arch=sm_90 -lineinfo\n13 -arch=sm_100 -lineinfo\n"
    );

    let options = "-fno-pic -no-pie ./libnvrtc13.so -o pointing";
    cc(&user, "nvrtc_pointer.c", options);
    let output = expect(0, &mut user.zluda("run -- ./pointing"));
    assert_eq!(output.stdout, "13 -arch=sm_80 -lineinfo\n");
}

#[test]
fn ptxas_as_a_child_keeps_the_ptx() {
    let user = User::default();
    user.write("k.ptx", format!("{PTX_HEADER}.entry k() {{ ret; }}\n"));
    let ptxas = CUDA_13.prefix().unwrap().join("bin/ptxas");
    let script = format!("{ptxas:?} -arch sm_86 k.ptx -o k.cubin");
    expect(0, user.command("/bin/sh").args(["-c", &script]));
    expect(1, &mut user.zluda("check k.cubin"));
    expect(0, user.zluda("run -- /bin/sh -c").arg(&script));
    expect(0, &mut user.zluda("check k.cubin"));
}

#[test]
fn a_cubin_without_ptx_gives_way_to_the_ptx_beside_it() {
    let user = User::default();
    let ptx = |kernel| format!("{PTX_HEADER}.visible .entry {kernel}() {{ ret; }}\n");
    user.write("source.ptx", ptx("k"));
    user.write("lib/k_other.ptx", ptx("k"));
    user.write("lib/k_compute_80.ptx", ptx("other"));
    let mut ptxas = user.command(CUDA_13.prefix().unwrap().join("bin/ptxas"));
    expect(
        0,
        ptxas.args(["-arch=sm_86", "source.ptx", "-o", "lib/k_sm_86.cubin"]),
    );
    let load = |status| {
        expect(status, user.program(&LOAD).arg("lib/k_sm_86.cubin"));
        expect(
            status,
            user.zluda("run --")
                .arg(&*LOAD)
                .args(["--read", "lib/k_sm_86.cubin"]),
        );
    };
    load(1);
    user.write("lib/k_compute_75.ptx", ptx("k"));
    load(0);
}

#[test]
fn a_program_finds_the_control_file_and_no_other() {
    let script = "test -c /dev/nvidiactl && test -d /tmp && ! test -e /dev/nvidiactl2";
    expect(0, User::default().zluda("run -- /bin/sh -c").arg(script));
}

#[test]
fn a_sanitized_program_still_starts() {
    let user = User::default();
    user.write("main.c", "int main(void) { return 7; }");
    let source = user.home().join("main.c");
    cc(
        &user,
        source.to_str().unwrap(),
        "-fsanitize=address -o main",
    );
    let mut run = user.zluda("run -- ./main");
    expect(7, run.env("ASAN_OPTIONS", "detect_leaks=0"));
}

#[test]
fn the_users_settings_are_kept() {
    let user = User::default();
    let mut run = user.zluda("run -- /usr/bin/env");
    run.env("NVCC_APPEND_FLAGS", "-O3");
    run.env("LD_PRELOAD", "libm.so.6");
    run.env("CUPY_COMPILE_WITH_PTX", "0");
    let wanted = [
        "NVCC_APPEND_FLAGS=-O3 -lineinfo\n",
        "LD_PRELOAD=libm.so.6:",
        "CUPY_COMPILE_WITH_PTX=0\n",
    ];
    assert_mentions(&expect(0, &mut run).stdout, &wanted);
}
