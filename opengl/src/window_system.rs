//! Finds the current context through a library that the program has loaded. None is loaded here.

use std::ffi::{CStr, c_char, c_void};

#[cfg(unix)]
use libloading::os::unix::Library;
#[cfg(windows)]
use libloading::os::windows::Library;

/// A library, its function for the current context, and that for the address of a function.
const SYSTEMS: &[(&str, &CStr, &CStr)] = if cfg!(windows) {
    &[(
        "opengl32.dll",
        c"wglGetCurrentContext",
        c"wglGetProcAddress",
    )]
} else {
    &[
        ("libEGL.so.1", c"eglGetCurrentContext", c"eglGetProcAddress"),
        (
            "libGLX.so.0",
            c"glXGetCurrentContext",
            c"glXGetProcAddressARB",
        ),
        (
            "libGL.so.1",
            c"glXGetCurrentContext",
            c"glXGetProcAddressARB",
        ),
    ]
};

pub struct WindowSystem {
    library: Library,
    address_of: unsafe extern "system" fn(*const c_char) -> *const c_void,
}

impl WindowSystem {
    /// The one that has a context on this thread.
    pub fn current() -> Option<Self> {
        SYSTEMS.iter().find_map(|&(name, context, address_of)| {
            let library = already_loaded(name)?;
            // SAFETY: the functions have these types in all three systems, and the library is kept.
            unsafe {
                let context: unsafe extern "system" fn() -> *const c_void =
                    *library.get(context.to_bytes_with_nul()).ok()?;
                let address_of = *library.get(address_of.to_bytes_with_nul()).ok()?;
                (!context().is_null()).then_some(Self {
                    library,
                    address_of,
                })
            }
        })
    }

    /// An address does not show that the context has the function.
    pub fn function(&self, name: &CStr) -> Option<*const c_void> {
        // SAFETY: both only look a name up.
        unsafe {
            match (self.address_of)(name.as_ptr()) {
                // WGL gives such numbers for the functions of OpenGL 1.1, which its library exports.
                address if matches!(address.addr() as isize, -1..=3) => self
                    .library
                    .get(name.to_bytes_with_nul())
                    .ok()
                    .map(|symbol| *symbol),
                address => Some(address),
            }
        }
    }
}

#[cfg(unix)]
fn already_loaded(name: &str) -> Option<Library> {
    // SAFETY: with this flag, no code of the library runs.
    unsafe { Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

#[cfg(windows)]
fn already_loaded(name: &str) -> Option<Library> {
    Library::open_already_loaded(name).ok()
}
