//! Programs of the conformance kit, built by clang, whose PTX differs from nvcc's.

use e2e_tests::{User, expect};
use sim_launch::native;
use std::fs;
use xtask_tools::{CLANG, CUDA_13, CommandExt, root};

#[test]
fn clangs_ptx_gives_nvidias_answers() {
    let (kit, cuda) = (root().join("tests/conformance"), CUDA_13.prefix().unwrap());
    let toolkit = cuda.join("targets/x86_64-linux");
    for (name, options) in [
        ("calls", "-O2"),
        ("printf", "-O0"),
        ("symbols", "-O2 -fcuda-short-ptr"),
        ("reduce_shuffle", "-O3 -ffast-math"),
    ] {
        let user = User::default();
        // clang includes these, which are not in the compiler's packages.
        user.write("curand_mtgp32_kernel.h", "");
        user.write("texture_fetch_functions.h", "");
        let source = kit.join(format!("core/{name}.cu"));
        let mut clang = CLANG.command("clang").unwrap();
        clang.args([
            "--driver-mode=g++",
            "--gcc-toolchain=/usr",
            "-std=c++17",
            "-w",
            "-c",
            "-I.",
        ]);
        clang.args([
            "--cuda-gpu-arch=sm_80",
            "--cuda-include-ptx=all",
            "-o",
            "program.o",
        ]);
        clang.arg(format!("--cuda-path={}", cuda.display()));
        for folder in [
            kit.join("include"),
            toolkit.join("include"),
            toolkit.join("include/cccl"),
        ] {
            clang.arg("-I").arg(folder);
        }
        clang
            .args(options.split(' '))
            .arg(&source)
            .current_dir(user.home())
            .run()
            .unwrap();
        let mut linker = native::host_compiler();
        linker
            .arg("program.o")
            .arg(toolkit.join("lib/libcudart_static.a"));
        linker
            .args(["-ldl", "-lrt", "-lpthread", "-o", name])
            .current_dir(user.home())
            .run()
            .unwrap();
        let printed = expect(0, &mut user.program(&user.home().join(name))).stdout;
        let expected = fs::read_to_string(source.with_extension("expected")).unwrap();
        assert_eq!(printed, expected, "{name} {options}");
    }
}
