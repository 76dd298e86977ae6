//! AMD's open Vulkan driver compiles the benchmark, over a stub in place of the kernel's driver.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use backend_vulkan::Inspector;
use ptx_abi::matrix::{MatrixShape, MatrixUnit};
use ptx_abi::vulkan::Warps;
use ptx_abi::{CompileOptions, Target};
use ptx_service::Compiler;
use ptx_syntax::{Program, Unit};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};
use xtask_tools::{CUDA_13, CommandExt, VULKAN, debian, dist, root, set_up};

const GPU: &str = "AMDGPU_GPU_ID";
const PTX_FOLDER: &str = "BENCHMARK_PTX";
/// They have blocks of 128 threads, and are compiled only where there are matrix units.
const MATRIX_KERNELS: [&str; 2] = ["tiled_hgemm", "attention"];
/// Mesa 25.0, and those of its needs that the `vulkan` tool set lacks.
const PACKAGES: &[&str] = &[
    "mesa-vulkan-drivers/bookworm-backports",
    "mesa-drm-shim/bookworm-backports",
    "libdrm2/bookworm-backports",
    "libdrm-amdgpu1/bookworm-backports",
    "libbsd0/bookworm",
    "libedit2/bookworm",
    "libelf1/bookworm",
    "libicu72/bookworm",
    "libllvm15/bookworm",
    "libmd0/bookworm",
    "libtinfo6/bookworm",
    "libxml2/bookworm",
    "libz3-4/bookworm",
];

#[test]
fn the_benchmark_has_no_spills_on_navi21_and_navi31() {
    if let Some(folder) = env::var_os(PTX_FOLDER) {
        return check(folder.as_ref());
    }
    let ptx = tempfile::tempdir().unwrap();
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.current_dir(ptx.path());
    nvcc.args(["-ptx", "-O2", "-arch=compute_80", "-include"]);
    nvcc.arg(root().join("bench/harness/portable.h"));
    nvcc.args(files(&root().join("bench/kernels"), "cu"));
    let matrices = |name| root().join(format!("bench/intrinsics/{name}.cu"));
    nvcc.args(MATRIX_KERNELS.map(matrices));
    nvcc.run().unwrap();

    let mesa = set_up("radv", |folder, _| debian::unpack(folder, PACKAGES)).unwrap();
    let libraries = mesa.join("usr/lib/x86_64-linux-gnu");
    let search = [libraries.clone(), VULKAN.prefix().unwrap().join("lib")];
    for gpu in ["navi21", "navi31"] {
        let mut again = Command::new(env::current_exe().unwrap());
        again
            .arg("--nocapture")
            .env(GPU, gpu)
            .env(PTX_FOLDER, ptx.path())
            .env("LD_LIBRARY_PATH", env::join_paths(&search).unwrap())
            .env("LD_PRELOAD", "libamdgpu_noop_drm_shim.so")
            .env(
                "VK_DRIVER_FILES",
                mesa.join("usr/share/vulkan/icd.d/radeon_icd.json"),
            )
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .env("CUDA_CACHE_DISABLE", "1")
            .env("ZLUDA_COMPILER", dist().join("bin/zluda"));
        let output = again.env("RADV_DEBUG", "shaders").output().unwrap();
        let listing = String::from_utf8_lossy(&output.stderr);
        let end = &listing[listing.floor_char_boundary(listing.len().saturating_sub(2000))..];
        assert!(output.status.success(), "{end}");
        assert_eq!(listing.contains("v_wmma_f32_16x16x16_f16"), gpu == "navi31");
    }
}

fn files(folder: &Path, kind: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let found: Vec<_> = all
        .filter(|it| it.extension() == Some(kind.as_ref()))
        .collect();
    assert!(found.len() >= 12);
    found
}

fn layout(shape: MatrixShape) -> MatrixUnit {
    MatrixUnit::rdna3(shape.components)
}

fn check(folder: &Path) {
    let (inspector, compiler) = (Inspector::open(layout).unwrap(), Compiler::new());
    let gpu = env::var(GPU).unwrap();
    assert!(inspector.device_name().contains(&gpu.to_uppercase()));
    assert_eq!(inspector.target.warps, Warps::Subgroups(32));
    let target = Target::Vulkan(inspector.target.clone());
    for file in files(folder, "ptx") {
        let text = fs::read_to_string(file).unwrap();
        let is_square = text.contains("%tid.y");
        let block = match text.contains("mma.sync") {
            true if inspector.target.matrices.is_empty() => continue,
            true => [128, 1, 1],
            false if is_square => [16, 16, 1],
            false => [256, 1, 1],
        };
        let program = Program::link(vec![Arc::new(Unit::index(text).unwrap())]).unwrap();
        for index in 0..program.kernels().len() {
            let source = program.kernel_source(index).unwrap();
            let options = CompileOptions::specialised(block, 1);
            let kernel = compiler.compile(&source, &target, &options).unwrap();
            let statistics = inspector.statistics(&kernel, block).unwrap();
            let count = |name| statistics.iter().find(|it| it.0 == name).unwrap().1;
            let (name, registers) = (source.name(), count("VGPRs"));
            println!(
                "{gpu} {name}: {registers} registers, {} instructions",
                count("Instructions")
            );
            let spills = ["Spilled SGPRs", "Spilled VGPRs", "Scratch size"].map(count);
            assert_eq!(spills, [0; 3], "{name} on {gpu}");
        }
    }
}
