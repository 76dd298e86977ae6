//! Emits LLVM IR that LLVM's SPIR-V back end turns into a module for Level Zero.
//!
//! A kernel is one function, with the parameters of [`ptx_abi::level_zero`]. Shared addresses are
//! offsets from its first parameter, and local ones from its only array. A warp is a sub-group,
//! in each kernel that can tell.
#![forbid(unsafe_code)]

mod addresses;
mod arguments;
mod builtins;
mod doubles;
mod function;
mod legalise;
mod matrix;
mod memory;
mod merges;
mod ordered;
mod roots;
mod steps;
mod sums;
mod threads;

pub use legalise::is_native;

use ptx_abi::KernelInfo;
use ptx_abi::level_zero::{Launch, LevelZeroTarget};
use ptx_ir::Kernel;
use ptx_llvm::{LlvmModule, ModuleWriter};

const TRIPLE: &str = "spirv64v1.4-unknown-unknown";
/// A module declares only those that it uses.
const EXTENSIONS: &str =
    "+SPV_EXT_shader_atomic_float_add,+SPV_INTEL_subgroup_matrix_multiply_accumulate";
/// These only spare the slow back end some work. The device's driver optimises, and most of LLVM's
/// passes make types that SPIR-V does not have.
const PIPELINE: &str = "function(early-cse,dce)";

/// Gives how to launch each kernel, and one module with all of them.
pub fn emit(kernels: Vec<Kernel>, target: LevelZeroTarget) -> (Vec<KernelInfo>, LlvmModule) {
    let (mut module, mut helpers) = (ModuleWriter::default(), function::Helpers::new());
    let add = |mut kernel: Kernel| {
        legalise::run(&mut kernel, target);
        let launch = Launch {
            flat: threads::is_flat(&kernel),
            arguments: arguments::plan(kernel.main()),
        };
        function::emit(&mut module, &mut helpers, &kernel, &launch, target);
        kernel.info.tell_backend(&launch);
        kernel.info
    };
    let infos = kernels.into_iter().map(add).collect();
    for (signature, body) in helpers.into_values() {
        module.define(&signature, body);
    }
    let module = LlvmModule {
        text: module.finish(TRIPLE),
        triple: TRIPLE.to_owned(),
        cpu: String::new(),
        features: String::new(),
        pipeline: PIPELINE.to_owned(),
        // The device's driver makes the machine code.
        effort: ptx_llvm::Effort::None,
        options: vec![format!("-spirv-ext={EXTENSIONS}")],
    };
    (infos, module)
}
