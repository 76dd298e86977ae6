//! Has Intel's compiler make a kernel's machine code.

use crate::device::Gpu;
use level_zero::sys::ze_kernel_properties_t;
use level_zero::{Kernel, Module, Result};
use ptx_abi::CompiledKernel;
use ptx_abi::level_zero::BUILD_OPTIONS;
use std::time::Instant;

const LARGE_REGISTERS: &str = "-ze-opt-large-register-file";

pub struct Program {
    /// It must be dropped before its module.
    pub entry: Kernel<'static>,
    pub module: Module<'static>,
    pub properties: ze_kernel_properties_t,
    /// A hardware thread then has twice the registers, and a core half the threads.
    pub has_large_registers: bool,
}

impl Program {
    /// CUDA's kernels are written for up to 255 registers, so one that spills is given more.
    pub fn new(gpu: &'static Gpu, kernel: &CompiledKernel) -> Result<Self> {
        let (symbol, start) = (&kernel.info.symbol, Instant::now());
        log::debug!("building {symbol:?}");
        let mut best = Self::build(gpu, kernel, false)?;
        if best.properties.spillMemSize > 0
            && gpu.has_large_registers
            && let Ok(large) = Self::build(gpu, kernel, true)
            && large.properties.spillMemSize < best.properties.spillMemSize
            && large.max_threads() >= best.max_threads()
        {
            best = large;
        }
        let statistics = [
            ("Lanes", best.properties.maxSubgroupSize),
            ("Large registers", best.has_large_registers.into()),
            ("Spills", best.properties.spillMemSize),
        ];
        log::debug!("built {symbol:?} in {:?}: {statistics:?}", start.elapsed());
        Ok(best)
    }

    fn build(
        gpu: &'static Gpu,
        kernel: &CompiledKernel,
        has_large_registers: bool,
    ) -> Result<Self> {
        let options = match has_large_registers {
            true => &format!("{BUILD_OPTIONS} {LARGE_REGISTERS}"),
            false => BUILD_OPTIONS,
        };
        let (module, log) =
            Module::from_spirv(&gpu.platform.context, gpu.device, &kernel.code, options)?;
        if !log.is_empty() {
            log::debug!(
                "Intel's compiler says of `{:.300}`: {log}",
                kernel.info.symbol
            );
        }
        // SAFETY: the handle has just been given up, and the module is kept beside it.
        let entry = unsafe { Kernel::from_ffi(module.kernel(&kernel.info.symbol)?.into_ffi()) };
        Ok(Self {
            properties: entry.properties()?,
            entry,
            module,
            has_large_registers,
        })
    }

    /// The shape that its work-groups must have, if it was compiled for one.
    pub fn required_group(&self) -> Option<[u32; 3]> {
        let it = &self.properties;
        let size = [
            it.requiredGroupSizeX,
            it.requiredGroupSizeY,
            it.requiredGroupSizeZ,
        ];
        Some(size).filter(|size| !size.contains(&0))
    }

    /// The most threads that a work-group can have and needs.
    pub fn max_threads(&self) -> u32 {
        let limit = self.properties.maxNumSubgroups * self.properties.maxSubgroupSize;
        let limit = Some(limit).filter(|&it| it > 0);
        let needed = self.required_group().map(|size| size.iter().product());
        limit.into_iter().chain(needed).fold(1024, u32::min)
    }
}
