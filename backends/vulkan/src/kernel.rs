//! A kernel is SPIR-V, and a pipeline for each shape of launch that it has had.

use crate::gpu::Gpu;
use crate::pipeline::{Pipeline, Recipe};
use crate::stream::Paces;
use ash::vk;
use backend_api::{Error, Kernel, KernelResources, Launch, Result};
use parking_lot::Mutex;
use ptx_abi::vulkan::{self, VulkanTarget};
use ptx_abi::{CompiledKernel, Hidden};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;

/// The driver's compiler fits registers to the block, so this is what the largest block leaves.
const REGISTERS: u32 = 64;
/// So many threads fit a multiprocessor of NVIDIA's or AMD's, even with the most registers each.
const SURELY_RESIDENT_THREADS: u32 = 256;

pub struct VulkanKernel {
    gpu: &'static Gpu,
    target: &'static VulkanTarget,
    bias: u64,
    code: Vec<u8>,
    entry: CString,
    pub launch: vulkan::Launch,
    local_bytes: u32,
    /// Whether its blocks may wait for each other.
    waits: bool,
    pub paces: Paces,
    /// By the logical device too.
    pipelines: Mutex<FxHashMap<(vk::Device, vulkan::Pipeline), Pipeline>>,
}

impl VulkanKernel {
    pub fn new(
        gpu: &'static Gpu,
        target: &'static VulkanTarget,
        bias: u64,
        kernel: &CompiledKernel,
    ) -> Result<Self> {
        let info = &kernel.info;
        let launch: vulkan::Launch = info.told_backend().ok_or(Error::InvalidValue)?;
        Ok(Self {
            gpu,
            target,
            bias,
            code: kernel.code.clone(),
            entry: CString::new(info.symbol.as_str()).map_err(|_| Error::InvalidValue)?,
            local_bytes: info.local_bytes,
            waits: info.may_wait || info.hidden.contains(&Hidden::GridWorkspace),
            paces: Paces::new(&launch.loops, gpu.support.has_time_limit()),
            launch,
            pipelines: Mutex::default(),
        })
    }

    /// The pipeline, and the bytes that a block needs if the compiler's own memory is in a buffer.
    pub fn pipeline(
        &self,
        gpu: &'static Gpu,
        launch: &Launch<'_>,
    ) -> Result<(vk::Pipeline, Option<u32>)> {
        let key = (self.launch).pipeline(self.target, launch.block, launch.shared_bytes, self.bias);
        let handle = match self.pipelines.lock().entry((gpu.device.handle(), key)) {
            Entry::Occupied(known) => known.get().handle,
            Entry::Vacant(slot) => slot.insert(Pipeline::new(gpu, self.recipe(&key))?).handle,
        };
        Ok((handle, key.spilled_bytes))
    }

    fn recipe<'a>(&'a self, key: &'a vulkan::Pipeline) -> Recipe<'a> {
        Recipe {
            code: key
                .spilled_bytes
                .map_or(&self.code, |_| &self.launch.spilling_code),
            entry: &self.entry,
            constants: &key.constants,
            subgroup_lanes: self.launch.subgroup_lanes,
        }
    }
}

impl Kernel for VulkanKernel {
    fn resources(&self) -> KernelResources {
        KernelResources {
            registers: REGISTERS,
            local_bytes: self.local_bytes,
            max_threads: self.target.max_threads,
        }
    }

    /// Vulkan doesn't tell, so this is an estimate, or a safe bound where a wrong one could hang.
    fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32 {
        if self.waits && self.gpu.support.is_software() {
            return 1;
        }
        let threads = threads.max(1).next_multiple_of(32);
        let scratch = self.launch.all_scratch_bytes(threads);
        let (room, threads) = match self.waits {
            true => (SURELY_RESIDENT_THREADS, threads.next_multiple_of(64)),
            false => (65536 / REGISTERS, threads),
        };
        let by_memory = self.target.shared_bytes / (shared_bytes + scratch).max(1);
        (room / threads).min(by_memory).max(1)
    }

    fn prepare(&self, launch: &Launch<'_>) -> Result<()> {
        self.pipeline(self.gpu, launch).map(drop)
    }
}
