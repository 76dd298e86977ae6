//! Searches strings byte by byte: calling `strlen` is unsafe while a sanitizer is still initialising.

use std::ffi::c_char;

/// To compare all of `name`, end `wanted` with a NUL.
///
/// # Safety
/// `name` is a string, and `wanted` has no NUL before its end.
pub unsafe fn starts_with(name: *const c_char, wanted: &str) -> bool {
    // SAFETY: the name is read no further than its first difference or its NUL.
    let is_same = |(at, byte)| unsafe { name.add(at).read_volatile() } as u8 == byte;
    wanted.bytes().enumerate().all(is_same)
}

/// # Safety
/// `text` is a string, and `part` holds no NUL.
pub unsafe fn contains(text: *const c_char, part: &str) -> bool {
    // SAFETY: neither search passes the NUL.
    unsafe {
        let mut starts = (0..)
            .map(|at| text.add(at))
            .take_while(|it| it.read_volatile() != 0);
        starts.any(|start| starts_with(start, part))
    }
}
