use crate::level_zero::LevelZeroTarget;
use crate::vulkan::VulkanTarget;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The machine that a kernel is compiled for. All of it is part of the cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// An AMD GPU, by its full name: `gfx1100` or `gfx942:sramecc+:xnack-`.
    Amdgpu(String),
    Cpu(CpuTarget),
    Vulkan(VulkanTarget),
    LevelZero(LevelZeroTarget),
}

/// What makes a target's machine code. The driver has to know this without the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    /// Our emitter's output is ready for the device.
    Own,
    Llvm,
    LlvmOrComgr,
    /// LLVM, in a process that compiles nothing else afterwards: its SPIR-V back end keeps the ids of
    /// one module's blocks, and gives them out again.
    LlvmOnce,
}

impl Target {
    pub fn toolchain(&self) -> Toolchain {
        match self {
            Self::Amdgpu(_) => Toolchain::LlvmOrComgr,
            Self::Cpu(_) => Toolchain::Llvm,
            Self::Vulkan(_) => Toolchain::Own,
            Self::LevelZero(_) => Toolchain::LlvmOnce,
        }
    }
}

/// Its name in reports.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amdgpu(name) => f.write_str(name),
            Self::Cpu(cpu) => write!(f, "cpu ({})", cpu.cpu),
            Self::Vulkan(_) => f.write_str("vulkan"),
            Self::LevelZero(device) => {
                let doubles = if device.doubles { ":fp64+" } else { "" };
                let dpas = if device.dpas { ":dpas+" } else { "" };
                write!(f, "level-zero{doubles}{dpas}")
            }
        }
    }
}

/// A processor, in LLVM's terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub triple: String,
    pub cpu: String,
    /// Such as `+avx2,+fma`.
    pub features: String,
    /// The tools of `zluda sanitize` that kernels are compiled for.
    pub checks: crate::checks::Tools,
}

/// What a launch tells the compiler beyond the source. All of it is part of the cache key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompileOptions {
    /// The code may assume blocks of exactly this shape.
    pub block: Option<[u32; 3]>,
    /// It may also assume at most [`Self::NARROW_GRID_THREADS`] threads along x in the whole grid.
    pub narrow_grid: bool,
    /// For a launch that is past the device's own limits on the grid or the stack.
    pub in_slices: bool,
    /// For a launch with more shared memory than the device has. It implies `in_slices`.
    pub overflows: bool,
    /// For a block with more threads than the device allows.
    pub folds: bool,
    /// A block of unknown shape may end in part of a wavefront.
    pub ragged: bool,
    /// Every launch has at least this many bytes of dynamic shared memory.
    pub least_dynamic_shared: u32,
    /// Code for a known block assumes that the device's own instructions can sample every texture,
    /// unless this is set.
    pub software_textures: bool,
    /// Compile time matters more than the code's speed.
    pub draft: bool,
    /// The code generator may be as old as LLVM 17. The compiler's process sets it, not the driver.
    pub old_llvm: bool,
}

impl CompileOptions {
    /// With so few, a thread's index times the size of any access fits 32 bits.
    pub const NARROW_GRID_THREADS: u32 = 1 << 28;

    pub const IN_SLICES: Self = Self {
        in_slices: true,
        ..Self::RAGGED
    };

    pub const DRAFT: Self = Self {
        draft: true,
        ragged: false,
        ..Self::RAGGED
    };

    pub const OVERFLOWING: Self = Self {
        overflows: true,
        ..Self::RAGGED
    };

    pub const RAGGED: Self = Self {
        block: None,
        narrow_grid: false,
        in_slices: false,
        overflows: false,
        folds: false,
        ragged: true,
        least_dynamic_shared: 0,
        software_textures: false,
        draft: false,
        old_llvm: false,
    };

    /// For a launch with this block and this many blocks along x.
    #[inline]
    pub fn specialised(block: [u32; 3], blocks: u32) -> Self {
        Self {
            block: Some(block),
            narrow_grid: blocks.saturating_mul(block[0]) <= Self::NARROW_GRID_THREADS,
            ..Self::default()
        }
    }
}
