//! Reads through a program's pointers. Programs that get traced pass bad ones, which the driver may
//! refuse without touching, so a bad one gives `None` and never a crash.

use crate::os::read_memory;

const PAGE_BYTES: usize = 4096;

pub fn bytes(address: usize, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    (address != 0 && read_memory(address, &mut bytes)).then_some(bytes)
}

/// # Safety
/// Any bytes make a valid `T`.
pub unsafe fn value<T>(pointer: *const T) -> Option<T> {
    let bytes = bytes(pointer.addr(), size_of::<T>())?;
    // SAFETY: there are enough bytes, and the caller vouches for their meaning.
    Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

pub fn word(address: usize) -> Option<usize> {
    // SAFETY: any bytes make a number.
    unsafe { value(address as *const usize) }
}

/// The bytes before a NUL, or the first `limit` of them.
pub fn text(address: usize, limit: usize) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    while text.len() < limit {
        let next = address.checked_add(text.len())?;
        let piece = bytes(
            next,
            (PAGE_BYTES - next % PAGE_BYTES).min(limit - text.len()),
        )?;
        let end = piece.iter().position(|&byte| byte == 0);
        text.extend(&piece[..end.unwrap_or(piece.len())]);
        if end.is_some() {
            break;
        }
    }
    Some(text)
}
