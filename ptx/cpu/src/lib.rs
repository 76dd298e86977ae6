//! The emitter for processors. A block's threads run in *gangs*, one after another, and the threads
//! of a gang are the lanes of vector registers.
//!
//! 1. `gang` chooses how many lanes a gang has.
//! 2. `shape` finds the values that need no vector: uniform across lanes, or at known offsets from lane 0.
//! 3. `prepare` rewrites the IR so that more values are like that, and fewer cases are left.
//! 4. `plan` orders the basic blocks for divergent control flow, and decides where values are kept.
//! 5. `emit` writes LLVM IR that is already vectorised.
//!
//! `ptx_abi::cpu` says how the result is called.
#![forbid(unsafe_code)]

mod emit;
mod gang;
mod isa;
mod plan;
mod prepare;
mod shape;

use gang::Gang;
use isa::Isa;
use ptx_abi::{CompileError, CpuTarget};
use ptx_ir::{Approximation, Inst, Kernel, Op, Table, Type};
use ptx_llvm::{Effort, LlvmModule, ModuleWriter};

/// The code is vectorised already, so LLVM only has to tidy it. With patterned accesses LICM must not
/// speculate, or it hoists their long fallback paths out of short loops.
fn pipeline(has_patterns: bool) -> String {
    let licm = if has_patterns {
        "licm<no-allowspeculation>"
    } else {
        "licm"
    };
    format!(
        "function(sroa,early-cse,simplifycfg,instsimplify,early-cse<memssa>,\
         loop-mssa({licm}),adce,simplifycfg,sink)"
    )
}

/// LLVM keeps its options from one compile to the next, so each is always given.
fn options(is_large: bool) -> Vec<String> {
    // The search for where to split a register's life takes half the time of a large kernel.
    let budget = if is_large { 200 } else { 10_000 };
    vec![
        // Our code comes with independent vectors interleaved, which hides their latency. The scheduler
        // would pull them apart to save registers.
        "-enable-misched=false".into(),
        format!("-grow-region-complexity-budget={budget}"),
    ]
}

pub fn emit(kernels: Vec<Kernel>, target: &CpuTarget) -> Result<LlvmModule, CompileError> {
    let isa = Isa::of(target)?;
    let mut module = ModuleWriter::default();
    let (mut has_patterns, mut is_large) = (false, false);
    let is_draft = kernels.iter().all(|kernel| kernel.draft);
    for mut kernel in kernels {
        ptx_passes::split_generic_accesses(&mut kernel);
        let gang = Gang::choose(&kernel, isa, target.checks);
        is_large |= gang.compact;
        let last_stores = prepare::last_stores::run(&mut kernel.functions[Kernel::MAIN]);
        let plans: Table<_, plan::Plan> = kernel
            .functions
            .keys()
            .map(|id| {
                let function = &mut kernel.functions[id];
                let shapes = prepare::function(function, &gang);
                plan::Plan::new(function, shapes, &gang)
            })
            .collect();
        has_patterns |= plans
            .values()
            .flat_map(|plan| plan.groups.values())
            .any(|group| group.address.pattern.is_some());
        emit::kernel(&mut module, &kernel, &plans, &gang, isa, isa.dots(target));
        emit::needs(
            &mut module,
            &kernel,
            &plans[Kernel::MAIN],
            &gang,
            last_stores,
        );
    }
    emit::attributes(&mut module);
    Ok(LlvmModule {
        text: module.finish(&target.triple),
        triple: target.triple.clone(),
        cpu: target.cpu.clone(),
        features: isa.features(target),
        // A draft keeps its values in memory, which spares LLVM all work that grows faster than the code.
        pipeline: if is_draft {
            String::new()
        } else {
            pipeline(has_patterns)
        },
        effort: if is_draft { Effort::None } else { Effort::Most },
        options: options(is_large),
    })
}

/// Whether [`emit`] takes an operation that has a portable expansion.
pub fn is_native(_target: &CpuTarget, inst: &Inst) -> bool {
    use Approximation::*;
    match inst.op {
        Op::Saturate | Op::Approximate(Sqrt | ReciprocalSqrt) => inst.ty == Type::F32,
        Op::DotBytes(..) => true,
        Op::Matrix(product) => emit::products::takes(product),
        _ => false,
    }
}
