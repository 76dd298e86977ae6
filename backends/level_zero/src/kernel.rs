use crate::device::Gpu;
use crate::error::OrBackend;
use crate::occupancy::Core;
use crate::program::Program;
use backend_api::{Error, Kernel, KernelResources, Launch, Result};
use level_zero::Module;
use parking_lot::Mutex;
use ptx_abi::CompiledKernel;
use ptx_abi::level_zero::{
    self as abi, Arguments, FIRST_ARGUMENT, SHAPE_PARAMETER, SHARED_PARAMETER, TICK_PARAMETER,
    TICK_SHIFT,
};

/// A lane's share of a hardware thread's 128 registers of 32 bytes. Level Zero gives no count.
const REGISTERS: u32 = 32;

pub struct GpuKernel(pub Code);

pub struct Code {
    gpu: &'static Gpu,
    pub layout: abi::Launch,
    resources: KernelResources,
    core: Core,
    /// Of a sub-group.
    lanes: u32,
    required_group: Option<[u32; 3]>,
    /// It holds the arguments until it has been launched. It is dropped before its module.
    pub entry: Mutex<level_zero::Kernel<'static>>,
    _module: Module<'static>,
}

impl GpuKernel {
    pub fn new(gpu: &'static Gpu, kernel: &CompiledKernel) -> Result<Self> {
        let layout = kernel.info.told_backend();
        let layout = layout
            .ok_or_else(|| Error::Failed("the kernel is for another kind of device".into()))?;
        Ok(Self(Code::new(gpu, kernel, layout).or_backend()?))
    }
}

impl Code {
    fn new(
        gpu: &'static Gpu,
        kernel: &CompiledKernel,
        layout: abi::Launch,
    ) -> level_zero::Result<Self> {
        let program = Program::new(gpu, kernel)?;
        let entry = &program.entry;
        // Every address is a number to the driver.
        entry.allow_indirect_access()?;
        let tick = (1_000_000_u64 << TICK_SHIFT) / u64::from(gpu.info.clock_khz.max(1000));
        entry.set_value(TICK_PARAMETER, tick as u32)?;
        let resources = KernelResources {
            registers: REGISTERS,
            local_bytes: kernel.info.local_bytes,
            max_threads: program.max_threads().min(gpu.info.limits.threads_per_block),
        };
        Ok(Self {
            gpu,
            layout,
            resources,
            core: match program.has_large_registers {
                true => gpu.core.with_large_registers(),
                false => gpu.core,
            },
            lanes: program.properties.maxSubgroupSize.max(1),
            required_group: program.required_group(),
            entry: program.entry.into(),
            _module: program.module,
        })
    }

    /// `in_memory` is where the argument block will be, if the kernel wants it in memory.
    pub fn set_up(
        &self,
        entry: &level_zero::Kernel<'_>,
        launch: &Launch<'_>,
        in_memory: u64,
    ) -> level_zero::Result<()> {
        entry.set_group_size(self.layout.group_size(launch.block))?;
        entry.set_local_memory(SHARED_PARAMETER, launch.shared_bytes.max(1) as usize)?;
        entry.set_value(SHAPE_PARAMETER, abi::pack_shape(launch.block))?;
        let Arguments::Pieces(pieces) = &self.layout.arguments else {
            return entry.set_value(FIRST_ARGUMENT, in_memory);
        };
        pieces
            .iter()
            .zip(FIRST_ARGUMENT..)
            .try_for_each(|(piece, index)| {
                let (start, size) = (piece.offset as usize, piece.size as usize);
                // PTX may read past its parameters, and then gets any value.
                entry.set_bytes(
                    index,
                    launch
                        .arguments
                        .get(start..start + size)
                        .unwrap_or(&[0; 8][..size]),
                )
            })
    }

    fn cooperative_blocks(&self, threads: u32, shared_bytes: u32) -> level_zero::Result<u32> {
        let entry = self.entry.lock();
        entry.set_group_size(self.required_group.unwrap_or([threads, 1, 1]))?;
        entry.set_local_memory(SHARED_PARAMETER, shared_bytes.max(1) as usize)?;
        entry.max_cooperative_groups()
    }
}

impl Kernel for GpuKernel {
    fn resources(&self) -> KernelResources {
        self.0.resources
    }

    fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32 {
        let (code, info) = (&self.0, &self.0.gpu.info);
        let blocks = match info.abilities.cooperative_launch {
            true => {
                code.cooperative_blocks(threads, shared_bytes).unwrap_or(0) / info.multiprocessors
            }
            false => code.core.blocks(threads.div_ceil(code.lanes), shared_bytes),
        };
        blocks.max(1)
    }
}
