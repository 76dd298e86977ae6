//! Emits SPIR-V for Vulkan, with no other compiler's help.
//!
//! [`prepare`] expands the operations that SPIR-V lacks, [`flow`] structures the control flow, [`ordering`]
//! finds which memory each barrier has to order, and [`write`] encodes the result.
#![forbid(unsafe_code)]

mod device;
mod flow;
mod input;
mod loops;
mod module;
mod ordering;
mod prepare;
mod write;

pub use device::Device;

use module::Module;
use prepare::Plan;
use ptx_abi::vulkan::{Launch, Loops, VulkanTarget};
use ptx_abi::{CompileError, KernelInfo};
use ptx_ir::{Function, Kernel};

/// Vulkan's layers refuse an entry point whose name has more than 256 bytes.
const MAX_NAME: usize = 240;

/// Gives one module with an entry point for each kernel, and how to launch each.
pub fn emit(
    kernels: Vec<Kernel>,
    target: &VulkanTarget,
) -> Result<(Vec<KernelInfo>, Vec<u8>), CompileError> {
    let mut module = Module::default();
    let add = |(number, mut kernel): (usize, Kernel)| {
        let name = kernel.info.symbol.clone();
        if name.len() > MAX_NAME {
            kernel.info.symbol = format!("{name:.MAX_NAME$}.{number}");
        }
        add_kernel(&mut module, kernel, Device(target)).map_err(|error| error.in_kernel(&name))
    };
    let infos = kernels
        .into_iter()
        .enumerate()
        .map(add)
        .collect::<Result<_, _>>()?;
    Ok((infos, module.finish()))
}

fn add_kernel(
    module: &mut Module,
    kernel: Kernel,
    device: Device<'_>,
) -> Result<KernelInfo, CompileError> {
    let (function, plan) = prepare::kernel(kernel, device);
    let mut spilling_code = Vec::new();
    if plan.may_spill {
        let mut own = Module::default();
        add_entry_point(&mut own, function.clone(), &plan, true)?;
        spilling_code = own.finish();
    }
    let loops = add_entry_point(module, function, &plan, false)?;
    let launch = Launch {
        arguments: plan.arguments,
        subgroup_lanes: plan.subgroup_lanes,
        scratch_bytes: plan.fixed_scratch_bytes,
        scratch_bytes_per_warp: plan.scratch.bytes_per_warp(),
        spilling_code,
        loops,
    };
    let mut info = plan.info;
    info.tell_backend(&launch);
    Ok(info)
}

fn add_entry_point(
    module: &mut Module,
    mut function: Function,
    plan: &Plan<'_>,
    spills: bool,
) -> Result<Loops, CompileError> {
    prepare::finish(&mut function, plan);
    let structure = flow::structure(&mut function, plan)?;
    if spills {
        prepare::spill::run(&mut function);
    }
    let ordering = ordering::Ordering::new(&function, structure.meets_in_one_place);
    write::entry_point(module, &function, &structure, &ordering, plan, spills);
    Ok(loops::find(&function, &structure))
}
