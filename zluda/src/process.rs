//! The little that differs between operating systems.

pub use os::*;

#[cfg(unix)]
mod os {
    use std::ffi::{CStr, OsStr, c_void};
    use std::fs::File;
    use std::os::fd::{BorrowedFd, IntoRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use zluda_core::{Error, Result, driver, valid};

    pub fn watch() {
        extern "C" fn forked() {
            driver::forked();
        }
        extern "C" fn exiting() {
            driver::exiting();
        }
        // SAFETY: both handlers only store to an atomic, and the library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(forked));
            libc::atexit(exiting);
        }
    }

    /// The exit handler tells the driver of that in time.
    #[inline]
    pub fn is_ending() -> bool {
        false
    }

    pub fn is_mapped(address: u64, bytes: u64) -> bool {
        // SAFETY: asking for the size of a page has no preconditions.
        let before = address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let start = std::ptr::without_provenance_mut((address - before) as usize);
        // SAFETY: it touches no memory, and fails for a range with a hole.
        let failed = unsafe { libc::msync(start, (before + bytes) as usize, libc::MS_ASYNC) } != 0;
        !failed || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    }

    pub fn path(text: &CStr) -> PathBuf {
        OsStr::from_bytes(text.to_bytes()).into()
    }

    /// A descriptor that the program must close.
    pub fn give_file(file: File) -> Result<i32> {
        Ok(file.into_raw_fd())
    }

    /// A copy of the program's descriptor, which CUDA passes in a pointer.
    pub fn copy_file(handle: *mut c_void) -> Result<File> {
        let descriptor = handle.addr() as i32;
        // SAFETY: asking for a descriptor's flags is harmless, whatever the number.
        valid(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } >= 0)?;
        // SAFETY: it is open, and the program keeps it so during the call.
        let copy = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        copy.map(File::from).map_err(|_| Error::OPERATING_SYSTEM)
    }
}

#[cfg(windows)]
mod os {
    use std::ffi::{CStr, c_void};
    use std::fs::File;
    use std::path::PathBuf;
    use zluda_core::{Error, Result};

    pub use backend_api::pages::is_mapped;
    /// A library's exit handler runs too late, after those of the libraries that call it.
    pub use win32::module::are_detaching as is_ending;

    /// Our threads survive the runtime's `FreeLibrary`.
    pub fn watch() {
        win32::module::pin(watch as _);
    }

    pub fn path(text: &CStr) -> PathBuf {
        win32::narrow_path(text)
    }

    pub fn give_file(_: File) -> Result<i32> {
        Err(Error::NOT_SUPPORTED)
    }

    pub fn copy_file(_: *mut c_void) -> Result<File> {
        Err(Error::NOT_SUPPORTED)
    }
}
