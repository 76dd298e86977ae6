//! Makes `stat` find `/dev/nvidiactl`. Programs such as JAX look for that before they try the driver.
//!
//! The exports make the system call themselves, since an allocator may call them before it is ready.

use crate::text::starts_with;
use std::ffi::{c_char, c_int};

const CONTROL_FILE: &str = "/dev/nvidiactl\0";

/// # Safety
/// The arguments are those of `stat`.
unsafe fn status(path: *const c_char, out: *mut libc::stat) -> c_int {
    // SAFETY: the caller's promise. On our 64-bit processors the kernel's structure is the C library's.
    unsafe {
        let ask = |path: *const c_char| {
            libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, out, 0) as c_int
        };
        match ask(path) {
            // Only after this error is the path known to be readable.
            -1 if *libc::__errno_location() == libc::ENOENT && starts_with(path, CONTROL_FILE) => {
                ask(c"/dev/null".as_ptr())
            }
            0 => {
                crate::cubin_files::note(path);
                0
            }
            result => result,
        }
    }
}

macro_rules! export {
    ($($name:ident($($version:ident)?))*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($version: c_int,)? path: *const c_char, out: *mut libc::stat) -> c_int {
            // SAFETY: the program calls this as it would the real function.
            unsafe { status(path, out) }
        }
    )*};
}

// Programs that were built with a C library before 2.33 call the last two.
export! { stat() stat64() __xstat(_version) __xstat64(_version) }
