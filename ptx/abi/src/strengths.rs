//! What a target is good at, for our libraries, which shape their kernels to it.

use crate::matrix::{Bit, Component, MatrixUnit};
use crate::vulkan::Estimates;
use crate::{Target, amdgpu};

impl Target {
    fn matrix_units(&self) -> Vec<MatrixUnit> {
        match self {
            Self::Amdgpu(name) => amdgpu::matrix_units(name),
            Self::Cpu(_) => Vec::new(),
            Self::Vulkan(device) => device.matrices.clone(),
            Self::LevelZero(device) => device.matrix_units(),
        }
    }

    /// Whether matrix units multiply two such factors, with sums of 32 bits.
    pub fn multiplies(&self, factor: Component) -> bool {
        let fits =
            |[a, b, sums]: [Component; 3]| a == factor && b == factor && sums.per_register() == 1;
        self.matrix_units()
            .iter()
            .any(|unit| fits(unit.shape.components))
    }

    /// Whether several lanes hold each element of a matrix unit's factors.
    pub fn repeats_fragments(&self) -> bool {
        self.matrix_units()
            .iter()
            .any(|unit| unit.layouts[0].lanes.contains(&Bit::Copy))
    }

    /// Whether only `ldmatrix` gives fragments in the device's layout. NVIDIA's is PTX's own, which plain loads fill
    /// with fewer instructions.
    pub fn loads_fragments(&self) -> bool {
        !matches!(self, Self::Vulkan(device) if device.estimates == Estimates::Nvidia)
    }

    /// How much shared memory of a block is faster than global memory.
    pub fn fast_shared_bytes(&self) -> u32 {
        match self {
            Self::Vulkan(device) => device.shared_bytes,
            _ => 48 << 10,
        }
    }

    /// Whether a thread has about 256 registers. On Intel's GPUs and on processors it has a quarter of that.
    pub fn has_many_registers(&self) -> bool {
        match self {
            Self::Amdgpu(_) => true,
            Self::Vulkan(device) => device.barriers_count_subgroups,
            Self::Cpu(_) | Self::LevelZero(_) => false,
        }
    }
}
