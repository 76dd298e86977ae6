use super::SHADER_FRAME_BYTES;
use crate::{Code, Emitted, Target};
use ptx_abi::CompileError;
use ptx_abi::vulkan::{Fma, VulkanTarget, Warps};
use ptx_ir::Kernel;
use ptx_passes::{Abilities, Clock, FlushMode, WideAtomics};

impl Target for VulkanTarget {
    fn abilities(&self) -> Abilities<'_> {
        let device = ptx_spirv::Device(self);
        Abilities {
            is_native: Box::new(move |inst| device.is_native(inst)),
            // Where warps are not independent, the whole block is one wave.
            wave_lanes: device.wave_lanes(),
            matrix_units: self
                .matrices
                .iter()
                .map(|it| it.packed_along_depth())
                .collect(),
            rolls_products: self.warps == Warps::Emulated,
            overlaps_copies: !self.is_lavapipe,
            flush_mode: FlushMode::SingleAtRunTime,
            places_scratch: true,
            fast_shared_bytes: device.fast_shared_bytes(),
            has_calls: false,
            max_frame_bytes: SHADER_FRAME_BYTES,
            max_threads: self.max_threads,
            wide_atomics: match (self.global_atomics.int64, self.shared_atomics.int64) {
                (true, true) => WideAtomics::Everywhere,
                (true, false) => WideAtomics::InGlobalMemory,
                (false, _) => WideAtomics::Nowhere,
            },
            clock: match self.clock_picoseconds {
                None => Clock::Missing {
                    has_cycles: self.subgroup_clock,
                },
                Some(_) if self.is_lavapipe => Clock::Short,
                Some(_) => Clock::Nanoseconds,
            },
            ..Abilities::default()
        }
    }

    fn emit(&self, kernels: Vec<Kernel>) -> Result<Emitted, CompileError> {
        let (kernels, words) = ptx_spirv::emit(kernels, self)?;
        let code = Code::Spirv(words);
        Ok(Emitted { code, kernels })
    }

    fn notes(&self) -> Vec<&'static str> {
        let notes = [
            (
                !self.keeps_subnormals[1] && !self.emulates_subnormal_singles,
                "ZLUDA_VULKAN_DENORMALS=flush lets this device flush f32 denormals to zero, where \
             NVIDIA's driver keeps them",
            ),
            (
                !self.keeps_subnormals[1] && self.emulates_subnormal_singles,
                "this device can't keep f32 denormals, so they are emulated; \
             ZLUDA_VULKAN_DENORMALS=flush is faster, but changes results",
            ),
            (
                self.warps == Warps::Emulated,
                "this device's subgroups can't hold warps, so kernels with warp operations are slow",
            ),
            (
                !self.float64,
                "this device has no f64, so kernels that use it are slow",
            ),
            (
                self.fma[0] == Fma::Missing,
                "this graphics driver has no exact fma, so float kernels are slow; Mesa 26 has one",
            ),
            (
                self.clock_picoseconds.is_none(),
                "this device has no clock, so the time that kernels read is an estimate",
            ),
        ];
        let notes = notes.into_iter();
        notes
            .filter_map(|(applies, note)| applies.then_some(note))
            .collect()
    }
}
