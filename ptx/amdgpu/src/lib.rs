//! Emits LLVM IR for AMD GPUs.
//!
//! A kernel takes its whole argument block as one argument. Its shared addresses start at 0, and it
//! reserves as much LDS as every launch needs. On wave64, each half of a wave is a warp.
//!
//! The text keeps to what LLVM 17 to 22 all read, since the comgr of ROCm 6.0 has the first.
#![forbid(unsafe_code)]

mod barriers;
mod float;
mod frame;
mod function;
mod gpu;
mod lanes;
mod large;
mod launch;
mod matrix;
mod memory;
mod occupancy;
mod signals;
mod textures;
mod time;

pub use gpu::Gpu;

use ptx_abi::amdgpu::Generation;
use ptx_ir::Kernel;
use ptx_llvm::{Effort, LlvmModule, ModuleWriter};

const TRIPLE: &str = "amdgcn-amd-amdhsa";
/// PTX arrives optimised and our passes have inlined, so these passes match `default<O3>` in a third of its
/// time. There is no jump threading, which would move reconvergence points. The back end's own vectoriser comes
/// too late for shared memory: by then each address in a loop is a pointer of its own.
const PIPELINE: &str = "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    correlated-propagation,aggressive-instcombine,reassociate,loop-mssa(loop-rotate,licm),\
    loop(indvars,loop-unroll-full),gvn,bdce,slp-vectorizer,loop-unroll<O3>,\
    instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment,load-store-vectorizer),\
    amdgpu-attributor";

pub fn emit(mut kernels: Vec<Kernel>, gpu: &Gpu) -> LlvmModule {
    (kernels.iter_mut().flat_map(|it| it.functions.values_mut())).for_each(large::cut_long_blocks);
    let mut module = ModuleWriter::default();
    for (number, kernel) in kernels.iter().enumerate() {
        kernel
            .functions
            .keys()
            .for_each(|id| function::emit(&mut module, gpu, kernel, number, id));
    }
    // LLVM 17 and 18 know only this name, and later versions translate it.
    module.line(
        "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdgpu_code_object_version\", i32 500}",
    );
    module.line(memory::METADATA);
    LlvmModule {
        text: module.finish(TRIPLE),
        triple: TRIPLE.to_owned(),
        cpu: gpu.name.clone(),
        features: gpu.features(),
        pipeline: PIPELINE.to_owned(),
        effort: Effort::Usual,
        options: large::options(&kernels),
    }
}
