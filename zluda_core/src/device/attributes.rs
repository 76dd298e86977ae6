//! What a device says of itself. A feature that is not listed here is denied.

use super::Device;
use crate::settings::SETTINGS;
use crate::{Error, Result, shared_file, texture};
use cuda_types::CUdevice_attribute as A;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const SHARED_BYTES_WITHOUT_OPT_IN: u32 = 48 << 10;
/// As on compute capability 8.
pub const SHARED_ALLOCATION_UNIT: u32 = 128;

/// Toolkits newer than our headers ask for a few more features, and stop if one is refused.
const LAST_ATTRIBUTE: u32 = A::CU_DEVICE_ATTRIBUTE_MAX.0 + 32;

impl Device {
    /// Whether kernels and the host use memory as equals, atomics included.
    pub fn shares_host_memory(&self) -> bool {
        let can = self.info().abilities;
        can.integrated && can.pageable_memory_access
    }

    pub(crate) fn can_share_pools(&self) -> bool {
        self.info().abilities.ipc_memory && shared_file::IS_SUPPORTED
    }

    pub fn attribute(&self, attribute: A) -> Result<i32> {
        let info = self.info();
        let (limits, can) = (self.capability, info.abilities);
        // A back end may have to test it first.
        let mapping = || self.virtual_memory();
        let value: u32 = match attribute {
            A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS,
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => MAX_BLOCK[0],
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => MAX_BLOCK[1],
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => MAX_BLOCK[2],
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0],
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1],
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2],
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => SHARED_BYTES_WITHOUT_OPT_IN,
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => {
                limits.shared_bytes_per_block
            }
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
                limits.shared_bytes_per_multiprocessor
            }
            A::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => limits.reserved_shared_bytes,
            A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
                limits.threads_per_multiprocessor
            }
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => {
                limits.blocks_per_multiprocessor
            }
            A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
            | A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR
            | A::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => 65536,
            A::CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,
            A::CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX as u32,
            A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => info.multiprocessors,
            A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE => info.clock_khz,
            A::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => info.memory_clock_khz,
            A::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => info.memory_bus_bits,
            A::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => info.l2_cache_bytes,
            A::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => info.pci.domain,
            A::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => info.pci.bus,
            A::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => info.pci.device,
            A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => SETTINGS.capability / 10,
            A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => SETTINGS.capability % 10,
            A::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => 2,
            A::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 32,
            A::CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,
            A::CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID => self.ordinal as u32,
            A::CU_DEVICE_ATTRIBUTE_NUMA_ID => -1_i32 as u32,
            A::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | A::CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => {
                texture::ALIGNMENT as u32
            }
            A::CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => texture::PITCH_ALIGNMENT as u32,
            A::CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
            | A::CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
            | A::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | A::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | A::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | A::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED => 1,
            A::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED => {
                (info.limits.highest_priority > 0).into()
            }
            A::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT => can.has_time_limit.into(),
            A::CU_DEVICE_ATTRIBUTE_INTEGRATED => can.integrated.into(),
            A::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY => can.managed_memory.into(),
            A::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => {
                can.concurrent_managed_access.into()
            }
            A::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS => can.pageable_memory_access.into(),
            A::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES
            | A::CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST
            | A::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED => {
                self.shares_host_memory().into()
            }
            A::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => {
                can.registered_memory_keeps_address.into()
            }
            A::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => can.cooperative_launch.into(),
            A::CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED => self
                .backend
                .can_import_semaphores(backend_api::SemaphoreKind::Timeline)
                .into(),
            A::CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED => shared_file::IS_SUPPORTED.into(),
            A::CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES => self.can_share_pools().into(),
            A::CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED => {
                mapping().is_some().into()
            }
            A::CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => {
                mapping().is_some_and(|it| it.has_host_memory()).into()
            }
            A::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED => mapping()
                .is_some_and(|mapping| mapping.is_shareable())
                .into(),
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH => texture::MAX_WIDTH as u32,
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT => texture::MAX_HEIGHT as u32,
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH => texture::MAX_VOLUME_SIDE as u32,
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE => {
                texture::MAX_VOLUME_SIDE as u32 / 2
            }
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH => {
                texture::MAX_LAYER_SIDE as u32
            }
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS => texture::MAX_LAYERS as u32,
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS
            | A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS => {
                texture::MAX_LAYERS as u32 / 6 * 6
            }
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH => {
                texture::MAX_BUFFER_TEXELS as u32
            }
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT => {
                texture::MAX_PITCHED_HEIGHT as u32
            }
            A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH => texture::MAX_PITCH as u32,
            A::CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT => 1,
            A::CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_MULTIPROCESSOR_COUNT => info.multiprocessors,
            A(1..=LAST_ATTRIBUTE) => 0,
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(value as i32)
    }
}
