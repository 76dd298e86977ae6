//! Loads a kernel: by itself, or under a debugger or a profiler as a library.

use crate::image;
use backend_api::{Error, Kernel, KernelResources, Result, TimeReport};
use ptx_abi::cpu::{Entry, NEEDS_SUFFIX, Needs, VERSION};
use ptx_abi::{CompiledKernel, KernelInfo};
use std::any::Any;
use std::sync::{Arc, OnceLock};

pub struct CpuKernel(pub Arc<Code>);

pub struct Code {
    pub entry: Entry,
    pub needs: Needs,
    pub info: KernelInfo,
    /// If it was compiled for `zluda sanitize`.
    pub checks: Option<Arc<sanitizer::Kernel>>,
    pub time_report: OnceLock<TimeReport>,
    _memory: Home,
}

/// What keeps the code in memory.
pub type Home = Box<dyn Any + Send + Sync>;

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot load a kernel: {error}"))
}

impl CpuKernel {
    pub fn load(kernel: &CompiledKernel) -> Result<Self> {
        let symbol = &kernel.info.symbol;
        let of_needs = format!("{symbol}{NEEDS_SUFFIX}");
        let names = [symbol.as_str(), &of_needs];
        let (memory, [entry, needs]) = place(&kernel.code, names)?;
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
            checks: sanitizer::Kernel::new(&kernel.info),
            time_report: OnceLock::new(),
            _memory: memory,
        })))
    }
}

/// Puts the code in memory, and gives the addresses of these symbols.
fn place(code: &[u8], names: [&str; 2]) -> Result<(Home, [u64; 2])> {
    let map = || image::map(code, names).map(|(pages, found)| (Box::new(pages) as Home, found));
    #[cfg(unix)]
    return match (!*crate::linked::KEEP_FILES).then(map).flatten() {
        Some(mapped) => Ok(mapped),
        None => crate::linked::link(code, names),
    };
    #[cfg(windows)]
    map().ok_or_else(|| failed("it cannot be mapped"))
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
