//! Buffers are mapped in the process at their addresses on the device.

use crate::{read, stop, write};
use libc::c_int;
use parking_lot::Mutex;
use sim_amdgpu::{Home, PageTable, Rights};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Far from the process's own mappings, and from where our driver shows buffers to the host.
const ADDRESSES: [u64; 2] = [0x1000_0000_0000, 0x1100_0000_0000];

pub static PAGES: LazyLock<PageTable> = LazyLock::new(PageTable::default);
/// The end of each mapping, by its start.
static ENDS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

pub fn end_of_mapping(address: u64) -> u64 {
    let ends = ENDS.lock();
    let end = ends.range(..=address).next_back().map(|it| *it.1);
    (end.filter(|&end| address < end))
        .unwrap_or_else(|| stop(format!("nothing is mapped at {address:#x}")))
}

/// Replaces the upper half of the address space in the answer to a query of the device.
///
/// # Safety
/// The argument is a `drm_amdgpu_info` that has been answered.
pub unsafe fn offer_addresses(argument: u64) {
    const DEVICE: u32 = 0x16;
    const HIGH_ADDRESSES: u64 = 336;
    // SAFETY: the caller's promise.
    unsafe {
        if read::<u32>(argument + 12) == DEVICE {
            write(read::<u64>(argument) + HIGH_ADDRESSES, ADDRESSES);
        }
    }
}

/// # Safety
/// The argument is a `drm_amdgpu_gem_va`. `offset_of` tells where a buffer lies in the file.
pub unsafe fn change(file: c_int, argument: u64, offset_of: impl FnOnce(u32) -> u64) {
    const MAP: u32 = 1;
    const REPLACE: u32 = 4;
    // SAFETY: the caller's promise. The addresses are the device's, which nothing else uses.
    unsafe {
        let [handle, _, operation, _] = read::<[u32; 4]>(argument);
        let [start, within, bytes] = read::<[u64; 3]>(argument + 16);
        let range = start..start + bytes;
        if handle == 0 || ![MAP, REPLACE].contains(&operation) {
            PAGES.update(range, |_| Rights::NONE);
            drop(PAGES.pause());
            ENDS.lock().remove(&start);
            libc::munmap(start as _, bytes as usize);
            return;
        }
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_FIXED,
        );
        let offset = offset_of(handle) as i64;
        if within != 0
            || libc::mmap64(start as _, bytes as usize, access, flags, file, offset)
                == libc::MAP_FAILED
        {
            stop(format!(
                "not emulated: a mapping of {bytes} bytes from offset {within}"
            ));
        }
        ENDS.lock().insert(start, range.end);
        PAGES.place(range.clone(), Home::Gpu(0));
        PAGES.update(range, |_| Rights::full(0));
    }
}

/// Memory of the simulator's own that kernels can read.
pub fn lasting_page() -> u64 {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: the page is new, and is never unmapped.
    unsafe {
        let page = libc::mmap(std::ptr::null_mut(), 4096, access, flags, -1, 0) as u64;
        PAGES.update(page..page + 4096, |_| Rights::full(0));
        page
    }
}
