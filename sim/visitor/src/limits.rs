use crate::named;
use anyhow::{Result, ensure};
use cuda_client::{Driver, answer};
use cuda_types::{
    CUdevice_attribute as Attribute, CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationProp,
    CUmemAllocationType, CUmemLocationType,
};
use std::ffi::CStr;
use std::ptr::null_mut;

const KERNEL: &CStr =
    c".version 7.0 .target sm_70 .address_size 64 .entry k() { bar.sync 0; ret; }";
const THREADS: u32 = 256;
const HOST: CUmemLocationType = CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST_NUMA;
const PAGE: usize = 2 << 20;

pub fn run(driver: &Driver) -> Result<()> {
    // SAFETY: each call gets numbers, handles that the driver checks, or a place for its answer. The kernel
    // has no parameters.
    unsafe {
        let attribute = |which| {
            let value = answer(|value| driver.cuDeviceGetAttribute(value, which, 0));
            named("cuDeviceGetAttribute", value)
        };
        let cores = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let is_cooperative = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0;
        let module = answer(|it| driver.cuModuleLoadData(it, KERNEL.as_ptr().cast()));
        let module = named("cuModuleLoadData", module)?;
        let kernel = answer(|it| driver.cuModuleGetFunction(it, module, c"k".as_ptr()));
        let kernel = named("cuModuleGetFunction", kernel)?;
        let blocks = answer(|it| {
            driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(it, kernel, THREADS as i32, 0)
        });
        let blocks = named("cuOccupancyMaxActiveBlocksPerMultiprocessor", blocks)?;
        println!("{cores} multiprocessors, {blocks} blocks each, cooperative: {is_cooperative}");
        let (grid, stream) = ((blocks * cores) as u32, Default::default());
        if is_cooperative {
            let launched = driver.cuLaunchCooperativeKernel(
                kernel,
                grid,
                1,
                1,
                THREADS,
                1,
                1,
                0,
                stream,
                null_mut(),
            );
            named("cuLaunchCooperativeKernel", launched)?;
        }
        named(
            "a block of 1024 threads",
            driver.launch(kernel, [1; 3], [32, 32], stream, &[]),
        )?;
        named("cuCtxSynchronize", driver.cuCtxSynchronize())?;
    }
    map_twice(driver, CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE)?;
    map_twice(driver, HOST)
}

fn map_twice(driver: &Driver, location: CUmemLocationType) -> Result<()> {
    // SAFETY: zeros are valid properties. Each call gets numbers, or a place for its answer. The host can use
    // mappings of its own memory.
    unsafe {
        let mut kind: CUmemAllocationProp = std::mem::zeroed();
        kind.type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        kind.location.type_ = location;
        let memory = named(
            "cuMemCreate",
            answer(|it| driver.cuMemCreate(it, PAGE, &kind, 0)),
        )?;
        let start = answer(|it| driver.cuMemAddressReserve(it, 2 * PAGE, 0, 0, 0));
        let start = named("cuMemAddressReserve", start)?;
        for address in [start, start + PAGE as u64] {
            named("cuMemMap", driver.cuMemMap(address, PAGE, 0, memory, 0))?;
        }
        let access = CUmemAccessDesc {
            location: kind.location,
            flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        named(
            "cuMemSetAccess",
            driver.cuMemSetAccess(start, 2 * PAGE, &access, 1),
        )?;
        if location == HOST {
            (start as *mut u8).write_volatile(7);
            let seen = (start as *const u8).add(PAGE).read_volatile();
            ensure!(seen == 7, "the host's two mappings differ");
        }
        named("cuMemUnmap", driver.cuMemUnmap(start, 2 * PAGE))?;
        named("cuMemRelease", driver.cuMemRelease(memory))
    }
}
