//! Windows's ways with strings and failures.

use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};

const LONGEST_PATH: u32 = 32768;

pub fn check(succeeded: bool) -> io::Result<()> {
    succeeded.then_some(()).ok_or_else(io::Error::last_os_error)
}

/// With a NUL at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// # Safety
/// `text` ends in a NUL, and lasts as long as the result is used.
pub unsafe fn until_nul<'a>(text: *const u16) -> &'a [u16] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(text, (0..).take_while(|&at| *text.add(at) != 0).count()) }
}

/// A path from a C program: in UTF-8 as Python's are, or else in the system's code page.
pub fn narrow_path(text: &CStr) -> PathBuf {
    let bytes = text.to_bytes();
    text.to_str().map(PathBuf::from).unwrap_or_else(|_| {
        // SAFETY: the text and the buffer have the stated lengths.
        let decode = |buffer, capacity| unsafe {
            MultiByteToWideChar(
                CP_ACP,
                0,
                bytes.as_ptr(),
                bytes.len() as i32,
                buffer,
                capacity as i32,
            ) as u32
        };
        written_path(decode).unwrap_or_default()
    })
}

/// The path that `write` puts in a buffer of a given capacity. It gives the length, or 0 if it fails.
pub fn written_path(write: impl FnOnce(*mut u16, u32) -> u32) -> Option<PathBuf> {
    let mut buffer = vec![0; LONGEST_PATH as usize];
    let length = write(buffer.as_mut_ptr(), LONGEST_PATH) as usize;
    let path = buffer.get(..length).filter(|it| !it.is_empty())?;
    Some(OsString::from_wide(path).into())
}
