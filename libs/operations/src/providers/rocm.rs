//! What the providers that use ROCm's libraries share.

use crate::{Queue, Result};
use cuda_types::{CUstream, CUstream_flags};
use library_runtime::host_work::{HostWork, Job};
pub(super) use library_runtime::rocm::{functions, open};
use library_runtime::rocm::{home_of, setting};
use library_runtime::{PerContext, answer, unobserved};
use std::ffi::c_void;
use std::path::Path;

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

/// Whether the library with this function has kernels for the GPU: where its variable says, or else in a
/// folder beside it.
pub fn serves(function: *const c_void, folder: &str, variable: &str, gpu: &str) -> bool {
    let beside = || {
        Some(
            home_of(function.addr())?
                .0
                .canonicalize()
                .ok()?
                .with_file_name(folder),
        )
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
