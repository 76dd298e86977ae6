//! The one driver and its devices, which have the limits of an Arc GPU where a processor allows.

use crate::handle::{Array, Handle};
use crate::{Error, Status, opencl, require};
use level_zero_sys::*;
use std::ffi::c_char;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const MEMORY_BYTES: u64 = 8 << 30;
/// For one allocation, without the extension for larger ones.
pub const ALLOCATION_BYTES: usize = 4 << 30;
pub const SHARED_BYTES: usize = 64 << 10;
pub const ARGUMENT_BYTES: usize = 2048;
pub const FILL_PATTERN_BYTES: usize = 128;
const TIMER_HERTZ: u64 = 19_200_000;
const TIMER_BITS: u32 = 36;

pub struct Context;

/// Whether the device has FP64. `ZLUDA_SIM_FP64=0` turns it off, as on Arc's A series.
pub fn has_doubles() -> bool {
    std::env::var_os("ZLUDA_SIM_FP64").is_none_or(|value| value != "0")
}

/// With `ZLUDA_SIM_INTEGRATED=1`, it is part of a processor, and has Iris Xe's limit on groups.
fn is_integrated() -> bool {
    static IS: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("ZLUDA_SIM_INTEGRATED").is_some_and(|value| value == "1")
    });
    *IS
}

pub fn group_threads() -> u32 {
    if is_integrated() { 512 } else { 1024 }
}

fn flags() -> u32 {
    u32::from(is_integrated()) * ze_device_property_flag_t::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0
}

pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_secs_f64() * TIMER_HERTZ as f64) as u64 % (1 << TIMER_BITS)
}

/// The rate of the counter that kernels read.
fn cycle_megahertz() -> u32 {
    static RATE: LazyLock<u32> = LazyLock::new(|| {
        // SAFETY: every x86-64 processor has the instruction.
        let read = || (unsafe { std::arch::x86_64::_rdtsc() }, Instant::now());
        let (cycles, start) = read();
        std::thread::sleep(Duration::from_millis(2));
        let (later, end) = read();
        ((later - cycles) as f64 / (end - start).as_secs_f64() / 1e6).round() as u32
    });
    *RATE
}

fn padded<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|at| text.get(at).map_or(0, |&byte| byte as c_char))
}

pub extern "system" fn init(_flags: u32) -> Status {
    opencl::runtime().map(drop).map_err(|why| {
        eprintln!("simulated Level Zero device: {why}");
        Error::UNINITIALIZED
    })
}

pub extern "system" fn drivers(count: &mut u32, drivers: Array<Handle>) -> Status {
    drivers.answer(count, &[Handle::ONLY])
}

pub extern "system" fn devices(_: Handle, count: &mut u32, devices: Array<Handle>) -> Status {
    let wanted = std::env::var("ZLUDA_SIM_GPUS").map_or(1, |it| it.parse().unwrap_or(1));
    let handles = (0..wanted.min(4)).map(|index| Handle(Handle::ONLY.0 + index));
    devices.answer(count, &Vec::from_iter(handles))
}

pub extern "system" fn api_version(_: Handle, version: &mut ze_api_version_t) -> Status {
    *version = ze_api_version_t::ZE_API_VERSION_1_11;
    Ok(())
}

pub extern "system" fn driver_properties(_: Handle, out: &mut ze_driver_properties_t) -> Status {
    (out.uuid.id, out.driverVersion) = (*b"simulated driver", 1);
    Ok(())
}

pub extern "system" fn extensions(
    _: Handle,
    count: &mut u32,
    out: Array<ze_driver_extension_properties_t>,
) -> Status {
    let names: [&[u8]; 2] = [
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
        ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME,
    ];
    out.answer(
        count,
        &names.map(|name| ze_driver_extension_properties_t {
            name: padded(name),
            version: 1 << 16,
        }),
    )
}

pub extern "system" fn properties(device: Handle, out: &mut ze_device_properties_t) -> Status {
    let in_hertz = out.stype == ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *out = ze_device_properties_t {
        stype: out.stype,
        pNext: out.pNext,
        type_: ze_device_type_t::ZE_DEVICE_TYPE_GPU,
        vendorId: 0x8086,
        flags: flags(),
        coreClockRate: cycle_megahertz(),
        maxMemAllocSize: ALLOCATION_BYTES as u64,
        maxHardwareContexts: 1 << 16,
        numThreadsPerEU: 8,
        physicalEUSimdWidth: 8,
        numEUsPerSubslice: 16,
        // OpenCL's runtime does not promise to run two groups at once.
        numSubslicesPerSlice: 1,
        numSlices: 1,
        timerResolution: if in_hertz {
            TIMER_HERTZ
        } else {
            1_000_000_000 / TIMER_HERTZ
        },
        timestampValidBits: TIMER_BITS,
        kernelTimestampValidBits: 32,
        uuid: ze_device_uuid_t {
            id: *b"simulated device",
        },
        name: padded(b"Simulated Level Zero GPU"),
        ..Default::default()
    };
    out.uuid.id[15] += (device.0 - Handle::ONLY.0) as u8;
    Ok(())
}

