//! Remembers which cubin files the program has asked about or opened. When it then loads one that has no
//! PTX, the driver looks for a PTX file beside it.

use crate::lookup::real_dlsym;
use crate::text::contains;
use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const KEPT: usize = 64;

/// The latest first. Nobody waits for the lock, which a `fork` may have left held.
static FILES: Mutex<VecDeque<CString>> = Mutex::new(VecDeque::new());

/// # Safety
/// `path` is a string.
pub unsafe fn note(path: *const c_char) {
    // SAFETY: the caller's promise.
    let path = unsafe { contains(path, ".cubin").then(|| CStr::from_ptr(path)) };
    if let Some(path) = path
        && let Ok(mut files) = FILES.try_lock()
    {
        files.retain(|it| **it != *path);
        files.truncate(KEPT - 1);
        files.push_front(path.into());
    }
}

/// For the driver. Calls `each` with every path and with `context`.
#[unsafe(no_mangle)]
unsafe extern "C" fn zluda_cubin_files(
    each: unsafe extern "C" fn(*const c_char, *mut c_void),
    context: *mut c_void,
) {
    for file in FILES.try_lock().iter().flat_map(|files| files.iter()) {
        // SAFETY: the caller gives a function for such arguments.
        unsafe { each(file.as_ptr(), context) };
    }
}

type Open = unsafe extern "C-unwind" fn(*const c_char, *const c_char) -> *mut libc::FILE;

macro_rules! export {
    ($($name:ident)*) => {$(
        /// Cancelling a thread unwinds through it.
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
            static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the C library comes after us, and has this function. If it succeeds, `path` is a string.
            unsafe {
                if REAL.load(Relaxed).is_null() {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    REAL.store(real_dlsym()(libc::RTLD_NEXT, name), Relaxed);
                }
                let file = std::mem::transmute::<*mut c_void, Open>(REAL.load(Relaxed))(path, mode);
                if !file.is_null() {
                    note(path);
                }
                file
            }
        }
    )*};
}

export! { fopen fopen64 }
