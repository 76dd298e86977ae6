//! Decides when a large kernel runs as a *draft*: code that compiles several times faster than tuned code,
//! serves every shape of block, and runs several times slower.
//!
//! A kernel is on *trial* until its draft has run for a few hundredths of the time that tuning would take.

use crate::device::Device;
use crate::settings::{Drafts, SETTINGS};
use parking_lot::Mutex;
use ptx_abi::{CompileOptions, KernelSource};
use ptx_service::Mark;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A smaller kernel is tuned in a tenth of a second.
const LEAST_BYTES: usize = 16 << 10;
/// Tuning takes about 10 µs for each byte of PTX.
const BUDGET_NANOSECONDS_PER_BYTE: u64 = 300;
/// One long launch can overrun the budget. If by this much, later runs of the program skip the trial.
const COSTLY_OVERRUN: u64 = 10;
const MOST_THREADS: u64 = 1 << 16;
/// A program may queue a great deal of work before the first of it has been timed.
const MOST_WAITING_LAUNCHES: usize = 64;
const MOST_SHAPES: usize = 64;

pub(super) struct Trial {
    budget_nanoseconds: u64,
    used_nanoseconds: AtomicU64,
    is_over: AtomicBool,
    was_costly: Mark,
    /// Those for which the cache has been searched.
    shapes: Mutex<Vec<Option<CompileOptions>>>,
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
    pub fn new(source: &KernelSource, was_costly: Mark) -> Self {
        Self {
            budget_nanoseconds: BUDGET_NANOSECONDS_PER_BYTE * bytes(source) as u64,
            used_nanoseconds: 0.into(),
            is_over: was_costly.is_set().into(),
            was_costly,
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

    pub fn spend(&self, time: Duration) {
        let time = time.as_nanos() as u64;
        let before = self.used_nanoseconds.fetch_add(time, Relaxed);
        if before + time > self.budget_nanoseconds {
            self.end();
        }
        let is_costly =
            (before..before + time).contains(&(COSTLY_OVERRUN * self.budget_nanoseconds));
        if is_costly && SETTINGS.drafts != Drafts::Always {
            self.was_costly.set();
        }
    }

    /// Whether the cache is still to be searched for tuned code of this shape.
    pub fn first_meets(&self, shape: Option<CompileOptions>) -> bool {
        let mut shapes = self.shapes.lock();
        let is_new = shapes.len() < MOST_SHAPES && !shapes.contains(&shape);
        shapes.extend(is_new.then_some(shape));
        is_new && SETTINGS.drafts != Drafts::Always
    }
}
