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
            checks: self.checks,
            ..Abilities::default()
        }
    }

    fn emit(&self, mut kernels: Vec<Kernel>) -> Result<Emitted, CompileError> {
        for kernel in &mut kernels {
            if let Some(plan) = kernel.checks.take() {
                kernel.info.tell_backend(&plan);
            }
        }
        Ok(Emitted {
            kernels: kernels.iter().map(|kernel| kernel.info.clone()).collect(),
            code: Code::Llvm(ptx_cpu::emit(kernels, self)?),
        })
    }
}
