//! Decides when a large kernel runs as a *draft*: code that compiles several times faster than tuned code,
//! serves every shape of block, and runs several times slower.
//!
//! A kernel is on *trial* while its launches are short. Once they add up to a few hundredths of the time
//! that tuning takes, it is tuned in the background.

use crate::device::Device;
use crate::settings::{Drafts, SETTINGS};
use parking_lot::Mutex;
use ptx_abi::{CompileOptions, KernelSource, Target};
use ptx_service::{Compiler, Mark};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A smaller kernel is tuned in a tenth of a second.
const LEAST_BYTES: usize = 16 << 10;
/// Tuning takes about 10 µs for each byte of PTX.
const BUDGET_NANOSECONDS_PER_BYTE: u64 = 300;
/// So long a piece of one launch shows real work, and ends the trial.
const LONG_PIECE: Duration = Duration::from_millis(2);
/// That launch may be the last. If it overruns the budget by this much, later runs skip the trial.
const COSTLY_OVERRUN: u64 = 10;
const MOST_THREADS: u64 = 1 << 16;
/// A program may queue a great deal of work before the first of it has been timed.
const MOST_WAITING_LAUNCHES: usize = 64;
const MOST_SHAPES: usize = 64;

pub(super) struct Trial {
    budget_nanoseconds: u64,
    used_nanoseconds: AtomicU64,
    is_over: AtomicBool,
    /// Set while the kernel has earned tuned code that the program may end without.
    owes_tuning: Mark,
    shapes: Mutex<FxHashMap<CompileOptions, Tuning>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tuning {
    NotBegun,
    Begun,
    Done,
}

pub(super) fn has_drafts(device: &Device) -> bool {
    // Eager loading promises that no launch has to wait for the compiler.
    device.info().abilities.drafts && SETTINGS.drafts != Drafts::Never && !SETTINGS.eager_loading
}

pub(super) fn suits(source: &KernelSource) -> bool {
    SETTINGS.drafts == Drafts::Always || bytes(source) >= LEAST_BYTES
}

fn bytes(source: &KernelSource) -> usize {
    source.functions.iter().map(|it| it.text.len()).sum()
}

impl Trial {
    pub fn new(source: &KernelSource, owes_tuning: Mark) -> Self {
        Self {
            budget_nanoseconds: BUDGET_NANOSECONDS_PER_BYTE * bytes(source) as u64,
            used_nanoseconds: 0.into(),
            is_over: owes_tuning.is_set().into(),
            owes_tuning,
            shapes: Mutex::default(),
        }
    }

    #[inline]
    pub fn admits(&self, threads: u64, waiting_launches: impl FnOnce() -> usize) -> bool {
        let is_light = || threads <= MOST_THREADS && waiting_launches() <= MOST_WAITING_LAUNCHES;
        SETTINGS.drafts == Drafts::Always || !self.is_over.load(Relaxed) && is_light()
    }

    pub fn end(&self) {
        self.is_over.store(true, Relaxed);
    }

    pub fn spend(&self, piece: Duration) {
        let time = piece.as_nanos() as u64;
        let before = self.used_nanoseconds.fetch_add(time, Relaxed);
        if piece >= LONG_PIECE {
            self.end();
        }
        let is_costly =
            (before..before + time).contains(&(COSTLY_OVERRUN * self.budget_nanoseconds));
        if is_costly && SETTINGS.drafts != Drafts::Always {
            self.owes_tuning.set(true);
        }
    }

    /// Whether a launch should ask the compiler for its tuned code, which as a rule is in the cache then.
    pub fn is_tuned(
        self: &Arc<Self>,
        compiler: &Compiler,
        source: impl Fn() -> Option<KernelSource>,
        target: &Target,
        options: CompileOptions,
    ) -> bool {
        let mut shapes = self.shapes.lock();
        if SETTINGS.drafts == Drafts::Always {
            return false;
        }
        let is_due = self.used_nanoseconds.load(Relaxed) > self.budget_nanoseconds;
        if shapes.len() == MOST_SHAPES && !shapes.contains_key(&options) {
            return is_due;
        }
        let tuning = shapes.entry(options).or_insert_with(|| {
            match source().is_some_and(|source| compiler.has(&source, target, &options)) {
                true => Tuning::Done,
                false => Tuning::NotBegun,
            }
        });
        if *tuning == Tuning::NotBegun && is_due {
            self.owes_tuning.set(true);
            let trial = self.clone();
            let done = move || trial.finish_tuning(options);
            let has_begun =
                source().is_some_and(|it| compiler.compile_aside(it, target, options, done));
            *tuning = if has_begun {
                Tuning::Begun
            } else {
                Tuning::Done
            };
        }
        *tuning == Tuning::Done
    }

    fn finish_tuning(&self, options: CompileOptions) {
        let mut shapes = self.shapes.lock();
        shapes.insert(options, Tuning::Done);
        if !shapes.values().any(|&it| it == Tuning::Begun) {
            self.owes_tuning.set(false);
        }
    }
}
