use crate::named;
use anyhow::{Context, Result, ensure};
use cuda_client::{Driver, answer};
use cuda_types::CUdevice_attribute as Attribute;
use std::ffi::CStr;

const ATTRIBUTES: [(&str, Attribute); 7] = [
    (
        "multiprocessors",
        Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
    ),
    ("integrated", Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED),
    (
        "threads",
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    ),
    (
        "time limit",
        Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT,
    ),
    (
        "host atomics",
        Attribute::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
    ),
    (
        "concurrent",
        Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
    ),
    (
        "cooperative",
        Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
    ),
];
const SMALL: usize = 1 << 20;

pub fn run(driver: &Driver) -> Result<()> {
    let mut name = [0_u8; 256];
    // SAFETY: each call gets numbers and a place for its answer.
    let total = unsafe {
        let asked = driver.cuDeviceGetName(name.as_mut_ptr().cast(), 255, 0);
        named("cuDeviceGetName", asked)?;
        for (label, attribute) in ATTRIBUTES {
            let value = answer(|value| driver.cuDeviceGetAttribute(value, attribute, 0));
            println!("{label}={}", named(label, value)?);
        }
        answer(|total| driver.cuDeviceTotalMem_v2(total, 0))
    };
    let total = named("cuDeviceTotalMem", total)?;
    let name = CStr::from_bytes_until_nul(&name)?.to_string_lossy();
    println!("name={name}\nmemory={total}");
    for bytes in [SMALL, total / 4 * 3] {
        allocate_on_device(driver, bytes).with_context(|| format!("{bytes} bytes"))?;
    }
    allocate_on_host(driver)
}

fn allocate_on_device(driver: &Driver, bytes: usize) -> Result<()> {
    // SAFETY: the memory is ours, and the fill lies within it.
    unsafe {
        let memory = named("cuMemAlloc", answer(|at| driver.cuMemAlloc_v2(at, bytes)))?;
        let end = memory + (bytes - SMALL) as u64;
        named("cuMemsetD8", driver.cuMemsetD8_v2(end, 1, SMALL))?;
        named("cuCtxSynchronize", driver.cuCtxSynchronize())?;
        named("cuMemFree", driver.cuMemFree_v2(memory))
    }
}

fn allocate_on_host(driver: &Driver) -> Result<()> {
    const ATTACH_GLOBAL: u32 = 1;
    let mut own = vec![7_u8; SMALL];
    let at = own.as_mut_ptr().cast();
    // SAFETY: the host can reach all three kinds of memory, and none is used after it is given up.
    unsafe {
        let pinned = answer(|at| driver.cuMemAllocHost_v2(at, SMALL));
        let pinned = named("cuMemAllocHost", pinned)?;
        let managed = answer(|at| driver.cuMemAllocManaged(at, SMALL, ATTACH_GLOBAL));
        let managed = named("cuMemAllocManaged", managed)?;
        for memory in [pinned.cast::<u8>(), managed as *mut u8] {
            memory.add(SMALL - 1).write_volatile(1);
        }
        named(
            "cuMemHostRegister",
            driver.cuMemHostRegister_v2(at, SMALL, 0),
        )?;
        named("cuMemHostUnregister", driver.cuMemHostUnregister(at))?;
    }
    ensure!(own.iter().all(|&it| it == 7), "registering changed memory");
    Ok(())
}
