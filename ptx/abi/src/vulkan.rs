//! What a Vulkan device offers the compiler, and how a compiled kernel is launched.
//!
//! A kernel is a SPIR-V 1.6 module for Vulkan 1.3 with no descriptors. Every device must have, and
//! enable:
//!
//! - `bufferDeviceAddress`, `shaderInt8`, `shaderInt16`, `shaderInt64`,
//!   `storageBuffer8BitAccess`, `storageBuffer16BitAccess`, `scalarBlockLayout`,
//!   `shaderIntegerDotProduct` and `maintenance4`;
//! - `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`;
//! - all four features of `VK_KHR_workgroup_memory_explicit_layout`;
//! - for floats of each width that it has, `shaderSignedZeroInfNanPreserve` and
//!   `shaderRoundingModeRTE`.

use crate::matrix::MatrixUnit;
use serde::{Deserialize, Serialize};

/// A device's optional features. Each one that is set here must be enabled.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VulkanTarget {
    pub warps: Warps,
    /// Whether a barrier just waits for each subgroup that has not ended, wherever that is. Vulkan
    /// doesn't promise it, but NVIDIA's and AMD's hardware works so.
    pub barriers_count_subgroups: bool,
    /// Whether the driver is Mesa's software one, whose bugs the compiler works around.
    pub is_lavapipe: bool,
    /// With subgroups of 16, that driver's compiler crashes wherever two words become one of 64 bits.
    pub crashes_on_joins: bool,
    /// Whether a loop with a nested `continue` makes the driver keep the body's values for the next iteration.
    pub continues_slowly: bool,
    /// `maxComputeSharedMemorySize`.
    pub shared_bytes: u32,
    /// `maxPushConstantsSize`.
    pub push_constant_bytes: u32,
    /// The most invocations of a workgroup: a multiple of 64, up to 1024.
    pub max_threads: u32,
    /// `shaderFloat16`.
    pub float16: bool,
    /// `shaderFloat64`.
    pub float64: bool,
    /// For floats of 32 and of 64 bits.
    pub fma: [Fma; 2],
    pub estimates: Estimates,
    /// `shaderDenormPreserve`, for floats of 16, 32 and 64 bits. They may differ only as
    /// `denormBehaviorIndependence` allows. For 32 bits it needs `shaderDenormFlushToZero` too, and
    /// some independence.
    pub keeps_subnormals: [bool; 3],
    /// Whether to emulate 32-bit subnormals, at some cost, if the device can't preserve them.
    pub emulates_subnormal_singles: bool,
    /// `shaderBufferInt64Atomics`, `shaderBufferFloat32AtomicAdd` and `shaderBufferFloat64AtomicAdd`.
    pub global_atomics: Atomics,
    /// The same three for shared memory.
    pub shared_atomics: Atomics,
    /// `shaderDeviceClock` of `VK_KHR_shader_clock`, as the picoseconds of a tick.
    pub clock_picoseconds: Option<u32>,
    /// `shaderSubgroupClock`, which counts at any rate.
    pub subgroup_clock: bool,
    /// Products of `VK_KHR_cooperative_matrix` with subgroup scope. Those of bf16 need
    /// `VK_KHR_shader_bfloat16` too.
    pub matrices: Vec<MatrixUnit>,
}

/// How warps are implemented.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Warps {
    /// Subgroups of 32 or 64 lanes. It needs `shaderMaximalReconvergence`, `computeFullSubgroups`,
    /// and the basic, vote, ballot and shuffle operations.
    Subgroups(u32),
    /// Lanes exchange values through shared memory. It needs nothing of subgroups.
    Emulated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fma {
    /// `OpFmaKHR` of `VK_KHR_shader_fma`.
    Exact,
    /// The `Fma` of GLSL.std.450 is known to round once.
    Fused,
    /// It is emulated.
    Missing,
}

/// How good the device's reciprocals, roots, logarithms, exponentials and sines are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Estimates {
    /// They come from the units that CUDA uses, and 64-bit division and roots are exact.
    Nvidia,
    /// Within the errors that PTX allows, as AMD's are.
    Close,
    /// Only as good as Vulkan promises.
    Loose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Atomics {
    pub int64: bool,
    pub float32_add: bool,
    pub float64_add: bool,
}

impl VulkanTarget {
    /// A recent desktop GPU, for compiling where there is no device.
    pub fn typical() -> Self {
        let atomics = Atomics {
            int64: true,
            ..Atomics::default()
        };
        Self {
            warps: Warps::Subgroups(32),
            barriers_count_subgroups: true,
            is_lavapipe: false,
            crashes_on_joins: false,
            continues_slowly: false,
            shared_bytes: 32 << 10,
            push_constant_bytes: 128,
            max_threads: 1024,
            float16: true,
            float64: true,
            fma: [Fma::Fused; 2],
            estimates: Estimates::Close,
            keeps_subnormals: [true; 3],
            emulates_subnormal_singles: true,
            global_atomics: atomics,
            shared_atomics: atomics,
            clock_picoseconds: Some(10_000),
            subgroup_clock: true,
            matrices: Vec::new(),
        }
    }
}

