//! Finds UCX, and keeps it from disturbing the program.

use crate::generated::functions::Functions;
use crate::generated::types::ucs_status_t;
use crate::{Error, Result};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

const NAME: &str = "libucp.so.0";

pub fn functions() -> Result<&'static Functions> {
    static FOUND: LazyLock<Result<Functions>> = LazyLock::new(|| {
        load().map_err(|error| {
            let hint = "ZLUDA_UCX_LIBRARY names its libucp.so.0";
            Error::System(format!("cannot load UCX: {error}. {hint}"))
        })
    });
    FOUND.as_ref().map_err(Error::clone)
}

/// Whether the user has set one of UCX's own variables, which then wins over our choice.
pub fn is_set(name: &CStr) -> bool {
    std::env::var_os(format!("UCX_{}", name.to_string_lossy())).is_some()
}

fn packaged() -> Option<PathBuf> {
    let own = ptx_service::file_at(packaged as *const () as usize)?;
    Some(own.with_file_name("ucx").join(NAME)).filter(|file| file.is_file())
}

fn load() -> std::result::Result<Functions, libloading::Error> {
    let flags = RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: the library is UCX, whose header gave the signatures, and it is never unloaded.
    unsafe {
        // A process can hold only one UCX, since its parts find each other by name.
        if let Ok(programs_own) = Library::open(Some(NAME), flags | libc::RTLD_NOLOAD) {
            return Functions::find(&programs_own);
        }
        let named = std::env::var_os("ZLUDA_UCX_LIBRARY").filter(|path| !path.is_empty());
        let packaged = packaged().filter(|_| named.is_none());
        let is_packaged = packaged.is_some();
        let path = named.or(packaged.map(Into::into)).unwrap_or(NAME.into());
        let library = Library::open(Some(path), flags)?;
        library.get::<unsafe extern "C" fn()>(b"ucs_debug_disable_signals")?();
        type Set = unsafe extern "C" fn(*const c_char, *const c_char) -> ucs_status_t;
        let set = library.get::<Set>(b"ucs_global_opts_set_value")?;
        // UCX logs to the standard output, and its modules for GPUs would take our driver for NVIDIA's.
        let modules = if is_packaged {
            c"cma"
        } else {
            c"^cuda,rocm,ze"
        };
        for (name, value) in [
            (c"LOG_LEVEL", c"fatal"),
            (c"MEMTYPE_CACHE", c"n"),
            (c"MODULES", modules),
        ] {
            if !is_set(name) {
                set(name.as_ptr(), value.as_ptr());
            }
        }
        Functions::find(&library)
    }
}

impl Functions {
    pub fn check(&self, what: &str, status: ucs_status_t) -> Result {
        if status == ucs_status_t::UCS_OK {
            return Ok(());
        }
        // SAFETY: it gives a static text for any number.
        let why = unsafe { CStr::from_ptr((self.ucs_status_string)(status)) }.to_string_lossy();
        let hint = "UCX_LOG_LEVEL=diag says more";
        Err(Error::System(format!("UCX cannot {what}: {why} ({hint})")))
    }
}
