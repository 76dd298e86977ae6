//! What a physical device offers, and what it lacks.

use crate::choice::Loader;
use ash::{amd, ext, khr, nv, vk};
use std::ffi::{CStr, c_void};

/// The makers' PCI numbers.
pub const NVIDIA: u32 = 0x10de;
pub const AMD: u32 = 0x1002;

pub const SHADER_FMA: &CStr = c"VK_KHR_shader_fma";
const SHADER_BFLOAT16: &CStr = c"VK_KHR_shader_bfloat16";

/// Those that are enabled where they exist.
const EXTENSIONS: [&CStr; 13] = [
    khr::workgroup_memory_explicit_layout::NAME,
    ext::external_memory_host::NAME,
    khr::external_memory_fd::NAME,
    khr::external_semaphore_fd::NAME,
    khr::shader_maximal_reconvergence::NAME,
    khr::shader_clock::NAME,
    khr::cooperative_matrix::NAME,
    khr::pipeline_executable_properties::NAME,
    khr::map_memory2::NAME,
    ext::map_memory_placed::NAME,
    ext::shader_atomic_float::NAME,
    SHADER_FMA,
    SHADER_BFLOAT16,
];

/// Declares a structure of features that is newer than `ash`.
macro_rules! newer_features {
    ($name:ident, $kind:literal, $($field:ident),*) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            kind: vk::StructureType,
            next: *mut c_void,
            $(pub $field: vk::Bool32,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    kind: vk::StructureType::from_raw($kind),
                    next: std::ptr::null_mut(),
                    $($field: 0,)*
                }
            }
        }

        // SAFETY: its extension lets the structure stand in this chain.
        unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for $name {}
    };
}

newer_features!(FmaFeatures, 1_000_579_000, float16, float32, float64);
newer_features!(
    Bfloat16Features,
    1_000_141_000,
    values,
    dot_products,
    matrices
);

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub base: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    pub clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    pub matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    pub statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>,
    pub placed: vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT<'static>,
    pub float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub fma: FmaFeatures,
    pub bfloat16: Bfloat16Features,
}

impl Features {
    /// Lends `work` the structures of these extensions as a chain, and takes it apart again.
    pub fn chained<T>(
        &mut self,
        extensions: &[&CStr],
        work: impl FnOnce(&mut vk::PhysicalDeviceFeatures2<'_>) -> T,
    ) -> T {
        let parts: [(Option<&CStr>, &mut dyn vk::ExtendsPhysicalDeviceFeatures2); 12] = [
            (None, &mut self.v11),
            (None, &mut self.v12),
            (None, &mut self.v13),
            (
                Some(khr::workgroup_memory_explicit_layout::NAME),
                &mut self.layout,
            ),
            (
                Some(khr::shader_maximal_reconvergence::NAME),
                &mut self.reconvergence,
            ),
            (Some(khr::shader_clock::NAME), &mut self.clock),
            (Some(khr::cooperative_matrix::NAME), &mut self.matrices),
            (
                Some(khr::pipeline_executable_properties::NAME),
                &mut self.statistics,
            ),
            (Some(ext::map_memory_placed::NAME), &mut self.placed),
            (
                Some(ext::shader_atomic_float::NAME),
                &mut self.float_atomics,
            ),
            (Some(SHADER_FMA), &mut self.fma),
            (Some(SHADER_BFLOAT16), &mut self.bfloat16),
        ];
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.base);
        for (extension, part) in parts {
            if extension.is_none_or(|name| extensions.contains(&name)) {
                chain = chain.push_next(part);
            }
        }
        let result = work(&mut chain);
        let mut link = chain.p_next.cast::<vk::BaseOutStructure<'_>>();
        // SAFETY: each link is one of the fields above, which all start with this header.
        while let Some(part) = unsafe { link.as_mut() } {
            link = std::mem::take(&mut part.p_next);
        }
        self.base = chain.features;
        result
    }
}

pub struct Support {
    pub loader: &'static Loader,
    pub handle: vk::PhysicalDevice,
    pub name: String,
    /// What rules the device out.
    pub missing: Vec<&'static str>,
    /// Those of [`EXTENSIONS`] that it has.
    pub extensions: Vec<&'static CStr>,
    pub has_budget: bool,
    pub features: Features,
    pub properties: vk::PhysicalDeviceProperties,
    pub v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    pub pci: vk::PhysicalDevicePCIBusInfoPropertiesEXT<'static>,
    pub import_alignment: u64,
    pub placement_alignment: u64,
    /// Where the driver tells.
    pub multiprocessors: Option<u32>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub family_index: u32,
    pub family: vk::QueueFamilyProperties,
}

// SAFETY: the only pointers are the links of chains, which are never followed after the survey.
unsafe impl Send for Support {}
// SAFETY: as above.
unsafe impl Sync for Support {}

