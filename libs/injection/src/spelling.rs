//! An import names its file in the system's code page, and in at most 260 characters.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

const MOST: usize = 260;
const VERBATIM: &str = r"\\?\";
const LONGEST_NAME: &str = "cudnn_engines_runtime_compiled64_9.dll";

/// `None` if the code page lacks one of its letters, or if it is too long.
pub fn ansi(path: &Path) -> Option<CString> {
    let wide = win32::wide(path);
    let (mut bytes, mut back) = ([0; MOST], [0; MOST]);
    // SAFETY: each text ends in a NUL, and each buffer has the stated size.
    let length = unsafe {
        let (text, most) = (bytes.as_mut_ptr(), MOST as i32);
        (WideCharToMultiByte(CP_ACP, 0, wide.as_ptr(), -1, text, most, null(), null_mut()) > 0)
            .then_some(())?;
        MultiByteToWideChar(CP_ACP, 0, text, -1, back.as_mut_ptr(), most)
    };
    let bytes = std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?;
    (back[..length as usize] == wide).then(|| bytes.into())
}

/// The folder under its short name, if only that fits in an import.
pub fn for_imports(folder: &Path) -> PathBuf {
    let fits = |folder: &PathBuf| ansi(&folder.join(LONGEST_NAME)).is_some();
    let short = || {
        let long = win32::wide(folder.canonicalize().ok()?);
        // SAFETY: the path ends in a NUL, and the buffer has the stated capacity.
        let short = win32::written_path(|buffer, capacity| unsafe {
            GetShortPathNameW(long.as_ptr(), buffer, capacity)
        })?;
        let plain = short
            .to_str()?
            .strip_prefix(VERBATIM)
            .filter(|it| !it.starts_with("UNC"));
        Some(plain.map_or(short.clone(), PathBuf::from)).filter(fits)
    };
    Some(folder.into())
        .filter(fits)
        .or_else(short)
        .unwrap_or(folder.into())
}
