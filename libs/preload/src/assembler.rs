//! Starts `ptxas` again with `-lineinfo`, for programs that run it as a child.

use crate::options::{KEEP_PTX, would_lose_ptx};
use std::ffi::{CStr, c_char, c_int};

type Strings = *const *const c_char;

/// The C library calls this with the arguments of `main`, before that.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: unsafe extern "C" fn(c_int, Strings, Strings) = restart;

unsafe extern "C" fn restart(count: c_int, arguments: Strings, environment: Strings) {
    if count < 1 {
        return;
    }
    // SAFETY: there are so many strings, and they last as long as the process.
    let (given, word) = unsafe {
        let given = std::slice::from_raw_parts(arguments, count as usize);
        (given, |&word| CStr::from_ptr(word))
    };
    let name = word(&given[0]).to_bytes().rsplit(|&it| it == b'/').next();
    // Triton ships one for each of several toolkits, such as `ptxas-blackwell`.
    if !name.is_some_and(|name| name == b"ptxas" || name.starts_with(b"ptxas-")) {
        return;
    }
    if would_lose_ptx(&Vec::from_iter(given[1..].iter().map(word))) {
        let extended = [given, &[KEEP_PTX.as_ptr(), std::ptr::null()]].concat();
        // SAFETY: both lists end in a null. If it fails, the program goes on as it was started.
        unsafe { libc::execve(c"/proc/self/exe".as_ptr(), extended.as_ptr(), environment) };
    }
}
