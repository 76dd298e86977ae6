//! The function behind each export.

pub use crate::algorithms::{
    ability as cublasLtMatmulAlgoCapGetAttribute,
    cache_capacity as cublasLtHeuristicsCacheGetCapacity, check as cublasLtMatmulAlgoCheck,
    configure as cublasLtMatmulAlgoConfigSetAttribute, ids as cublasLtMatmulAlgoGetIds,
    initialise as cublasLtMatmulAlgoInit, search as cublasLtMatmulAlgoGetHeuristic,
    set_cache_capacity as cublasLtHeuristicsCacheSetCapacity,
};
pub use crate::attributes::{
    destroy as cublasLtEmulationDescDestroy, destroy as cublasLtMatmulDescDestroy,
    destroy as cublasLtMatmulPreferenceDestroy, destroy as cublasLtMatrixLayoutDestroy,
    destroy as cublasLtMatrixTransformDescDestroy, get as cublasLtEmulationDescGetAttribute,
    get as cublasLtMatmulAlgoConfigGetAttribute, get as cublasLtMatmulDescGetAttribute,
    get as cublasLtMatmulPreferenceGetAttribute, get as cublasLtMatrixLayoutGetAttribute,
    get as cublasLtMatrixTransformDescGetAttribute, set as cublasLtEmulationDescSetAttribute,
    set as cublasLtMatmulDescSetAttribute, set as cublasLtMatmulPreferenceSetAttribute,
    set as cublasLtMatrixLayoutSetAttribute, set as cublasLtMatrixTransformDescSetAttribute,
};
pub use crate::descriptors::{
    create_default as cublasLtEmulationDescCreate,
    create_default as cublasLtMatmulPreferenceCreate, create_layout as cublasLtMatrixLayoutCreate,
    create_matmul as cublasLtMatmulDescCreate,
    create_transform as cublasLtMatrixTransformDescCreate,
    place_default as cublasLtEmulationDescInit_internal,
    place_default as cublasLtMatmulPreferenceInit_internal,
    place_layout as cublasLtMatrixLayoutInit_internal,
    place_matmul as cublasLtMatmulDescInit_internal,
    place_transform as cublasLtMatrixTransformDescInit_internal,
};
pub use crate::handle::{create as cublasLtCreate, destroy as cublasLtDestroy};
pub use crate::log::{
    disable as cublasLtLoggerForceDisable, open_file as cublasLtLoggerOpenFile,
    set_callback as cublasLtLoggerSetCallback, set_file as cublasLtLoggerSetFile,
    set_level as cublasLtLoggerSetLevel, set_mask as cublasLtLoggerSetMask,
};
pub use crate::matmul::matmul as cublasLtMatmul;
pub use crate::transform::transform as cublasLtMatrixTransform;

use crate::status;
use crate::types::cublasStatus_t;
use std::ffi::c_char;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[unsafe(no_mangle)]
extern "system" fn cublasLtGetStatusName(status: cublasStatus_t) -> *const c_char {
    status::name(status)
}

#[unsafe(no_mangle)]
extern "system" fn cublasLtGetStatusString(status: cublasStatus_t) -> *const c_char {
    status::text(status)
}

/// The mask limits the instructions of the library's search on the host, and ours uses none that it can name.
#[unsafe(no_mangle)]
extern "system" fn cublasLtDisableCpuInstructionsSetMask(mask: u32) -> u32 {
    static MASK: AtomicU32 = AtomicU32::new(0);
    MASK.swap(mask, Relaxed)
}
