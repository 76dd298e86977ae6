//! Gives our library to a program that loads NVIDIA's, by any path. Every way of loading one goes through this function.

use super::{LIBRARIES, Real, compilers};
use std::ffi::{OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use windows_sys::Win32::Foundation::UNICODE_STRING;

type Any = *mut c_void;
type Load = unsafe extern "system" fn(Any, Any, *const UNICODE_STRING, Any) -> i32;

pub static REAL: Real = Real::new();

pub unsafe extern "system" fn load(
    search: Any,
    flags: Any,
    name: *const UNICODE_STRING,
    module: Any,
) -> i32 {
    // SAFETY: these are the arguments of the real function.
    unsafe {
        let ours = name
            .as_ref()
            .and_then(|name| replacement(&path_in(name)))
            .map(win32::wide);
        let ours = ours.as_ref().map(|path| UNICODE_STRING {
            Length: 2 * (path.len() - 1) as u16,
            MaximumLength: 2 * path.len() as u16,
            Buffer: path.as_ptr().cast_mut(),
        });
        let status = REAL.get::<Load>()(
            search,
            flags,
            ours.as_ref().map_or(name, std::ptr::from_ref),
            module,
        );
        compilers::hook_new_ones();
        status
    }
}

/// # Safety
/// The string has its stated length.
pub unsafe fn path_in(text: &UNICODE_STRING) -> PathBuf {
    match usize::from(text.Length) / 2 {
        0 => PathBuf::new(),
        // SAFETY: the caller's promise.
        units => {
            OsString::from_wide(unsafe { std::slice::from_raw_parts(text.Buffer, units) }).into()
        }
    }
}

fn replacement(wanted: &Path) -> Option<&'static Path> {
    let libraries = LIBRARIES.wait();
    let ours = libraries.named(wanted.file_name()?)?;
    // The tracer loads the driver behind it, which has the tracer's own name.
    let is_traced =
        std::env::var_os(trace_folder::DRIVER_SETTING).is_some_and(|driver| wanted == driver);
    (!is_traced).then_some(ours)
}
