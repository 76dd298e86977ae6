use crate::{Code, Emitted, Target};
use ptx_abi::{CompileError, CpuTarget};
use ptx_ir::Kernel;
use ptx_passes::{Abilities, FlushMode};

impl Target for CpuTarget {
    fn abilities(&self) -> Abilities<'_> {
        Abilities {
            is_native: Box::new(|inst| ptx_cpu::is_native(self, inst)),
            flush_mode: FlushMode::AllFloats,
            has_scalar_threads: true,
            ..Abilities::default()
        }
    }

    fn emit(&self, kernels: Vec<Kernel>) -> Result<Emitted, CompileError> {
        Ok(Emitted {
            kernels: kernels.iter().map(|kernel| kernel.info.clone()).collect(),
            code: Code::Llvm(ptx_cpu::emit(kernels, self)?),
        })
    }
}
