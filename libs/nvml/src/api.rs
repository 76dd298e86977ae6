//! The implementation of each export. A name here replaces the one that answers "not supported".

pub use crate::generated::functions::unsupported::*;

pub use crate::identity::{
    architecture as nvmlDeviceGetArchitecture, brand as nvmlDeviceGetBrand,
    by_index as nvmlDeviceGetHandleByIndex, by_index as nvmlDeviceGetHandleByIndex_v2,
    by_pci_address as nvmlDeviceGetHandleByPciBusId,
    by_pci_address as nvmlDeviceGetHandleByPciBusId_v2, by_uuid as nvmlDeviceGetHandleByUUID,
    capability as nvmlDeviceGetCudaComputeCapability, compute_mode as nvmlDeviceGetComputeMode,
    count as nvmlDeviceGetCount, count as nvmlDeviceGetCount_v2,
    field_values as nvmlDeviceGetFieldValues, index_of as nvmlDeviceGetIndex,
    index_of as nvmlDeviceGetMinorNumber, is_partition as nvmlDeviceIsMigDeviceHandle,
    memory_bus_bits as nvmlDeviceGetMemoryBusWidth, name as nvmlDeviceGetName,
    old_pci as nvmlDeviceGetPciInfo, old_pci as nvmlDeviceGetPciInfo_v2,
    pci as nvmlDeviceGetPciInfo_v3, peer_status as nvmlDeviceGetP2PStatus,
    uuid as nvmlDeviceGetUUID,
};
pub use crate::memory::{
    info as nvmlDeviceGetMemoryInfo, info_v2 as nvmlDeviceGetMemoryInfo_v2,
    process_name as nvmlSystemGetProcessName, processes as nvmlDeviceGetComputeRunningProcesses_v2,
    processes as nvmlDeviceGetComputeRunningProcesses_v3,
    processes_v1 as nvmlDeviceGetComputeRunningProcesses,
};
pub use crate::sensors::{
    clock as nvmlDeviceGetClockInfo, fan as nvmlDeviceGetFanSpeed,
    highest_clock as nvmlDeviceGetMaxClockInfo,
    highest_link_width as nvmlDeviceGetMaxPcieLinkWidth,
    link_width as nvmlDeviceGetCurrPcieLinkWidth, numbered_fan as nvmlDeviceGetFanSpeed_v2,
    power as nvmlDeviceGetPowerUsage, power_limit as nvmlDeviceGetPowerManagementLimit,
    power_limit as nvmlDeviceGetEnforcedPowerLimit, temperature as nvmlDeviceGetTemperature,
    temperature_limit as nvmlDeviceGetTemperatureThreshold,
    utilisation as nvmlDeviceGetUtilizationRates,
    versioned_temperature as nvmlDeviceGetTemperatureV,
};
pub use crate::session::{
    cuda_version as nvmlSystemGetCudaDriverVersion,
    cuda_version as nvmlSystemGetCudaDriverVersion_v2,
    driver_version as nvmlSystemGetDriverVersion, init as nvmlInit, init as nvmlInit_v2,
    init_with_flags as nvmlInitWithFlags, nvml_version as nvmlSystemGetNVMLVersion,
    shut_down as nvmlShutdown,
};
