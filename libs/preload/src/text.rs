use std::ffi::c_char;

/// Compares byte by byte: calling `strlen` is unsafe while a sanitizer is still initialising.
///
/// # Safety
/// `name` is a string, and `wanted` ends in a NUL.
pub unsafe fn is_named(name: *const c_char, wanted: &str) -> bool {
    // SAFETY: the name is read no further than its first difference or its NUL.
    let is_same = |(at, byte)| unsafe { name.add(at).read_volatile() } as u8 == byte;
    wanted.bytes().enumerate().all(is_same)
}
