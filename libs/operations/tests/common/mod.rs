//! What the tests of all operations need.
//!
//! They run on the CPU device, unless `ZLUDA_BACKEND` is set, as it is under `cargo xtask sim`.
//! `SEEDS=FIRST-END` gives other cases.

use fastrand::Rng;
use half::{bf16, f16};
use library_kernels::element::Real;
use library_kernels::product::Abilities;
use library_operations::{Device, Queue, Workspace, driver};
use library_runtime::answer;
use std::ops::Range;
use std::sync::Once;

pub fn queue() -> Queue {
    static DRIVER: Once = Once::new();
    DRIVER.call_once(|| {
        if std::env::var_os("ZLUDA_BACKEND").is_none() {
            // SAFETY: the other tests wait here, and the driver has no initialiser that minds.
            unsafe {
                let driver = xtask_tools::dist().join("lib/libcuda.so.1");
                std::env::set_var("ZLUDA_BACKEND", "cpu");
                std::mem::forget(libloading::Library::new(driver).unwrap());
            }
        }
    });
    Queue::new(
        Device::current(None).unwrap().1,
        Default::default(),
        Workspace::default(),
    )
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once('-').unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

pub fn upload(bytes: &[u8]) -> u64 {
    let driver = driver().unwrap();
    // SAFETY: the allocation has room for the bytes.
    unsafe {
        let address = answer(|address| driver.cuMemAlloc_v2(address, bytes.len())).unwrap();
        driver
            .cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len())
            .unwrap();
        address
    }
}

pub fn encode(real: Real, number: f64) -> Vec<u8> {
    match real {
        Real::F16 => f16::from_f64(number).to_le_bytes().into(),
        Real::Bf16 => bf16::from_f64(number).to_le_bytes().into(),
        Real::I8 => (number.round_ties_even() as i8).to_le_bytes().into(),
        _ => real.bits(number).to_le_bytes()[..real.bytes() as usize].into(),
    }
}

/// Compares the device's memory with the numbers that it should hold.
pub fn check(address: u64, wanted: &[u8], real: Real, tolerance: f64, case: &str) {
    let mut found = wanted.to_vec();
    // SAFETY: both have so many bytes.
    unsafe {
        driver()
            .unwrap()
            .cuMemcpyDtoH_v2(found.as_mut_ptr().cast(), address, found.len())
    }
    .unwrap();
    let [found, wanted] = [&found, wanted].map(|bytes| {
        // SAFETY: each chunk is a number.
        bytes
            .chunks(real.bytes() as usize)
            .map(|it| unsafe { real.plain().read(it.as_ptr() as u64) }[0])
    });
    for (at, (found, wanted)) in found.zip(wanted).enumerate() {
        let is_close = (found - wanted).abs() <= tolerance * wanted.abs().max(1.0);
        assert!(
            is_close || (found.is_nan() && wanted.is_nan()),
            "{case}: number {at} is {found}, not {wanted}"
        );
    }
}

pub fn free(address: u64) {
    // SAFETY: the driver checks the address.
    _ = unsafe { driver().unwrap().cuMemFree_v2(address) };
}

/// Those of some device, so that all tiles are tried on any.
pub fn random_abilities(queue: &Queue, seed: u64, rng: &mut Rng) -> Abilities {
    Abilities {
        matrix_units: [!seed.is_multiple_of(3); 4],
        loads_fragments: rng.bool(),
        has_many_registers: seed % 5 != 4,
        repeats_fragments: rng.u32(0..3) == 0,
        shared_bytes: [32 << 10, 48 << 10][rng.usize(0..2)],
        ..queue.device.abilities
    }
}
