//! Loads a kernel: by itself, or under a debugger or a profiler as a library.

use crate::mapping::memory_file;
use crate::{host, image};
use backend_api::{Error, Kernel, KernelResources, Result, TimeReport};
use libloading::Library;
use ptx_abi::cpu::{Entry, NEEDS_SUFFIX, Needs, VERSION};
use ptx_abi::{CompiledKernel, KernelInfo};
use std::any::Any;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::{Arc, LazyLock, OnceLock};

pub struct CpuKernel(pub Arc<Code>);

pub struct Code {
    pub entry: Entry,
    pub needs: Needs,
    pub info: KernelInfo,
    pub time_report: OnceLock<TimeReport>,
    _memory: Box<dyn Any + Send + Sync>,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot load a kernel: {error}"))
}

impl CpuKernel {
    pub fn load(kernel: &CompiledKernel) -> Result<Self> {
        let symbol = &kernel.info.symbol;
        let of_needs = format!("{symbol}{NEEDS_SUFFIX}");
        let names = [symbol.as_str(), &of_needs];
        let mapped = (!*KEEP_FILES).then(|| image::map(&kernel.code, names));
        let (memory, [entry, needs]) = match mapped.flatten() {
            Some((pages, addresses)) => (Box::new(pages) as _, addresses),
            None => link(&kernel.code, names)?,
        };
        let needs = needs as *const Needs;
        // SAFETY: the emitter gives these symbols these types, and the version comes first in any.
        let (entry, needs) = unsafe {
            if (*needs).version != VERSION {
                return Err(failed("it was compiled by another version"));
            }
            (std::mem::transmute::<usize, Entry>(entry as usize), *needs)
        };
        Ok(Self(Arc::new(Code {
            entry,
            needs,
            info: kernel.info.clone(),
            time_report: OnceLock::new(),
            _memory: memory,
        })))
    }
}

/// Loads it with the system's dynamic linker, through which debuggers and profilers know its name.
fn link(code: &[u8], names: [&str; 2]) -> Result<(Box<dyn Any + Send + Sync>, [u64; 2])> {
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
static KEEP_FILES: LazyLock<bool> = LazyLock::new(|| {
    let is_set =
        |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
    let traced = host::number("/proc/self/status", "TracerPid").is_some_and(|tracer| tracer > 0.0);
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

impl Kernel for CpuKernel {
    fn resources(&self) -> KernelResources {
        KernelResources {
            registers: 32,
            local_bytes: self.0.info.local_bytes,
            max_threads: 1024,
        }
    }

    fn report_time(&self, to: TimeReport) {
        self.0.time_report.get_or_init(|| to);
    }

    /// Each of them holds the code.
    fn waiting_launches(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// A core has no limit of its own.
    fn resident_blocks(&self, _threads: u32, _shared_bytes: u32) -> u32 {
        u32::MAX
    }
}
