//! Finds the real functions behind our exports.

use crate::hook::Function;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The C library's first version on this architecture, which every later one keeps.
const DLSYM_VERSION: &CStr = if cfg!(target_arch = "x86_64") {
    c"GLIBC_2.2.5"
} else {
    c"GLIBC_2.17"
};

/// It neither locks nor allocates, since sanitizers and allocators call it before they are ready.
pub fn real_dlsym() -> Dlsym {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    let mut address = FOUND.load(Relaxed);
    if address.is_null() {
        let (name, version) = (c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr());
        // SAFETY: both are strings.
        address = unsafe { libc::dlvsym(libc::RTLD_NEXT, name, version) };
        FOUND.store(address, Relaxed);
    }
    // SAFETY: the C library that has `dlvsym` has `dlsym`, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(address) }
}

/// The function that `caller` would have got from `handle` without this library.
///
/// # Safety
/// `handle` is one for `dlsym`, and `name` is that of a [`Function`].
pub unsafe fn real(handle: *mut c_void, name: &CStr, caller: *const c_void) -> Option<Function> {
    // SAFETY: the caller's promise.
    unsafe {
        // If that finds ours, the search was of the global scope. It goes on there, and then in the
        // caller's dependencies. The last try leaves an error for `dlerror`.
        find(handle, name).or_else(|| {
            let was_global = !real_dlsym()(handle, name.as_ptr()).is_null();
            was_global.then_some(())?;
            find(libc::RTLD_NEXT, name)
                .or_else(|| find_in(&library_at(caller)?, name))
                .or_else(|| find(libc::RTLD_NEXT, name))
        })
    }
}

/// The function that `caller` was linked to. Its own dependencies come first, since the global scope may
/// hold another version, or an executable's stub that leads back to our export.
///
/// # Safety
/// `name` is that of a [`Function`].
pub unsafe fn linked(name: &CStr, caller: *const c_void) -> Option<Function> {
    // SAFETY: the caller's promise.
    unsafe {
        library_at(caller)
            .and_then(|library| find_in(&library, name))
            .or_else(|| find(libc::RTLD_NEXT, name))
            .or_else(|| in_any_library(name))
    }
}

/// For a caller that is not known, as after a tail call.
unsafe fn in_any_library(name: &CStr) -> Option<Function> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description, and the list from below.
        unsafe { (*all.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into()) };
        0
    }
    let mut libraries = Vec::<CString>::new();
    // SAFETY: the list outlives the call, and the rest is the caller's promise.
    unsafe {
        libc::dl_iterate_phdr(Some(note), (&raw mut libraries).cast());
        libraries.iter().find_map(|library| find_in(library, name))
    }
}

/// Looks up a function, and returns `None` if that finds our own export.
unsafe fn find(handle: *mut c_void, name: &CStr) -> Option<Function> {
    let base = |address| object_at(address).map(|object| object.dli_fbase);
    // SAFETY: as for `real`. Null is `None`.
    unsafe {
        let found = real_dlsym()(handle, name.as_ptr());
        let function = std::mem::transmute::<*mut c_void, Option<Function>>(found);
        function.filter(|_| base(found) != base(real_dlsym as *mut c_void))
    }
}

unsafe fn find_in(library: &CStr, name: &CStr) -> Option<Function> {
    // SAFETY: it loads nothing, and gives back only the reference that it took.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        (!handle.is_null()).then_some(())?;
        let found = find(handle, name);
        libc::dlclose(handle);
        found
    }
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: any address may be asked about, and success fills `info`.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

pub fn library_at(address: *const c_void) -> Option<CString> {
    let path = object_at(address)?.dli_fname;
    // SAFETY: it is the loader's string.
    (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.into())
}
