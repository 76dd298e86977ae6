//! Tells profilers of the program's calls, and of the device's work with its times. This is the driver's
//! side of [`cuda_private::activity`]. With no observer, each call and each piece of work reads one word.

mod clock;
mod origin;
mod pending;

pub use origin::{OpenCall, enter};
pub use pending::collect;

pub(crate) use origin::Errand;

use crate::{Error, Result};
use cuda_private::activity::{Name, Notice, Observer, Wishes, Work};
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const SEATS: usize = u8::BITS as usize;

static OBSERVERS: [OnceLock<Observer>; SEATS] = [const { OnceLock::new() }; _];
/// A byte for each topic, with a bit for each seat.
static WISHES: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Calls,
    Contexts,
    Kernels,
    Copies,
    Fills,
    Compiles,
}

/// The seats of some observers.
#[derive(Clone, Copy)]
pub(crate) struct Audience(u8);

#[inline(always)]
pub fn is_observed() -> bool {
    WISHES.load(Relaxed) != 0
}

pub fn attach(observer: Observer) -> Result<u32> {
    let free = (0..SEATS).find(|&seat| OBSERVERS[seat].set(observer).is_ok());
    free.map(|seat| seat as u32).ok_or(Error::OUT_OF_MEMORY)
}

pub fn wish(seat: u32, wishes: Wishes) {
    static CHANGING: Mutex<()> = Mutex::new(());
    let _changing = CHANGING.lock();
    let topics = [
        (Topic::Calls, wishes.calls),
        (Topic::Contexts, wishes.contexts),
        (Topic::Kernels, wishes.kernels),
        (Topic::Copies, wishes.copies),
        (Topic::Fills, wishes.fills),
        (Topic::Compiles, wishes.compiles),
    ];
    let mut all = WISHES.load(Relaxed).to_le_bytes();
    let bit = 1_u8.checked_shl(seat).unwrap_or(0);
    for (topic, is_wanted) in topics {
        all[topic as usize] = all[topic as usize] & !bit | (bit * u8::from(is_wanted));
    }
    WISHES.store(u64::from_le_bytes(all), Relaxed);
}

/// For a process that is ending, or a forked child. Safe in a signal handler.
pub(crate) fn stop() {
    WISHES.store(0, Relaxed);
}

impl Topic {
    fn of(work: &Work) -> Self {
        match work {
            Work::Kernel(_) => Self::Kernels,
            Work::Copy { .. } => Self::Copies,
            Work::Fill { .. } => Self::Fills,
        }
    }

    pub fn audience(self) -> Audience {
        Audience(WISHES.load(Relaxed).to_le_bytes()[self as usize])
    }
}

/// Whether each piece of work has to be submitted by itself, to be timed.
pub(crate) fn times_work() -> bool {
    let topics = [Topic::Kernels, Topic::Copies, Topic::Fills];
    topics.iter().any(|it| !it.audience().is_empty())
}

pub(crate) fn note_compile(kernel: &str, time: Duration) {
    let notice = Notice::Compiled(Name::new(kernel), time.as_nanos() as u64);
    Topic::Compiles.audience().tell(&notice);
}

impl Audience {
    fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn tell(self, notice: &Notice<'_>) {
        let seated = (0..SEATS).filter(|seat| self.0 >> seat & 1 == 1);
        (seated.filter_map(|seat| OBSERVERS[seat].get())).for_each(|observer| observer(notice));
    }
}
