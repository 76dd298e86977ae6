//! The private table through which CUDA 13's runtime on Windows loads the real one, `libs/cudart`.

use crate::entry::guard;
use crate::prelude::*;
use cuda_private::TableId;
use libloading::Library;
use library_catalogue::windows::RUNTIME;
use zluda_core::diagnostics;

pub const ID: TableId = 0xdd9e98a4_f4104844_99b0e2ae_b7b432b5_u128.to_be_bytes();

#[repr(C)]
pub struct Table {
    bytes: usize,
    load: unsafe extern "system" fn(*const std::ffi::c_char, *mut usize, *mut usize) -> CUresult,
    unload: extern "system" fn(usize) -> CUresult,
}

pub static TABLE: Table = Table {
    bytes: size_of::<Table>(),
    load,
    unload,
};

/// Gives the library's one entry point, and a token for `unload`. It comes before `cuInit`.
unsafe extern "system" fn load(
    name: *const std::ffi::c_char,
    entry: *mut usize,
    token: *mut usize,
) -> CUresult {
    guard("loading the runtime", || {
        // SAFETY: the runtime passes a string and two places.
        let (name, entry, token) = unsafe { (Text::new(name), Out::new(entry), Out::new(token)) };
        valid(name.is_some_and(|name| name.get().eq_ignore_ascii_case(RUNTIME)))?;
        crate::process::watch();
        let driver = win32::module::file_at(load as _).ok_or(Error::OPERATING_SYSTEM)?;
        // SAFETY: it is our own library, whose start runs nothing. Only the function's address is taken.
        let found =
            unsafe { Library::new(driver.with_file_name(RUNTIME)) }.and_then(|library| unsafe {
                std::mem::ManuallyDrop::new(library)
                    .get::<*const c_void>(b"__cudaGetProcAddress")
                    .map(|it| it.addr())
            });
        entry.set(found.map_err(|error| {
            diagnostics::report(format_args!(
                "CUDA 13 needs our {RUNTIME} beside {}: {error}",
                driver.display()
            ));
            Error::FILE_NOT_FOUND
        })?)?;
        token.set(1)
    })
}

/// Other runtimes in the process share the library, so it stays.
extern "system" fn unload(_token: usize) -> CUresult {
    Ok(())
}