impl Support {
    pub fn survey(loader: &'static Loader, handle: vk::PhysicalDevice) -> Self {
        let instance = &loader.instance;
        // SAFETY: the device is this instance's.
        let (properties, memory, families, offered) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_memory_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
                instance.enumerate_device_extension_properties(handle),
            )
        };
        let offered = offered.unwrap_or_default();
        let has = |name: &CStr| {
            let mut names = offered.iter().map(|it| it.extension_name_as_c_str());
            names.any(|offered| offered.is_ok_and(|offered| offered == name))
        };
        // Launches are cheaper on a queue without graphics.
        let (family_index, family) = (0..)
            .zip(families)
            .filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE))
            .filter(|(_, it)| it.timestamp_valid_bits > 0)
            .min_by_key(|(_, it)| it.queue_flags.contains(vk::QueueFlags::GRAPHICS))
            .unwrap_or_default();
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let mut support = Self {
            loader,
            handle,
            name: name.to_string_lossy().into_owned(),
            missing: vec!["Vulkan 1.3"],
            extensions: EXTENSIONS.into_iter().filter(|name| has(name)).collect(),
            has_budget: has(ext::memory_budget::NAME),
            features: Features::default(),
            properties,
            v11: Default::default(),
            v12: Default::default(),
            v13: Default::default(),
            pci: Default::default(),
            import_alignment: 0,
            placement_alignment: 0,
            multiprocessors: None,
            memory,
            family_index,
            family,
        };
        if properties.api_version >= vk::API_VERSION_1_3 {
            support.features.chained(&support.extensions, |chain| {
                // SAFETY: the chain has only structures that the device knows.
                unsafe { instance.get_physical_device_features2(handle, chain) }
            });
            support.ask_properties(has);
            crate::lacks::hide(&mut support);
            support.missing = support.find_missing();
        }
        support
    }

    fn ask_properties(&mut self, has: impl Fn(&CStr) -> bool) {
        let mut import = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut placed = vk::PhysicalDeviceMapMemoryPlacedPropertiesEXT::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let optional: [(&CStr, &mut dyn vk::ExtendsPhysicalDeviceProperties2); 5] = [
            (ext::pci_bus_info::NAME, &mut self.pci),
            (ext::external_memory_host::NAME, &mut import),
            (ext::map_memory_placed::NAME, &mut placed),
            (nv::shader_sm_builtins::NAME, &mut nvidia),
            (amd::shader_core_properties2::NAME, &mut amd),
        ];
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut self.v11)
            .push_next(&mut self.v12)
            .push_next(&mut self.v13);
        for (_, part) in optional.into_iter().filter(|(name, _)| has(name)) {
            chain = chain.push_next(part);
        }
        let instance = &self.loader.instance;
        // SAFETY: the chain has only structures that the device knows.
        unsafe { instance.get_physical_device_properties2(self.handle, &mut chain) };
        self.import_alignment = import.min_imported_host_pointer_alignment;
        self.placement_alignment = placed.min_placed_memory_map_alignment;
        // On RDNA, a block may fill a pair of compute units. Software promises to run one block.
        let pair = if self.v13.min_subgroup_size < 64 {
            2
        } else {
            1
        };
        let count = (nvidia.shader_sm_count)
            .max(amd.active_compute_unit_count / pair)
            .max(self.is_software().into());
        self.multiprocessors = (count > 0).then_some(count);
    }

    /// What `ptx_abi::vulkan` asks of every device, and what this crate needs itself.
    fn find_missing(&self) -> Vec<&'static str> {
        let Features {
            base,
            v11,
            v12,
            v13,
            layout,
            ..
        } = &self.features;
        let floats = &self.v12;
        let operations = vk::SubgroupFeatureFlags::VOTE
            | vk::SubgroupFeatureFlags::BALLOT
            | vk::SubgroupFeatureFlags::SHUFFLE;
        let shuffles = self.v11.subgroup_supported_operations.contains(operations);
        let imports = self.imports_host_memory() || cfg!(target_os = "linux");
        let needs = [
            ("a compute queue", self.family.queue_count),
            ("subgroup shuffles", shuffles.into()),
            ("VK_EXT_external_memory_host", imports.into()),
            ("bufferDeviceAddress", v12.buffer_device_address),
            ("shaderInt8", v12.shader_int8),
            ("shaderInt16", base.shader_int16),
            ("shaderInt64", base.shader_int64),
            ("storageBuffer8BitAccess", v12.storage_buffer8_bit_access),
            ("storageBuffer16BitAccess", v11.storage_buffer16_bit_access),
            ("scalarBlockLayout", v12.scalar_block_layout),
            ("maintenance4", v13.maintenance4),
            (
                "vulkanMemoryModelDeviceScope",
                v12.vulkan_memory_model & v12.vulkan_memory_model_device_scope,
            ),
            (
                "VK_KHR_workgroup_memory_explicit_layout",
                layout.workgroup_memory_explicit_layout
                    & layout.workgroup_memory_explicit_layout_scalar_block_layout
                    & layout.workgroup_memory_explicit_layout8_bit_access
                    & layout.workgroup_memory_explicit_layout16_bit_access,
            ),
            (
                "IEEE rounding, infinities and NaNs",
                floats.shader_signed_zero_inf_nan_preserve_float32
                    & floats.shader_rounding_mode_rte_float32,
            ),
        ];
        let missing = needs.into_iter().filter(|&(_, has)| has == 0);
        missing.map(|(name, _)| name).collect()
    }

    /// All that is on offer of what kernels or this crate may use. Robustness would cost speed.
    pub fn features_to_enable(&self) -> Features {
        let Features { base, v11, v12, .. } = self.features;
        Features {
            base: vk::PhysicalDeviceFeatures {
                shader_int16: vk::TRUE,
                shader_int64: vk::TRUE,
                shader_float64: base.shader_float64,
                sparse_binding: base.sparse_binding,
                sparse_residency_buffer: base.sparse_residency_buffer,
                sparse_residency_aliased: base.sparse_residency_aliased,
                ..Default::default()
            },
            v11: vk::PhysicalDeviceVulkan11Features {
                storage_buffer16_bit_access: vk::TRUE,
                storage_push_constant16: v11.storage_push_constant16,
                ..Default::default()
            },
            v12: vk::PhysicalDeviceVulkan12Features::default()
                .buffer_device_address(true)
                .timeline_semaphore(true)
                .shader_int8(true)
                .shader_float16(v12.shader_float16 != 0)
                .storage_buffer8_bit_access(true)
                .storage_push_constant8(v12.storage_push_constant8 != 0)
                .scalar_block_layout(true)
                .vulkan_memory_model(true)
                .vulkan_memory_model_device_scope(true)
                .shader_subgroup_extended_types(true)
                .subgroup_broadcast_dynamic_id(true)
                .shader_buffer_int64_atomics(v12.shader_buffer_int64_atomics != 0)
                .shader_shared_int64_atomics(v12.shader_shared_int64_atomics != 0),
            v13: vk::PhysicalDeviceVulkan13Features::default()
                .maintenance4(true)
                .subgroup_size_control(true)
                .compute_full_subgroups(true)
                .shader_integer_dot_product(true)
                .shader_zero_initialize_workgroup_memory(true),
            matrices: self
                .features
                .matrices
                .cooperative_matrix_robust_buffer_access(false),
            ..self.features
        }
    }

    /// How many queues we take. Each one adds to the time that the device takes to start.
    pub fn queue_count(&self) -> u32 {
        self.family.queue_count.min(8)
    }

    /// Of a block. Every device takes 128, and 64 along z.
    pub fn max_threads(&self) -> u32 {
        let limits = &self.properties.limits;
        let [x, y, _] = limits.max_compute_work_group_size;
        let most = limits.max_compute_work_group_invocations.min(x).min(y);
        most.min(1024) & !63
    }

    pub fn has_halves(&self) -> bool {
        let floats = &self.v12;
        self.features.v12.shader_float16
            & floats.shader_signed_zero_inf_nan_preserve_float16
            & floats.shader_rounding_mode_rte_float16
            != 0
    }

    pub fn imports_host_memory(&self) -> bool {
        self.extensions.contains(&ext::external_memory_host::NAME)
    }

    /// Whether the system resets the GPU when one submission takes seconds. On Linux, NVIDIA's driver does that only
    /// for a GPU with a display, of which Vulkan tells nothing.
    pub fn has_time_limit(&self) -> bool {
        let is_patient = self.is_software() || self.is_nvidias() && cfg!(unix);
        !is_patient || crate::lacks::Feature::UnlimitedTime.is_hidden()
    }

    pub fn is_nvidias(&self) -> bool {
        self.v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY
    }

    pub fn is_mesas(&self) -> bool {
        let version = self.v12.driver_info_as_c_str().unwrap_or_default();
        version.to_bytes().starts_with(b"Mesa")
    }

    pub fn is_lavapipe(&self) -> bool {
        self.v12.driver_id == vk::DriverId::MESA_LLVMPIPE
    }

    pub fn is_software(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    pub fn has_sparse_buffers(&self) -> bool {
        let base = &self.features.base;
        base.sparse_binding & base.sparse_residency_buffer & base.sparse_residency_aliased != 0
            && self
                .family
                .queue_flags
                .contains(vk::QueueFlags::SPARSE_BINDING)
    }

    /// Whether a pipeline can ask for a size of subgroup.
    pub fn controls_subgroups(&self) -> bool {
        let stages = self.v13.required_subgroup_size_stages;
        stages.contains(vk::ShaderStageFlags::COMPUTE)
    }

    /// The largest heap that is local to the device.
    pub fn device_heap(&self) -> usize {
        let heaps = self.memory.memory_heaps_as_slice().iter().enumerate();
        let local = heaps.filter(|(_, it)| it.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        local.max_by_key(|(_, it)| it.size).map_or(0, |it| it.0)
    }

    pub fn total_memory(&self) -> u64 {
        self.memory.memory_heaps[self.device_heap()].size
    }
}
