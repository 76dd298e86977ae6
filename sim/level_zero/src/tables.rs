//! The exports, through which the loader gets the driver's functions.

use crate::generated::tables::*;
use crate::{
    Status, commands, device, event, handle, kernel, list, memory, module, peers, sharing,
    virtual_memory,
};

macro_rules! tables {
    ($($export:ident($table:ty) { $($field:ident: $function:expr,)* })*) => {$(
        #[unsafe(no_mangle)]
        #[allow(clippy::missing_transmute_annotations)]
        extern "system" fn $export(_version: u32, table: &mut $table) -> Status {
            // SAFETY: each function has the field's signature, with references for some pointers.
            unsafe { $(table.$field = std::mem::transmute($function as *const ());)* }
            Ok(())
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t) {
        pfnInit: device::init,
    }
    zeGetDriverProcAddrTable(ze_driver_dditable_t) {
        pfnGet: device::drivers,
        pfnGetApiVersion: device::api_version,
        pfnGetProperties: device::driver_properties,
        pfnGetExtensionProperties: device::extensions,
    }
    zeGetDeviceProcAddrTable(ze_device_dditable_t) {
        pfnGet: device::devices,
        pfnGetProperties: device::properties,
        pfnGetComputeProperties: device::compute_properties,
        pfnGetModuleProperties: device::module_properties,
        pfnGetCommandQueueGroupProperties: device::queue_groups,
        pfnGetMemoryProperties: device::memories,
        pfnGetMemoryAccessProperties: device::memory_access,
        pfnGetCacheProperties: device::caches,
        pfnGetStatus: device::status,
        pfnCanAccessPeer: peers::can_access,
        pfnGetExternalMemoryProperties: sharing::abilities,
    }
    zeGetContextProcAddrTable(ze_context_dditable_t) {
        pfnCreate: device::create_context,
        pfnMakeMemoryResident: peers::make_resident,
        pfnDestroy: handle::destroy::<device::Context>,
    }
    zeGetCommandQueueProcAddrTable(ze_command_queue_dditable_t) {
        pfnCreate: list::create_queue,
        pfnDestroy: handle::destroy::<list::Queue>,
        pfnExecuteCommandLists: list::execute,
    }
    zeGetCommandListProcAddrTable(ze_command_list_dditable_t) {
        pfnCreate: list::create,
        pfnCreateImmediate: list::create_immediate,
        pfnDestroy: handle::destroy::<list::List>,
        pfnClose: list::close,
        pfnAppendBarrier: commands::barrier,
        pfnAppendWriteGlobalTimestamp: commands::timestamp,
        pfnAppendMemoryCopy: commands::copy,
        pfnAppendMemoryCopyRegion: commands::copy_region,
        pfnAppendMemoryFill: commands::fill,
        pfnAppendLaunchKernel: commands::launch::<false>,
        pfnAppendLaunchCooperativeKernel: commands::launch::<true>,
    }
    zeGetFenceProcAddrTable(ze_fence_dditable_t) {
        pfnCreate: event::create,
        pfnDestroy: event::destroy,
        pfnHostSynchronize: event::wait,
        pfnQueryStatus: event::query,
    }
    zeGetEventPoolProcAddrTable(ze_event_pool_dditable_t) {
        pfnCreate: event::create_pool,
        pfnDestroy: handle::destroy::<event::Pool>,
    }
    zeGetEventProcAddrTable(ze_event_dditable_t) {
        pfnCreate: event::create,
        pfnDestroy: event::destroy,
        pfnHostSignal: event::signal,
        pfnHostSynchronize: event::wait,
        pfnQueryStatus: event::query,
        pfnHostReset: event::reset,
    }
    zeGetModuleProcAddrTable(ze_module_dditable_t) {
        pfnCreate: module::create,
        pfnDestroy: handle::destroy::<module::Module>,
        pfnGetNativeBinary: module::native_code,
        pfnGetKernelNames: module::kernel_names,
    }
    zeGetModuleBuildLogProcAddrTable(ze_module_build_log_dditable_t) {
        pfnDestroy: handle::destroy::<module::Log>,
        pfnGetString: module::log_text,
    }
    zeGetKernelProcAddrTable(ze_kernel_dditable_t) {
        pfnCreate: kernel::create,
        pfnDestroy: handle::destroy::<kernel::Kernel>,
        pfnSetGroupSize: kernel::set_group_size,
        pfnSetArgumentValue: kernel::set_argument,
        pfnSetIndirectAccess: kernel::set_indirect_access,
        pfnGetProperties: kernel::properties,
        pfnSuggestMaxCooperativeGroupCount: kernel::cooperative_groups,
    }
    zeGetMemProcAddrTable(ze_mem_dditable_t) {
        pfnAllocDevice: memory::on_device,
        pfnAllocShared: memory::shared,
        pfnAllocHost: memory::on_host,
        pfnFree: memory::free,
        pfnGetAllocProperties: sharing::properties,
    }
    zeGetPhysicalMemProcAddrTable(ze_physical_mem_dditable_t) {
        pfnCreate: virtual_memory::create,
        pfnDestroy: virtual_memory::destroy,
        pfnGetProperties: virtual_memory::properties,
    }
    zeGetVirtualMemProcAddrTable(ze_virtual_mem_dditable_t) {
        pfnQueryPageSize: virtual_memory::page_size,
        pfnReserve: virtual_memory::reserve,
        pfnFree: virtual_memory::release,
        pfnMap: virtual_memory::map,
        pfnUnmap: virtual_memory::unmap,
        pfnSetAccessAttribute: virtual_memory::set_access,
    }
}
