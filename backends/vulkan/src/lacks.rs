//! `ZLUDA_VULKAN_LACKS` hides what a device has, so that tests can execute the code for devices without it.

use crate::support::Support;
use ash::ext;
use std::sync::LazyLock;

const SETTING: &str = "ZLUDA_VULKAN_LACKS";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    F16,
    F64,
    Fma32,
    Fma64,
    SharedAtomics64,
    Atomics64,
    Clock,
    LargeBlocks,
    NarrowSubgroups,
    LooseBarriers,
    HostImport,
    PlacedMaps,
    SparseBuffers,
    UnlimitedTime,
}

use Feature::*;

const NAMES: [(&str, Feature); 14] = [
    ("f16", F16),
    ("f64", F64),
    ("fma32", Fma32),
    ("fma64", Fma64),
    ("shared-atomics64", SharedAtomics64),
    ("atomics64", Atomics64),
    ("clock", Clock),
    ("large-blocks", LargeBlocks),
    ("narrow-subgroups", NarrowSubgroups),
    ("loose-barriers", LooseBarriers),
    ("host-import", HostImport),
    ("placed-maps", PlacedMaps),
    ("sparse-buffers", SparseBuffers),
    ("unlimited-time", UnlimitedTime),
];

static HIDDEN: LazyLock<Result<Vec<Feature>, String>> = LazyLock::new(|| {
    let setting = std::env::var(SETTING).unwrap_or_default();
    let find = |name: &str| {
        let found = NAMES.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        let known = || NAMES.map(|it| it.0).join(", ");
        (found.map(|it| it.1))
            .ok_or_else(|| format!("{SETTING} has {name:?}, which is none of: {}", known()))
    };
    let names = setting.split(',').map(str::trim);
    names.filter(|it| !it.is_empty()).map(find).collect()
});

pub fn check() -> Result<(), String> {
    HIDDEN.clone().map(drop)
}

impl Feature {
    pub fn is_hidden(self) -> bool {
        HIDDEN.as_ref().is_ok_and(|all| all.contains(&self))
    }
}

/// Hides those features that Vulkan has a flag for. They are then not enabled, so the validation layers notice a use.
pub fn hide(support: &mut Support) {
    let features = &mut support.features;
    let flags = [
        (F16, &mut features.v12.shader_float16),
        (F64, &mut features.base.shader_float64),
        (Fma32, &mut features.fma.float32),
        (Fma64, &mut features.fma.float64),
        (
            SharedAtomics64,
            &mut features.v12.shader_shared_int64_atomics,
        ),
        (Atomics64, &mut features.v12.shader_buffer_int64_atomics),
        (Clock, &mut features.clock.shader_device_clock),
        (Clock, &mut features.clock.shader_subgroup_clock),
        (PlacedMaps, &mut features.placed.memory_map_placed),
        (SparseBuffers, &mut features.base.sparse_residency_buffer),
    ];
    for (_, flag) in flags.into_iter().filter(|it| it.0.is_hidden()) {
        *flag = 0;
    }
    features.v12.shader_shared_int64_atomics &= features.v12.shader_buffer_int64_atomics;
    if LargeBlocks.is_hidden() {
        support.properties.limits.max_compute_work_group_invocations = 512;
    }
    if NarrowSubgroups.is_hidden() {
        support.v13.min_subgroup_size = support.v13.max_subgroup_size;
    }
    if HostImport.is_hidden() {
        (support.extensions).retain(|&it| it != ext::external_memory_host::NAME);
    }
}
