//! `ZLUDA_CPU_DEVICES`: the processor as several devices, each with an equal share of the memory.

use backend_api::{DeviceInfo, Unavailable};

const MOST: u8 = 16;

pub fn count() -> Result<u8, Unavailable> {
    let text = std::env::var_os("ZLUDA_CPU_DEVICES").unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(1),
        text => (text.parse().ok())
            .filter(|count| (1..=MOST).contains(count))
            .ok_or_else(|| {
                Unavailable(format!(
                    "ZLUDA_CPU_DEVICES is {text:?}, but must be a number from 1 to {MOST}"
                ))
            }),
    }
}

/// The first one keeps the identity of the whole processor.
pub fn describe(whole: &DeviceInfo, index: u8, count: u8) -> DeviceInfo {
    let mut info = whole.clone();
    info.uuid[15] += index;
    info.pci.bus = index.into();
    info.total_memory /= u64::from(count);
    info
}
