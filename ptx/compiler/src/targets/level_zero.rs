use super::SHADER_FRAME_BYTES;
use crate::{Code, Emitted, Target};
use ptx_abi::CompileError;
use ptx_abi::level_zero::LevelZeroTarget;
use ptx_ir::Kernel;
use ptx_passes::Abilities;

impl Target for LevelZeroTarget {
    fn abilities(&self) -> Abilities<'_> {
        Abilities {
            is_native: Box::new(ptx_intel::is_native),
            matrix_units: self.matrix_units(),
            overlaps_copies: true,
            fast_shared_bytes: ptx_abi::level_zero::SHARED_BYTES,
            has_calls: false,
            max_frame_bytes: SHADER_FRAME_BYTES,
            max_threads: self.max_threads,
            independent_warps: false,
            ..Abilities::default()
        }
    }

    fn emit(&self, kernels: Vec<Kernel>) -> Result<Emitted, CompileError> {
        let (kernels, module) = ptx_intel::emit(kernels, *self);
        let code = Code::Llvm(module);
        Ok(Emitted { code, kernels })
    }
}
