//! Finds and opens ROCm's libraries, and what their providers share.

use crate::{Queue, Result};
use cuda_types::{CUstream, CUstream_flags};
use libloading::Library;
use library_runtime::host_work::{HostWork, Job};
use library_runtime::{PerContext, answer, unobserved};
use std::env;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Declares the table of a library's functions, and how to fill it.
macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        impl Api {
            /// The library stays loaded for good.
            fn load(library: libloading::Library) -> Option<Self> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the signatures are those of its header.
                Some(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }.ok()?,)* })
            }
        }
    };
}
pub(super) use functions;

pub const SUCCESS: u32 = 0;

pub type Object = usize;

/// One of a library's objects, with the function that destroys it.
pub struct Owned(pub usize, unsafe extern "C" fn(usize) -> u32);

impl Owned {
    /// # Safety
    /// `destroy` is for what `create` makes.
    pub unsafe fn new(
        destroy: unsafe extern "C" fn(usize) -> u32,
        create: impl FnOnce(*mut usize) -> u32,
    ) -> Option<Self> {
        let mut object = 0;
        (create(&raw mut object) == SUCCESS).then(|| Self(object, destroy))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the promise of `new`.
        unsafe { self.1(self.0) };
    }
}

/// Runs a job that asks a library something, on an idle stream of ours, and waits for its answer.
pub fn ask(
    work: &HostWork,
    queue: &Queue,
    job: &impl Job,
    is_answered: impl Fn() -> bool,
) -> Result {
    static STREAMS: PerContext<CUstream> = PerContext::new();
    let (driver, flags) = (
        queue.device.driver,
        CUstream_flags::CU_STREAM_NON_BLOCKING.0,
    );
    // SAFETY: each call gets a place for its answer, or our own stream.
    unobserved(driver, || unsafe {
        let create = || answer(|stream| driver.cuStreamCreate(stream, flags));
        let (_, stream) = STREAMS.current(driver, None, create)?;
        work.submit(*stream, job, 1)?;
        // An idle stream runs host work at once. Waiting for one may also wait for others on its hardware queue.
        if !is_answered() {
            driver.cuStreamSynchronize(*stream)?;
        }
        Ok(())
    })
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The file that the variable names, else the loader's, else ROCm's.
pub fn open(name: &str, variable: &str) -> Option<Library> {
    // SAFETY: their initialisers only register their kernels with HIP.
    let load = |path: PathBuf| unsafe { Library::new(path) };
    if let Some(path) = setting(variable) {
        let report =
            |error| eprintln!("zluda: {variable} names a library that cannot be loaded: {error}");
        return load(path).map_err(report).ok();
    }
    let roots = setting("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
    let mut paths =
        std::iter::once(name.into()).chain(roots.map(|root| root.join("lib").join(name)));
    paths.find_map(|path| load(path).ok())
}

/// Whether the library with this function has kernels for the GPU: where its variable says, or else in a
/// folder beside it.
pub fn serves(function: *const c_void, folder: &str, variable: &str, gpu: &str) -> bool {
    let beside = || {
        // SAFETY: all zeros is a valid answer, and the name that the loader gives lasts as long as the library.
        let file = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(function, &raw mut found) != 0)
                .then(|| CStr::from_ptr(found.dli_fname))?
        };
        let file = Path::new(OsStr::from_bytes(file.to_bytes())).canonicalize();
        Some(file.ok()?.with_file_name(folder))
    };
    let kernels = setting(variable).or_else(beside);
    kernels.is_some_and(|kernels| has_kernels(&kernels, gpu, 3))
}

/// These libraries end the process when they find no kernels for a GPU, so we look first. Packagers put them
/// at various depths.
fn has_kernels(folder: &Path, gpu: &str, depth: u32) -> bool {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let is_ours = name.starts_with("TensileLibrary")
                && name.split(['_', '-', '.']).any(|word| word == gpu);
            is_ours || (depth > 0 && has_kernels(&entry.path(), gpu, depth - 1))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_gpus_that_have_kernels_are_served() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("5/library");
        std::fs::create_dir_all(&folder).unwrap();
        for name in [
            "TensileLibrary_lazy_gfx1100.dat",
            "Kernels.so-000-gfx1030.hsaco",
        ] {
            std::fs::write(folder.join(name), "").unwrap();
        }
        let served = ["gfx1100", "gfx110", "gfx1030"].map(|gpu| has_kernels(root.path(), gpu, 3));
        assert_eq!(served, [true, false, false]);
    }
}