/// Where the push constants lie.
pub mod push {
    /// Three `u32`: the size of the whole grid.
    pub const GRID: u32 = 0;
    /// Three `u32`: the first block of this dispatch, for a grid that is split into several.
    pub const FIRST_BLOCK: u32 = 12;
    /// A `u64`, for a [`Pipeline`](super::Pipeline) that spills: the address, as programs see
    /// addresses, of that many bytes for each workgroup of this dispatch. It is aligned to 256.
    pub const SPILLED: u32 = 24;
    /// The argument block or its address, as [`Launch::arguments`](super::Launch::arguments) says.
    pub const ARGUMENTS: u32 = 32;
}

/// The ids of the specialisation constants, which are all `u32`. A module may lack any of them.
pub mod constant {
    /// This and the next two: the block's shape.
    pub const BLOCK: u32 = 0;
    /// This and the next two: the workgroup's shape.
    pub const WORKGROUP: u32 = 3;
    /// A block's static and dynamic shared memory: a multiple of 16, and not 0.
    pub const SHARED_BYTES: u32 = 6;
    /// This and the next: the low and high half of the bias. A kernel adds it, wrapping, to each
    /// address of global memory, to get Vulkan's address. A low half of 0 is cheaper.
    pub const BIAS: u32 = 7;
    pub const COUNT: usize = 9;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arguments {
    /// The argument block is among the push constants.
    Pushed,
    /// The push constants hold its address, as programs see addresses, aligned to 256.
    InMemory,
}

/// What a Vulkan launch has to know, beyond the rest of [`KernelInfo`](crate::KernelInfo). The
/// entry point is that one's `symbol`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub arguments: Arguments,
    /// If set, the pipeline must require full subgroups, and this size where the device has several.
    pub subgroup_lanes: Option<u32>,
    /// The workgroup memory that the compiler takes for itself, and how much more for each 32 invocations.
    pub scratch_bytes: u32,
    pub scratch_bytes_per_warp: u32,
    /// The module to run when the block's shared memory fits the device's, but not with the compiler's own.
    /// That *spills* to a buffer then. It is empty if this can't happen.
    pub spilling_code: Vec<u8>,
    pub loops: Loops,
}

/// What decides how often a kernel's loops repeat, besides the shape of the launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loops {
    None,
    /// The words at these offsets of the argument block.
    ByArguments(Vec<u32>),
    /// What it reads from memory or from a clock.
    ByData,
}

/// Everything that distinguishes one pipeline of a kernel from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pipeline {
    /// If it runs [`Launch::spilling_code`], how many bytes of the buffer a workgroup needs.
    pub spilled_bytes: Option<u32>,
    /// The value of each [`constant`], by its id.
    pub constants: [u32; constant::COUNT],
}

/// The workgroup's shape. A kernel that uses subgroups is flattened along x, and padded to whole subgroups.
pub fn workgroup(block: [u32; 3], subgroup_lanes: Option<u32>) -> [u32; 3] {
    subgroup_lanes.map_or(block, |lanes| {
        [block.iter().product::<u32>().next_multiple_of(lanes), 1, 1]
    })
}

impl Launch {
    /// Sizes of shared memory are rounded up to this, so that few pipelines serve them all.
    const SHARED_STEP: u32 = 256;

    pub fn all_scratch_bytes(&self, threads: u32) -> u32 {
        self.scratch_bytes + threads.div_ceil(32) * self.scratch_bytes_per_warp
    }

    pub fn pipeline(
        &self,
        target: &VulkanTarget,
        block: [u32; 3],
        shared_bytes: u32,
        bias: u64,
    ) -> Pipeline {
        let workgroup = workgroup(block, self.subgroup_lanes);
        let scratch = self.all_scratch_bytes(workgroup.iter().product());
        let room = target.shared_bytes.saturating_sub(scratch);
        let wanted = shared_bytes.max(1).next_multiple_of(16);
        let rounded = wanted.next_multiple_of(Self::SHARED_STEP);
        let (spilled_bytes, shared) = match wanted > room && !self.spilling_code.is_empty() {
            true => (Some(scratch), target.shared_bytes & !15),
            false => (None, rounded.min(room & !15).max(16)),
        };
        let ([x, y, z], [width, height, depth]) = (block, workgroup);
        let (low, high) = (bias as u32, (bias >> 32) as u32);
        Pipeline {
            spilled_bytes,
            constants: [x, y, z, width, height, depth, shared, low, high],
        }
    }
}
