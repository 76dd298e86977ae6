//! Tells LLVM how many waves will share a SIMD, which decides how many registers each may take.

use crate::Gpu;
use ptx_ir::Kernel;

/// The SIMDs of a compute unit, or on RDNA of a pair of them (a WGP). HIP calls that a multiprocessor.
const SIMDS: u32 = 4;
/// Every GPU has room for this many waves on a SIMD.
const MOST_WAVES: u32 = 8;

/// The function attributes of the kernel.
pub fn attributes(gpu: &Gpu, kernel: &Kernel, threads: u32) -> String {
    let shared = kernel.info.dynamic_shared_offset;
    let shared = shared.saturating_add(kernel.least_dynamic_shared);
    let mut text = match shared.min(ptx_abi::amdgpu::SHARED_BYTES) {
        0 => String::new(),
        bytes => format!(" \"amdgpu-lds-size\"=\"{bytes}\""),
    };
    let block_waves = threads.div_ceil(gpu.wave_lanes());
    let on_each_simd = |blocks: u32| blocks.saturating_mul(block_waves).div_ceil(SIMDS);
    // Without a bound on the block, `.minnctapersm` says nothing.
    let is_bounded = kernel.block.is_some() || kernel.max_threads < 1024;
    let fitting = gpu.multiprocessor_lds_bytes() / shared.max(1);
    let wanted = on_each_simd(kernel.least_blocks.min(fitting)).min(MOST_WAVES);
    if is_bounded && wanted > on_each_simd(1) {
        text += &format!(" \"amdgpu-waves-per-eu\"=\"{wanted}\"");
    }
    text
}
