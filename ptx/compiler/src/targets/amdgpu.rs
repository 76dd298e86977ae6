use crate::{Code, Emitted, Target};
use ptx_abi::CompileError;
use ptx_amdgpu::Gpu;
use ptx_ir::Kernel;
use ptx_passes::{Abilities, BusAtomics, Clock, FlushMode};

impl Target for Gpu {
    fn abilities(&self) -> Abilities<'_> {
        Abilities {
            is_native: Box::new(|inst| self.is_native(inst)),
            wave_lanes: self.wave_lanes(),
            matrix_units: ptx_abi::amdgpu::matrix_units(&self.name),
            bus_atomics: match self.completes_foreign_atomics() {
                _ if !self.has_bus_atomics => BusAtomics::None,
                true => BusAtomics::WithinDevice,
                false => BusAtomics::Pcie,
            },
            samples_textures: self.generation.samples_textures(),
            overlaps_copies: true,
            // Of 256, LLVM needs the rest to overlap loads.
            registers: Some(144),
            flush_mode: FlushMode::Single,
            // HIP 6 gives no more to a kernel with calls.
            max_frame_bytes: 16 << 10,
            fast_shared_bytes: ptx_abi::amdgpu::SHARED_BYTES,
            has_generic_accesses: true,
            clock: Clock::Ticks,
            ..Abilities::default()
        }
    }

    fn emit(&self, kernels: Vec<Kernel>) -> Result<Emitted, CompileError> {
        Ok(Emitted {
            kernels: kernels.iter().map(|kernel| kernel.info.clone()).collect(),
            code: Code::Llvm(ptx_amdgpu::emit(kernels, self)),
        })
    }
}
