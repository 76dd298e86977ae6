//! What is known of the time that launches take.
//!
//! A system's watchdog times a whole submission. So where there is one, a launch shares a submission only if an earlier
//! launch was quick that must have done as much work.

use backend_api::Launch;
use parking_lot::Mutex;
use ptx_abi::vulkan::Loops;
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A launch is quick if it has been seen to end this soon.
pub const QUICK: Duration = Duration::from_millis(20);
/// A kernel forgets its launches when it has had this many kinds.
const MOST_KINDS: usize = 1024;

/// Of launches that are alike.
pub struct Pace {
    pub has_loops: bool,
    is_repeatable: bool,
    /// A bound on the time of a launch, or 0 if none has been quick.
    milliseconds: AtomicU32,
}

impl Pace {
    fn new(loops: &Loops, is_repeatable: bool) -> Arc<Self> {
        Arc::new(Self {
            has_loops: *loops != Loops::None,
            is_repeatable,
            milliseconds: 0.into(),
        })
    }

    /// A bound, if it is quick.
    pub fn milliseconds(&self) -> Option<u32> {
        Some(self.milliseconds.load(Relaxed)).filter(|&it| it > 0)
    }

    pub fn note(&self, time: Duration) {
        if self.is_repeatable && time < QUICK {
            self.milliseconds
                .store(time.as_millis() as u32 + 1, Relaxed);
        }
    }
}

/// Of all launches of a kernel.
pub enum Paces {
    One(Arc<Pace>),
    ByKind(Loops, Mutex<FxHashMap<u64, Arc<Pace>>>),
}

impl Paces {
    pub fn new(loops: &Loops, has_time_limit: bool) -> Self {
        match has_time_limit && *loops != Loops::ByData {
            true => Self::ByKind(loops.clone(), Mutex::default()),
            false => Self::One(Pace::new(loops, !has_time_limit)),
        }
    }

    pub fn of(&self, launch: &Launch<'_>) -> Arc<Pace> {
        let (loops, mut known) = match self {
            Self::One(pace) => return pace.clone(),
            Self::ByKind(loops, known) => (loops, known.lock()),
        };
        let mut kind = FxHasher::default();
        if let Loops::ByArguments(offsets) = loops {
            (launch.grid, launch.block).hash(&mut kind);
            for &offset in offsets {
                let bytes = launch.arguments.iter().skip(offset as usize).take(4);
                bytes.for_each(|byte| byte.hash(&mut kind));
            }
        } else {
            let sizes = launch.grid.iter().chain(&launch.block);
            let threads: u128 = sizes.map(|&it| u128::from(it)).product();
            threads.checked_ilog2().hash(&mut kind);
        }
        if known.len() >= MOST_KINDS {
            known.clear();
        }
        let pace = known.entry(kind.finish());
        pace.or_insert_with(|| Pace::new(loops, true)).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the second launch counts as quick, after the first was.
    fn carries_over(loops: Loops, has_time_limit: bool, blocks: u32, arguments: [u8; 8]) -> bool {
        let launch = |blocks, arguments| Launch {
            grid: [blocks, 1, 1],
            block: [64, 1, 1],
            shared_bytes: 0,
            stack_bytes: 0,
            cooperative: false,
            arguments,
        };
        let paces = Paces::new(&loops, has_time_limit);
        paces.of(&launch(8, &[0; 8])).note(Duration::ZERO);
        paces
            .of(&launch(blocks, &arguments))
            .milliseconds()
            .is_some()
    }

    #[test]
    fn only_a_launch_with_no_more_work_counts_as_quick() {
        let (counted, second) = (|| Loops::ByArguments(vec![4]), [0, 0, 0, 0, 0, 0, 0, 1]);
        assert!(carries_over(counted(), true, 8, [1, 1, 1, 1, 0, 0, 0, 0]));
        assert!(!carries_over(counted(), true, 8, second));
        assert!(!carries_over(counted(), true, 1, [0; 8]));
        assert!(carries_over(Loops::None, true, 9, second));
        assert!(!carries_over(Loops::None, true, 800, [0; 8]));
        assert!(!carries_over(Loops::ByData, true, 8, [0; 8]));
        assert!(carries_over(Loops::ByData, false, 800, second));
    }
}
