//! A kernel's machine code on one device, compiled when it is first needed.

use super::Code;
use super::function::Preferences;
use super::source::Failure;
use super::trial::{self, Trial};
use super::waiting::Waiting;
use crate::device::Device;
use crate::error::OrCuda;
use crate::settings::SETTINGS;
use crate::{Result, activity, driver};
use backend_api::{Kernel, KernelResources};
use parking_lot::Mutex;
use ptx_abi::{CompileOptions, CompiledKernel, KernelInfo};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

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
    draft: OnceLock<Loaded>,
    /// `None` for a kernel that has no draft.
    trial: OnceLock<Option<Arc<Trial>>>,
    overflowing: OnceLock<Loaded>,
    /// With all shared memory on the device, and not.
    folded: [OnceLock<Loaded>; 2],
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
        if shape.is_some_and(|it| it.in_slices && !it.folds) {
            return (&self.in_slices, shape);
        }
        if shape.is_some_and(|it| it.draft) {
            return (&self.draft, shape);
        }
        if shape.is_some_and(|it| it.ragged && !it.overflows && !it.folds) {
            return (&self.ragged, shape);
        }
        let fits = |slot: &&OnceLock<Loaded>| slot.get().is_none_or(|loaded| loaded.shape == shape);
        let specialised = shape.filter(|it| !it.ragged);
        match specialised.and_then(|_| self.specialised.iter().find(fits)) {
            Some(slot) => (slot, shape),
            None if let Some(CompileOptions {
                folds: true,
                overflows,
                ..
            }) = shape =>
            {
                let any = CompileOptions {
                    folds: true,
                    overflows,
                    ..CompileOptions::IN_SLICES
                };
                (&self.folded[usize::from(overflows)], Some(any))
            }
            None if shape.is_some_and(|it| it.overflows) => {
                (&self.overflowing, Some(CompileOptions::OVERFLOWING))
            }
            None => (&self.general, None),
        }
    }

    /// Whether a launch should make do with the general code, which a query of attributes has loaded.
    pub fn general_will_do(&self, threads: u64, block_threads: u32) -> bool {
        if self.general.get().is_none() || self.trial_threads.load(Relaxed) >= TRIAL_THREADS {
            return false;
        }
        let threads = threads.clamp(LEAST_THREADS, TRIAL_THREADS);
        let fits = |code: &Loaded| block_threads <= code.resources.max_threads;
        self.trial_threads.fetch_add(threads, Relaxed) + threads < TRIAL_THREADS
            && self.general.get().is_some_and(fits)
    }

    pub fn any(&self) -> Option<&Loaded> {
        let tuned = self.general.get().or(self.specialised[0].get());
        tuned.or(self.draft.get())
    }

    #[inline(always)]
    fn trial(&self, code: &Code, index: usize, device: &Device) -> Option<&Arc<Trial>> {
        let start = || {
            trial::has_drafts(device).then_some(())?;
            let source = code.source_if_valid(index).filter(trial::suits)?;
            let mark = driver::get().ok()?.compiler.mark(&source);
            Some(Arc::new(Trial::new(&source, mark)))
        };
        self.trial.get_or_init(start).as_ref()
    }

    pub fn end_trial(&self, code: &Code, index: usize, device: &Device) {
        if let Some(trial) = self.trial(code, index, device) {
            trial.end();
        }
    }

    /// The cheapest code that has the general code's resources.
    pub fn for_queries(&self, code: &Arc<Code>, index: usize, device: &Device) -> Result<&Loaded> {
        let is_draft = self.general.get().is_none() && self.trial(code, index, device).is_some();
        self.get(
            code,
            index,
            device,
            is_draft.then_some(CompileOptions::DRAFT),
        )
    }

    /// Like [`Self::get`], but gives the draft rather than compile tuned code for a kernel on trial.
    #[inline(always)]
    pub fn for_launch(
        &self,
        code: &Arc<Code>,
        index: usize,
        device: &Device,
        shape: Option<CompileOptions>,
        threads: u64,
    ) -> Result<&Loaded> {
        let waiting = || (self.draft.get()).map_or(0, |draft| draft.kernel.waiting_launches());
        let is_draft = self.trial(code, index, device).is_some_and(|trial| {
            trial.admits(threads, waiting) && !self.has_tuned(code, index, device, shape, trial)
        });
        let shape = if is_draft {
            Some(CompileOptions::DRAFT)
        } else {
            shape
        };
        self.get(code, index, device, shape)
    }

    /// Whether code for the shape is loaded, or in the cache.
    #[cold]
    fn has_tuned(
        &self,
        code: &Code,
        index: usize,
        device: &Device,
        shape: Option<CompileOptions>,
        trial: &Arc<Trial>,
    ) -> bool {
        let (slot, shape) = self.slot(shape);
        let source = || code.source_if_valid(index);
        let (target, options) = (&device.info().target, shape.unwrap_or_default());
        slot.get().is_some()
            || driver::get().is_ok_and(|it| trial.is_tuned(&it.compiler, source, target, options))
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
        let shape = shape.filter(|it| specialises || it.ragged || it.overflows || it.folds);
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
            let (start, mut waiting) = (Instant::now(), None);
            let compiled = compiler.compile_with_others(&source, target, &options, || {
                waiting = Some(Waiting::start());
                code.guesses(index, device, shape)
            });
            if waiting.is_some() || !compiler.has_cache() {
                activity::note_compile(source.name(), start.elapsed());
            }
            compiled
        });
        let compiled = compiled.map_err(|error| {
            let is_final = error.kind.is_final();
            let failure = Failure::from(error);
            *refusal = is_final.then(|| failure.clone());
            failure.report()
        })?;
        let loaded = Loaded::new(compiled, shape, device)?;
        if let Some(Some(trial)) = self
            .trial
            .get()
            .filter(|_| shape.is_some_and(|it| it.draft))
        {
            let trial = trial.clone();
            (loaded.kernel).report_time(Box::new(move |time| trial.spend(time)));
        }
        Ok(slot.get_or_init(|| loaded))
    }
}

impl Loaded {
    fn new(
        compiled: CompiledKernel,
        shape: Option<CompileOptions>,
        device: &Device,
    ) -> Result<Self> {
        super::newer::admit(&compiled.info)?;
        let kernel = device.backend.load(&compiled).or_cuda()?;
        Ok(Self {
            shape,
            info: compiled.info,
            resources: kernel.resources(),
            kernel: kernel.into(),
        })
    }

    /// All of a block's shared memory.
    pub fn shared_bytes(&self, dynamic: u32) -> u32 {
        self.info.dynamic_shared_offset.saturating_add(dynamic)
    }

    /// The part of it that the device holds.
    #[inline]
    pub fn fast_shared_bytes(&self, dynamic: u32) -> u32 {
        let most = self.info.fast_shared_bytes.unwrap_or(u32::MAX);
        self.shared_bytes(dynamic).min(most)
    }

    /// Whether a launch needs code that keeps the rest in a buffer.
    #[inline]
    pub fn overflows(&self, dynamic: u32, device: &Device) -> bool {
        self.shared_bytes(dynamic) > device.info().limits.shared_bytes_per_block
    }
}
