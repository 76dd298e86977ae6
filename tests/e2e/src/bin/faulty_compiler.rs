//! A compiler whose AMD emitter gets two constants wrong, for the tests of `zluda compare`.
//! `ZLUDA_COMPILER` names it.

use ptx_abi::{CompiledKernel, Target};
use ptx_compiler::Code;
use ptx_service::worker::{self, Reply, Request};

/// `KEY` and `FACTOR` of `programs/compared.cu`, as the emitter writes them.
const FAULTS: [(&str, &str); 2] = [
    (" 24301", " 24302"),
    ("0x3FFC000000000000", "0x3FFE000000000000"),
];

fn compile(request: Request) -> Reply {
    let mut emitted = ptx_compiler::emit(&[request.source], &request.target, &request.options)?;
    let (Code::Llvm(mut module), Some(generator)) = (emitted.code, request.generator) else {
        panic!("only the AMD GPUs and the CPU are of use here");
    };
    if let Target::Amdgpu(_) = request.target {
        for (right, wrong) in FAULTS {
            module.text = module.text.replace(right, wrong);
        }
    }
    let code = generator.compile(&ptx_codegen::Module {
        text: &module.text,
        triple: &module.triple,
        cpu: &module.cpu,
        features: &module.features,
        pipeline: &module.pipeline,
        effort: module.effort as u8,
        options: &module.options,
    })?;
    let info = emitted.kernels.remove(0);
    Ok(CompiledKernel { info, code })
}

fn main() -> std::io::Result<()> {
    worker::serve(compile)
}
