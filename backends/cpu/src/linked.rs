//! Loads a kernel with the system's dynamic linker, through which debuggers and profilers know its name.

use crate::kernel::{Home, failed};
use crate::mapping::memory_file;
use crate::system;
use backend_api::Result;
use libloading::Library;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

pub fn link(code: &[u8], names: [&str; 2]) -> Result<(Home, [u64; 2])> {
    // The temporary folder may be missing, full or closed to programs. The linker knows a library by
    // its path, so a descriptor in that path must not be reused.
    let (library, file) = open_from_disk(code)
        .map(|library| (library, None))
        .or_else(|_| open_from_memory(code))?;
    // SAFETY: only the address is taken.
    let find = |name: &str| unsafe {
        library
            .get::<*const u8>(name.as_bytes())
            .map(|it| *it as u64)
    };
    let addresses = [
        find(names[0]).map_err(failed)?,
        find(names[1]).map_err(failed)?,
    ];
    Ok((Box::new((library, file)), addresses))
}

/// Debuggers and profilers read a library's file, `perf` even after the program has ended.
pub static KEEP_FILES: LazyLock<bool> = LazyLock::new(|| {
    let is_set =
        |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
    let traced =
        system::number("/proc/self/status", "TracerPid").is_some_and(|tracer| tracer > 0.0);
    traced || is_set("PERF_BUILDID_DIR") || is_set("ZLUDA_KEEP_KERNELS")
});

fn open_from_disk(code: &[u8]) -> Result<Library> {
    let mut file = tempfile::Builder::new()
        .prefix("zluda-kernel-")
        .suffix(".so")
        .rand_bytes(12)
        .tempfile()
        .map_err(failed)?;
    file.write_all(code).map_err(failed)?;
    // SAFETY: a compiled kernel has no code that runs when it is loaded or unloaded.
    let library = unsafe { Library::new(file.path()) }.map_err(failed)?;
    file.disable_cleanup(*KEEP_FILES);
    Ok(library)
}

fn open_from_memory(code: &[u8]) -> Result<(Library, Option<File>)> {
    let mut file = memory_file(c"zluda-kernel", 0)?;
    file.write_all(code).map_err(failed)?;
    // Not `self`, which to a debugger is the debugger.
    let process = std::fs::canonicalize("/proc/self").map_err(failed)?;
    // SAFETY: as above.
    let library = unsafe { Library::new(process.join(format!("fd/{}", file.as_raw_fd()))) }
        .map_err(failed)?;
    Ok((library, Some(file)))
}
