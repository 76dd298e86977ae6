//! A kernel's machine code on one device, compiled when it is first needed.

use super::Code;
use super::function::Preferences;
use super::source::Failure;
use crate::device::Device;
use crate::error::OrCuda;
use crate::settings::SETTINGS;
use crate::{Result, driver};
use backend_api::{Kernel, KernelResources};
use parking_lot::Mutex;
use ptx_abi::{CompileOptions, ErrorKind, KernelInfo};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A kernel that is launched with more shapes of block than this runs general code for the rest.
const MAX_SPECIALISED: usize = 4;
/// General code that is loaded anyway serves this many threads before a second compile pays.
const TRIAL_THREADS: u64 = 1 << 16;
/// A few threads may each work long, so every launch counts for at least so many.
const LEAST_THREADS: u64 = TRIAL_THREADS / 8;

pub(crate) struct Loaded {
    shape: Option<CompileOptions>,
    pub info: KernelInfo,
    pub resources: KernelResources,
    pub kernel: Arc<dyn Kernel>,
}

/// Code that is already there is found without a lock.
#[derive(Default)]
pub(super) struct Variants {
    general: OnceLock<Loaded>,
    specialised: [OnceLock<Loaded>; MAX_SPECIALISED],
    in_slices: OnceLock<Loaded>,
    ragged: OnceLock<Loaded>,
    trial_threads: AtomicU64,
    /// Held while compiling. It keeps a failure that trying again would only repeat.
    refusal: Mutex<Option<Failure>>,
    /// What `cuKernelSetAttribute` set, for all contexts of the device.
    pub preferences: Preferences,
}

impl Variants {
    /// Where the code for a shape is, or belongs.
    #[inline(always)]
    fn slot(&self, shape: Option<CompileOptions>) -> (&OnceLock<Loaded>, Option<CompileOptions>) {
        if shape.is_some_and(|it| it.in_slices) {
            return (&self.in_slices, shape);
        }
        if shape.is_some_and(|it| it.ragged) {
            return (&self.ragged, shape);
        }
        let fits = |slot: &&OnceLock<Loaded>| slot.get().is_none_or(|loaded| loaded.shape == shape);
        let specialised = shape.and_then(|_| self.specialised.iter().find(fits));
        specialised.map_or((&self.general, None), |slot| (slot, shape))
    }

    /// Whether a launch should make do with the general code, which a query of attributes has loaded.
    pub fn general_will_do(&self, grid: [u32; 3], block_threads: u32) -> bool {
        if self.general.get().is_none() || self.trial_threads.load(Relaxed) >= TRIAL_THREADS {
            return false;
        }
        let threads = grid.map(u64::from).into_iter();
        let threads = threads.fold(block_threads.into(), u64::saturating_mul);
        let threads = threads.clamp(LEAST_THREADS, TRIAL_THREADS);
        let fits = |code: &Loaded| block_threads <= code.resources.max_threads;
        self.trial_threads.fetch_add(threads, Relaxed) + threads < TRIAL_THREADS
            && self.general.get().is_some_and(fits)
    }

    pub fn any(&self) -> Option<&Loaded> {
        self.general.get().or(self.specialised[0].get())
    }

    #[inline(always)]
    pub fn get(
        &self,
        code: &Arc<Code>,
        index: usize,
        device: &Device,
        shape: Option<CompileOptions>,
    ) -> Result<&Loaded> {
        // Eager loading has compiled the general code, so that no launch has to wait.
        let specialises = device.info().abilities.specialise_on_block && !SETTINGS.eager_loading;
        let shape = shape.filter(|it| specialises || it.ragged);
        let (slot, wanted) = self.slot(shape);
        // Another thread may have filled an empty slot with another shape just now.
        if let Some(loaded) = slot.get().filter(|loaded| loaded.shape == wanted) {
            return Ok(loaded);
        }
        self.compile(code, index, device, shape)
    }

    #[cold]
    fn compile(
        &self,
        code: &Arc<Code>,
        index: usize,
        device: &Device,
        shape: Option<CompileOptions>,
    ) -> Result<&Loaded> {
        let mut refusal = self.refusal.lock();
        let (slot, shape) = self.slot(shape);
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        if let Some(failure) = &*refusal {
            return Err(failure.report());
        }
        let compiler = &driver::get()?.compiler;
        let source = code.program()?.kernel_source(index);
        let compiled = source.and_then(|source| {
            let (target, options) = (&device.info().target, shape.unwrap_or_default());
            compiler.compile_with_others(&source, target, &options, || {
                code.guesses(index, device, shape)
            })
        });
        let compiled = compiled.map_err(|error| {
            let is_final = !matches!(error.kind, ErrorKind::Internal | ErrorKind::CompilerMissing);
            let failure = Failure::from(error);
            *refusal = is_final.then(|| failure.clone());
            failure.report()
        })?;
        let kernel = device.backend.load(&compiled).or_cuda()?;
        Ok(slot.get_or_init(|| Loaded {
            shape,
            info: compiled.info,
            resources: kernel.resources(),
            kernel: kernel.into(),
        }))
    }
}

impl Loaded {
    /// All of a block's shared memory.
    pub fn shared_bytes(&self, dynamic: u32) -> u32 {
        self.info.dynamic_shared_offset.saturating_add(dynamic)
    }
}