pub extern "system" fn compute_properties(
    _: Handle,
    out: &mut ze_device_compute_properties_t,
) -> Status {
    [
        out.maxTotalGroupSize,
        out.maxGroupSizeX,
        out.maxGroupSizeY,
        out.maxGroupSizeZ,
    ] = [group_threads(); 4];
    [out.maxGroupCountX, out.maxGroupCountY, out.maxGroupCountZ] = [u32::MAX; 3];
    out.maxSharedLocalMemory = SHARED_BYTES as u32;
    (out.numSubGroupSizes, out.subGroupSizes) = (3, [8, 16, 32, 0, 0, 0, 0, 0]);
    Ok(())
}

pub extern "system" fn module_properties(
    _: Handle,
    out: &mut ze_device_module_properties_t,
) -> Status {
    use ze_device_module_flag_t as Flag;
    let ieee = (ze_device_fp_flag_t::ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT.0 << 1) - 1;
    out.spirvVersionSupported = 1 << 16 | 4;
    out.flags = Flag::ZE_DEVICE_MODULE_FLAG_FP16.0 | Flag::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS.0;
    (out.fp16flags, out.fp32flags, out.fp64flags) = (ieee, ieee, 0);
    if has_doubles() {
        out.flags |= Flag::ZE_DEVICE_MODULE_FLAG_FP64.0;
        out.fp64flags = ieee;
    }
    out.maxArgumentsSize = ARGUMENT_BYTES as u32;
    Ok(())
}

pub extern "system" fn queue_groups(
    _: Handle,
    count: &mut u32,
    out: Array<ze_command_queue_group_properties_t>,
) -> Status {
    use ze_command_queue_group_property_flag_t as Flag;
    let group = |flags| ze_command_queue_group_properties_t {
        flags,
        maxMemoryFillPatternSize: FILL_PATTERN_BYTES,
        // The runtime runs as many kernels at once as there are cores.
        numQueues: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        ..Default::default()
    };
    let copy = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0;
    let compute = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0
        | Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS.0;
    out.answer(count, &[group(copy), group(copy | compute)])
}

/// Queue group 0 is copy-only, to catch a caller that picks it without checking.
pub fn check_group(ordinal: u32) {
    require(
        ordinal == 1,
        "a queue or list is not of the group that runs kernels",
    );
}

pub extern "system" fn memories(
    _: Handle,
    count: &mut u32,
    out: Array<ze_device_memory_properties_t>,
) -> Status {
    let memory = ze_device_memory_properties_t {
        maxClockRate: 2000,
        maxBusWidth: 128,
        totalSize: MEMORY_BYTES,
        ..Default::default()
    };
    out.answer(count, &[memory])
}

pub extern "system" fn memory_access(
    _: Handle,
    out: &mut ze_device_memory_access_properties_t,
) -> Status {
    use ze_memory_access_cap_flag_t as Flag;
    let usual = Flag::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 | Flag::ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC.0;
    [
        out.hostAllocCapabilities,
        out.deviceAllocCapabilities,
        out.sharedSingleDeviceAllocCapabilities,
    ] = [usual; 3];
    (
        out.sharedCrossDeviceAllocCapabilities,
        out.sharedSystemAllocCapabilities,
    ) = (0, 0);
    Ok(())
}

pub extern "system" fn caches(
    _: Handle,
    count: &mut u32,
    out: Array<ze_device_cache_properties_t>,
) -> Status {
    out.answer(
        count,
        &[ze_device_cache_properties_t {
            cacheSize: 4 << 20,
            ..Default::default()
        }],
    )
}

pub extern "system" fn create_context(
    _: Handle,
    _: &ze_context_desc_t,
    out: &mut Handle,
) -> Status {
    *out = Handle::new(Context);
    Ok(())
}

pub extern "system" fn status(_: Handle) -> Status {
    crate::fault::check()
}
