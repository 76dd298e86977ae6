//! Stands before the C library's file functions. Paths of GPUs lead into our folder, and the node there, which is
//! an empty file, looks like a device.
//!
//! Variadic functions are declared with their longest list of arguments, which Linux passes in the same way.

use crate::chip::ROOT;
use crate::requests;
use libc::{AT_FDCWD, c_char, c_int, c_ulong, c_void, mode_t, off_t};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

const NODE: &CStr = c"/dev/dri/renderD128";
const PREFIXES: [&[u8]; 4] = [
    b"/dev/dri",
    b"/sys/dev/char/226:",
    b"/sys/class/drm",
    b"/sys/bus/pci/devices",
];

/// Calls the C library's own function.
macro_rules! next {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        let name = concat!(stringify!($name), "\0");
        let found = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(found)($($argument),*)
    }};
}

/// # Safety
/// The path is null, or ends in a NUL.
unsafe fn moved(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes())?;
    PREFIXES.iter().find(|prefix| path.starts_with(prefix))?;
    CString::new([ROOT.as_ref()?.as_os_str().as_bytes(), path].concat()).ok()
}

fn identity(folder: c_int, path: &CStr) -> Option<(u64, u64)> {
    // SAFETY: zeros are a valid status, and the path ends in a NUL.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        let (call, flags) = (libc::SYS_newfstatat, libc::AT_EMPTY_PATH);
        let result = libc::syscall(call, folder, path.as_ptr(), &raw mut status, flags);
        (result == 0).then_some((status.st_dev, status.st_ino))
    }
}

// SAFETY: the name ends in a NUL.
static IDENTITY: LazyLock<Option<(u64, u64)>> =
    LazyLock::new(|| identity(AT_FDCWD, &unsafe { moved(NODE.as_ptr()) }?));

fn is_node(descriptor: c_int) -> bool {
    descriptor >= 0 && IDENTITY.is_some() && identity(descriptor, c"") == *IDENTITY
}

/// Defines functions whose first argument is a path.
macro_rules! redirect {
    ($([$($name:ident),+] $arguments:tt -> $result:ty;)*) => { $($(redirect!(@one $name $arguments $result);)+)* };
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, $($argument: $type),*) -> $result {
            // SAFETY: the arguments are the caller's, but for a path that outlives the call.
            unsafe {
                let moved = moved(path);
                let path = moved.as_deref().map_or(path, CStr::as_ptr);
                next!($name(path: *const c_char $(, $argument: $type)*) -> $result)
            }
        }
    };
}

redirect! {
    [open, open64] (flags: c_int, mode: mode_t) -> c_int;
    [__open_2, __open64_2, access] (flags: c_int) -> c_int;
    [fopen, fopen64] (mode: *const c_char) -> *mut c_void;
    [opendir] () -> *mut c_void;
    [scandir, scandir64] (list: *mut c_void, filter: *mut c_void, order: *mut c_void) -> c_int;
    [readlink] (target: *mut c_char, room: usize) -> isize;
    [realpath] (target: *mut c_char) -> *mut c_char;
    [__realpath_chk] (target: *mut c_char, room: usize) -> *mut c_char;
}

/// # Safety
/// As for `fstatat`.
unsafe fn status_of(folder: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let moved = moved(path);
        let path = moved.as_deref().map_or(path, CStr::as_ptr);
        let flags = libc::AT_EMPTY_PATH * c_int::from(folder != AT_FDCWD);
        let result = libc::syscall(libc::SYS_newfstatat, folder, path, status, flags);
        if result == 0 && Some(((*status).st_dev, (*status).st_ino)) == *IDENTITY {
            (*status).st_mode = libc::S_IFCHR | 0o666;
            (*status).st_rdev = libc::makedev(226, 128);
        }
        result as c_int
    }
}

macro_rules! statuses {
    ($by_path:ident, $by_descriptor:ident, $map:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $by_path(path: *const c_char, status: *mut libc::stat) -> c_int {
            // SAFETY: the caller's promise.
            unsafe { status_of(AT_FDCWD, path, status) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $by_descriptor(file: c_int, status: *mut libc::stat) -> c_int {
            // SAFETY: the caller's promise.
            unsafe { status_of(file, c"".as_ptr(), status) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $map(
            at: *mut c_void,
            bytes: usize,
            access: c_int,
            flags: c_int,
            file: c_int,
            offset: off_t,
        ) -> *mut c_void {
            let file = if is_node(file) {
                *requests::MEMORY
            } else {
                file
            };
            // SAFETY: the caller's promise.
            unsafe { libc::syscall(libc::SYS_mmap, at, bytes, access, flags, file, offset) as _ }
        }
    };
}

statuses!(stat, fstat, mmap);
statuses!(stat64, fstat64, mmap64);

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller's promise. A request holds the size of its argument.
    unsafe {
        if !is_node(file) {
            return next!(ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int);
        }
        let Err(error) = requests::answer(request as u8, argument.cast()) else {
            return 0;
        };
        *libc::__errno_location() = error;
        -1
    }
}
