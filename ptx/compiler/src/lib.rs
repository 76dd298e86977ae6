//! The compiler's pipeline: lowering, the shared passes, and a target's emitter.
#![forbid(unsafe_code)]

mod targets;

pub use targets::{Target, target};

use ptx_abi::{CompileError, CompileOptions, KernelInfo, KernelSource};
use ptx_ir::Kernel;
use ptx_llvm::LlvmModule;
use ptx_lower::Textures;
use ptx_passes::Abilities;

pub enum Code {
    /// For a code generator.
    Llvm(LlvmModule),
    /// Ready for a Vulkan driver.
    Spirv(Vec<u8>),
}

pub struct Emitted {
    pub code: Code,
    /// One for each source.
    pub kernels: Vec<KernelInfo>,
}

/// Compiles kernels into one module.
pub fn emit(
    sources: &[KernelSource],
    description: &ptx_abi::Target,
    options: &CompileOptions,
) -> Result<Emitted, CompileError> {
    let target = target(description, options)?;
    let abilities = match options.folds {
        true => target.abilities().folding(),
        false => target.abilities(),
    };
    let kernels = sources.iter().map(|it| prepare(it, &abilities, options));
    target.emit(kernels.collect::<Result<_, _>>()?)
}

/// A kernel as an emitter with these abilities is given it.
pub fn prepare(
    source: &KernelSource,
    abilities: &Abilities<'_>,
    options: &CompileOptions,
) -> Result<Kernel, CompileError> {
    let textures = match options.block {
        _ if !abilities.samples_textures => Textures::Software,
        Some(_) if !options.software_textures => Textures::Native,
        _ => Textures::Either,
    };
    let mut kernel = match abilities.checks.any() {
        true => ptx_lower::lower_with_notes(source, textures)?,
        false => ptx_lower::lower(source, textures)?,
    };
    ptx_passes::printing::after("lower", &kernel);
    kernel.block = kernel.block.or(options.block);
    kernel.ragged = options.ragged;
    kernel.draft = options.draft;
    kernel.info.in_slices = options.in_slices || options.overflows;
    kernel.info.fast_shared_bytes = options.overflows.then_some(abilities.fast_shared_bytes);
    let threads = (kernel.block).map_or(kernel.max_threads, |block| block.iter().product());
    kernel.info.fold = options.folds.then(|| abilities.parts(threads));
    kernel.least_dynamic_shared = options.least_dynamic_shared;
    if let (Some([width, ..]), true) = (kernel.block, options.narrow_grid) {
        kernel.max_blocks = CompileOptions::NARROW_GRID_THREADS / width;
    }
    ptx_passes::run(&mut kernel, abilities).map_err(|error| error.in_kernel(source.name()))?;
    Ok(kernel)
}
