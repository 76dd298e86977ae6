//! The programs and libraries that are loaded in this process.

use std::ffi::c_void;
use std::path::PathBuf;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::*;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

fn at(address: *const c_void, flags: u32) -> Option<HMODULE> {
    let (flags, mut module) = (
        flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
        HMODULE::default(),
    );
    // SAFETY: the address is only looked up.
    (unsafe { GetModuleHandleExW(flags, address.cast(), &raw mut module) } != 0).then_some(module)
}

/// The file that is mapped at this address.
pub fn file_at(address: *const c_void) -> Option<PathBuf> {
    let module = at(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT)?;
    // SAFETY: the buffer has the stated capacity.
    crate::written_path(|buffer, capacity| unsafe { GetModuleFileNameW(module, buffer, capacity) })
}

/// Keeps the library at this address loaded until the process ends.
pub fn pin(address: *const c_void) {
    at(address, GET_MODULE_HANDLE_EX_FLAG_PIN);
}

/// Whether libraries are being told of the process's end. By then all other threads are gone, whatever
/// locks they held.
#[inline]
pub fn are_detaching() -> bool {
    RtlDllShutdownInProgress() != 0
}
