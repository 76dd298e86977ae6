use crate::{conformance, dist, drivers, steps::Steps};
use anyhow::Result;
use clap::Parser;
use xtask_tools::{CommandExt, cargo};

/// The arguments of `cargo xtask conformance`.
const KIT_RUNS: &[&str] = &[
    "--device cpu core api driver faults isa lanes libraries",
    "--device cpu --drafts always core faults isa lanes",
    #[cfg(target_arch = "x86_64")]
    "--device cpu --cpu-isa avx2 core isa/mma isa/random_matrices",
    "--device gfx1100 core api driver faults isa lanes libraries",
    "--device gfx1200 core faults isa/atomic_ops isa/texture_formats isa/textures",
    "--device gfx942 core faults isa/async_copies isa/atomic_ops isa/warp lanes",
    "--device gfx1100 --quirks no-pcie-atomics core faults/foreign_atomics",
    "--device gfx1100 --codegen oldest-comgr core faults/foreign_atomics isa/textures",
    "--device gfx1100 --codegen comgr core",
    "--device gfx1100 --cuda 12.8 core",
    #[cfg(target_arch = "x86_64")]
    "--device level-zero core api faults isa/async_copies isa/barriers isa/thread_scheduling isa/warp lanes/hard_kernels",
    "--device vulkan core api driver faults",
    "--device vulkan isa/barriers isa/cvt isa/f32_arith isa/rare_forms isa/shared_counters isa/thread_scheduling",
    "--device vulkan --lanes 16 core/reduce_shuffle isa/barriers isa/warp",
    "--device vulkan --lacks f16,fma32,fma64,atomics64,clock,host-import \
        api/host_memory core/histogram core/reduce_shuffle faults/globaltimer_backwards isa/half",
];

/// These devices are slow to compile for, so they run only the libraries' programs that bring new kernels or times.
const SLOW_DEVICES: &[&str] = &[
    "gfx1200",
    #[cfg(target_arch = "x86_64")]
    "level-zero",
    "vulkan",
];
const QUICK_LIBRARIES: &str = "libraries/cublas_factorisations \
    libraries/cublas_handles libraries/cublas_products libraries/cublaslt libraries/cudnn_convolutions \
    libraries/cudnn_layers libraries/cupti";

pub fn run() -> Result<()> {
    dist::build()?;
    let mut steps = Steps::default();
    steps.run("cargo test", || {
        cargo()
            .args(["test", "--workspace", "--no-fail-fast"])
            .run()
    });
    let quick = (SLOW_DEVICES.iter()).map(|device| format!("--device {device} {QUICK_LIBRARIES}"));
    for arguments in KIT_RUNS.iter().map(ToString::to_string).chain(quick) {
        let command = format!("conformance {arguments}");
        steps.run(&command, || {
            conformance::run(conformance::Args::try_parse_from(command.split(' '))?)
        });
    }
    if cfg!(target_arch = "x86_64") {
        steps.run("drivers --quick", || {
            drivers::run(drivers::Args::try_parse_from(["drivers", "--quick"])?)
        });
    }
    steps.finish()
}
