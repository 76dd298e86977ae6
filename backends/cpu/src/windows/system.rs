//! What Windows and the processor say of the machine and of this thread.

use std::arch::x86_64::__cpuid;
use std::time::Duration;
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcessorNumber, GetCurrentThread, GetThreadTimes,
};

/// Every processor with AVX2 answers these queries.
const NAME_LEAVES: [u32; 3] = [0x8000_0002, 0x8000_0003, 0x8000_0004];
const CACHE_LEAF: u32 = 0x8000_0006;

pub fn processor_name() -> Option<String> {
    let words = NAME_LEAVES
        .map(__cpuid)
        .map(|it| [it.eax, it.ebx, it.ecx, it.edx]);
    let bytes = Vec::from_iter(words.into_iter().flatten().flat_map(u32::to_le_bytes));
    let name = str::from_utf8(&bytes).ok()?.trim_matches([' ', '\0']);
    (!name.is_empty()).then(|| name.to_owned())
}

pub fn cache_bytes() -> Option<u32> {
    Some(__cpuid(CACHE_LEAF).ecx >> 16 << 10).filter(|&bytes| bytes > 0)
}

/// The bytes that the machine has, and those that are free.
pub fn memory() -> (u64, u64) {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: it writes one structure of the stated size.
    unsafe { GlobalMemoryStatusEx(&raw mut status) };
    (status.ullTotalPhys, status.ullAvailPhys)
}

pub fn current_core() -> i32 {
    // SAFETY: it only reads a number.
    unsafe { GetCurrentProcessorNumber() }.cast_signed()
}

/// Processor time, which does not depend on the machine's load. It moves in steps of the scheduler's tick.
pub fn thread_time() -> Duration {
    let [mut created, mut ended, mut system, mut user] = [FILETIME::default(); 4];
    // SAFETY: it only writes the four times.
    unsafe {
        GetThreadTimes(
            GetCurrentThread(),
            &mut created,
            &mut ended,
            &mut system,
            &mut user,
        )
    };
    Duration::from_nanos(
        (u64::from(user.dwHighDateTime) << 32 | u64::from(user.dwLowDateTime)) * 100,
    )
}
