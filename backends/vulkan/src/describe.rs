//! A device as the driver and the compiler see it.

use crate::lacks::Feature;
use crate::probe::Findings;
use crate::support::{AMD, NVIDIA, Support};
use ash::vk;
use backend_api::{Abilities, DeviceInfo, Limits, PciAddress};
use ptx_abi::Target;
use ptx_abi::vulkan::{Atomics, Estimates, Fma, VulkanTarget, Warps};

/// Vulkan has no common way to count multiprocessors.
const GUESSED_MULTIPROCESSORS: u32 = 16;
/// How many more logical devices lavapipe may get, each for one polling kernel.
const MOST_TWINS: u32 = 32;

pub fn info(support: &Support, target: VulkanTarget) -> DeviceInfo {
    let shared = target.shared_bytes;
    DeviceInfo {
        name: support.name.clone(),
        uuid: support.v11.device_uuid,
        pci: PciAddress {
            domain: support.pci.pci_domain,
            bus: support.pci.pci_bus,
            device: support.pci.pci_device,
        },
        target: Target::Vulkan(target),
        total_memory: support.total_memory(),
        multiprocessors: support.multiprocessors.unwrap_or(GUESSED_MULTIPROCESSORS),
        // Kernels' clocks count nanoseconds. Vulkan tells nothing of the memory system.
        clock_khz: 1_000_000,
        memory_clock_khz: 7_000_000,
        memory_bus_bits: 256,
        l2_cache_bytes: 4 << 20,
        limits: Limits {
            threads_per_block: support.max_threads(),
            shared_bytes_per_block: shared,
            threads_per_grid_axis: u64::MAX,
            stack_bytes: 0,
            highest_priority: 0,
            polling_queues: Some(match support.is_lavapipe() {
                true => MOST_TWINS,
                false => support.queue_count() / 2,
            }),
        },
        abilities: Abilities {
            specialise_on_block: true,
            specialise_on_shared: false,
            drafts: false,
            integrated: support.properties.device_type != vk::PhysicalDeviceType::DISCRETE_GPU,
            managed_memory: true,
            // Vulkan's widest scope is the device: it promises the host nothing until a kernel has ended.
            concurrent_managed_access: support.is_software(),
            has_time_limit: support.has_time_limit(),
            cooperative_launch: support.multiprocessors.is_some(),
            ..Abilities::default()
        },
    }
}

/// The size of subgroup that could hold warps, by the driver's word.
pub fn promised_lanes(support: &Support) -> Option<u32> {
    let sizes = &support.v13;
    let can_have = |&lanes: &u32| match support.controls_subgroups() {
        true => {
            (sizes.min_subgroup_size..=sizes.max_subgroup_size).contains(&lanes)
                && sizes.max_compute_workgroup_subgroups >= support.max_threads() / lanes
        }
        false => (sizes.min_subgroup_size, sizes.max_subgroup_size) == (lanes, lanes),
    };
    let reconverges = support.features.reconvergence.shader_maximal_reconvergence != 0;
    [32, 64].into_iter().find(can_have).filter(|_| reconverges)
}

pub fn push_constant_bytes(support: &Support) -> u32 {
    support.properties.limits.max_push_constants_size.min(256)
}

pub fn target(support: &Support, found: Findings) -> VulkanTarget {
    let (features, floats) = (&support.features, &support.v12);
    let float64 = features.base.shader_float64
        & floats.shader_signed_zero_inf_nan_preserve_float64
        & floats.shader_rounding_mode_rte_float64
        != 0;
    let adds = &features.float_atomics;
    let limits = &support.properties.limits;
    let is_amd = support.properties.vendor_id == AMD;
    let fma = |is_offered, fuses| match (is_offered, fuses) {
        (vk::TRUE, _) => Fma::Exact,
        (_, true) => Fma::Fused,
        _ => Fma::Missing,
    };
    let [halves, singles, doubles] = kept_subnormals(floats);
    VulkanTarget {
        warps: found.lanes.map_or(Warps::Emulated, Warps::Subgroups),
        barriers_count_subgroups: found.lanes.is_some()
            && matches!(support.properties.vendor_id, NVIDIA | AMD)
            && !Feature::LooseBarriers.is_hidden(),
        is_lavapipe: support.is_lavapipe(),
        crashes_on_joins: support.is_lavapipe() && support.v11.subgroup_size >= 16,
        continues_slowly: support.is_mesas(),
        shared_bytes: limits.max_compute_shared_memory_size,
        push_constant_bytes: push_constant_bytes(support),
        max_threads: support.max_threads(),
        float16: support.has_halves(),
        float64,
        fma: [
            fma(
                features.fma.float32,
                found.fuses && !Feature::Fma32.is_hidden(),
            ),
            // Mesa splits only those of 32 bits, on Radeons whose own are slow.
            fma(
                features.fma.float64,
                (found.fuses || is_amd) && !Feature::Fma64.is_hidden(),
            ),
        ],
        estimates: match support.properties.vendor_id {
            NVIDIA => Estimates::Nvidia,
            AMD => Estimates::Close,
            _ => Estimates::Loose,
        },
        keeps_subnormals: [halves && support.has_halves(), singles, doubles],
        emulates_subnormal_singles: !std::env::var("ZLUDA_VULKAN_DENORMALS")
            .is_ok_and(|it| it.trim().eq_ignore_ascii_case("flush")),
        global_atomics: Atomics {
            int64: features.v12.shader_buffer_int64_atomics != 0,
            float32_add: adds.shader_buffer_float32_atomic_add != 0,
            float64_add: adds.shader_buffer_float64_atomic_add != 0,
        },
        shared_atomics: Atomics {
            int64: features.v12.shader_shared_int64_atomics != 0,
            float32_add: adds.shader_shared_float32_atomic_add != 0,
            float64_add: adds.shader_shared_float64_atomic_add != 0,
        },
        clock_picoseconds: (features.clock.shader_device_clock != 0)
            .then(|| (limits.timestamp_period * 1e3).round() as u32),
        subgroup_clock: features.clock.shader_subgroup_clock != 0,
        matrices: found.matrices,
    }
}

fn kept_subnormals(floats: &vk::PhysicalDeviceVulkan12Properties<'_>) -> [bool; 3] {
    let half = floats.shader_denorm_preserve_float16 != 0;
    let single =
        floats.shader_denorm_preserve_float32 & floats.shader_denorm_flush_to_zero_float32 != 0;
    let double = floats.shader_denorm_preserve_float64 != 0;
    match floats.denorm_behavior_independence {
        vk::ShaderFloatControlsIndependence::ALL => [half, single, double],
        vk::ShaderFloatControlsIndependence::NONE => [half && single && double; 3],
        _ => [half && double, single, half && double],
    }
}
