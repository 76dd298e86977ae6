//! The function behind each export.

pub use crate::execution::{
    forward as cufftExecD2Z, forward as cufftExecR2C, inverse as cufftExecC2R,
    inverse as cufftExecZ2D, run as cufftExecC2C, run as cufftExecZ2Z, run as cufftXtExec,
};
pub use crate::plan::{
    create as cufftCreate, destroy as cufftDestroy, property as cufftGetPlanPropertyInt64,
    reset_property as cufftResetPlanProperty, set_auto_allocation as cufftSetAutoAllocation,
    set_property as cufftSetPlanPropertyInt64, set_stream as cufftSetStream,
    set_work_area as cufftSetWorkArea, set_work_area_policy as cufftXtSetWorkAreaPolicy,
    set_work_areas as cufftXtSetWorkArea, work_size as cufftGetSize,
};
pub use crate::refusals::{
    allocate as cufftXtMalloc, clear_callback as cufftXtClearCallback, copy as cufftXtMemcpy,
    execute as cufftXtExecDescriptor, execute as cufftXtExecDescriptorC2C,
    execute as cufftXtExecDescriptorZ2Z, execute_real as cufftXtExecDescriptorC2R,
    execute_real as cufftXtExecDescriptorD2Z, execute_real as cufftXtExecDescriptorR2C,
    execute_real as cufftXtExecDescriptorZ2D, free as cufftXtFree, query as cufftXtQueryPlan,
    set_callback as cufftXtSetCallback, set_callback_memory as cufftXtSetCallbackSharedSize,
    set_devices as cufftXtSetGPUs, set_linked_callback as cufftXtSetJITCallback,
};
pub use crate::shapes::{
    line::{
        estimate as cufftEstimate1d, make as cufftMakePlan1d, plan as cufftPlan1d,
        size as cufftGetSize1d,
    },
    many::{
        estimate as cufftEstimateMany, make as cufftMakePlanMany, plan as cufftPlanMany,
        size as cufftGetSizeMany,
    },
    many_64::{make as cufftMakePlanMany64, size as cufftGetSizeMany64},
    plane::{
        estimate as cufftEstimate2d, make as cufftMakePlan2d, plan as cufftPlan2d,
        size as cufftGetSize2d,
    },
    typed::{make as cufftXtMakePlanMany, size as cufftXtGetSizeMany},
    volume::{
        estimate as cufftEstimate3d, make as cufftMakePlan3d, plan as cufftPlan3d,
        size as cufftGetSize3d,
    },
};
