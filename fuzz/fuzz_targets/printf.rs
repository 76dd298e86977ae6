//! A kernel's format string and arguments, all the way into the C library.
#![no_main]

#[path = "../../zluda/src/printf.rs"]
mod printf;

use std::os::fd::AsRawFd;

libfuzzer_sys::fuzz_target!(init: refuse_output(), |items: &[u8]| {
    let header = [8 + items.len() as u32, ptx_abi::services::record::PRINTF];
    printf::print(&[header.map(u32::to_le_bytes).as_flattened(), items].concat());
});

/// Writes then fail, so that a width of a billion ends at once.
fn refuse_output() {
    let read_only = std::fs::File::open("/dev/null").unwrap();
    // SAFETY: both descriptors are open.
    unsafe { libc::dup2(read_only.as_raw_fd(), libc::STDOUT_FILENO) };
}
