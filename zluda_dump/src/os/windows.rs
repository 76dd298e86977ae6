// SAFETY: these are their signatures in kernel32.
unsafe extern "system" {
    safe fn GetCurrentProcess() -> isize;
    fn ReadProcessMemory(
        process: isize,
        from: usize,
        to: *mut u8,
        bytes: usize,
        read: *mut usize,
    ) -> i32;
}

/// Reads this process's memory through the OS, so that a bad address fails instead of crashing.
pub fn read_memory(address: usize, into: &mut [u8]) -> bool {
    // SAFETY: it writes only to `into`.
    unsafe {
        ReadProcessMemory(
            GetCurrentProcess(),
            address,
            into.as_mut_ptr(),
            into.len(),
            &mut 0,
        ) != 0
    }
}
