//! Ends the wait for a kernel that has stalled at a bad address.
//!
//! NVIDIA's driver notices that only when another context wants the GPU and the kernel's blocks don't end
//! within seconds. That would kill a valid kernel with such blocks too, so we *intrude* with a second logical
//! device only where it can do no harm, or where a *canary* shows a fault: a short kernel that starts on
//! some multiprocessors, but never ends on those that have stalled.

use super::Movers;
use super::line::{Line, STACK_BYTES};
use crate::choice;
use crate::device::Shared;
use crate::gpu::Gpu;
use crate::timeline::Timeline;
use backend_api::{Memory, MemoryKind, Result, exit, thread};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A stream that has made no progress for so long is looked into, and again after each such time.
pub const SUSPICIOUS: Duration = Duration::from_secs(1);
/// A canary that runs at all takes a few milliseconds.
const CANARY_TIME: Duration = Duration::from_secs(1);
/// Enough blocks to reach every multiprocessor.
const CANARY_BLOCKS: u32 = 1024;

/// A canary that can't start leaves us in doubt. After so long the user is told.
const LONG: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(10);

static WATCH: OnceCell<Watch> = OnceCell::new();

struct Watch {
    shared: &'static Shared,
    is_looking: AtomicBool,
    has_warned: AtomicBool,
    /// Set during an intrusion that counts on there being none.
    bars_loops: AtomicBool,
    /// The timelines that have had a kernel with a loop.
    looping: Mutex<Vec<Weak<Timeline>>>,
    intruder: OnceCell<(Arc<Line>, Movers)>,
}

pub fn watch(shared: &'static Shared) {
    if shared.gpu.support.properties.vendor_id == crate::support::NVIDIA {
        WATCH.get_or_init(|| Watch {
            shared,
            is_looking: false.into(),
            has_warned: false.into(),
            bars_loops: false.into(),
            looping: Mutex::default(),
            intruder: OnceCell::new(),
        });
    }
}

/// Called once a timeline says that it may run loops, and before such a kernel is submitted.
pub fn admit_loops(timeline: &Arc<Timeline>, is_first: bool) {
    let Some(watch) = WATCH.get() else { return };
    if is_first {
        let mut looping = watch.looping.lock();
        if looping.len() == looping.capacity() {
            looping.retain(|it| it.strong_count() > 0);
        }
        looping.push(Arc::downgrade(timeline));
    }
    while watch.bars_loops.load(SeqCst) {
        std::thread::sleep(PAUSE);
    }
}

/// Returns at once. A stall then shows as a lost device.
pub fn look_into() {
    let Some(watch) = WATCH.get().filter(|it| !it.is_looking.swap(true, SeqCst)) else {
        return;
    };
    let look = || {
        if let Err(error) = watch.look() {
            log::debug!("the look for a stalled kernel ended: {error}");
        }
        watch.is_looking.store(false, SeqCst);
    };
    if thread::spawn("zluda-stall", STACK_BYTES, look).is_err() {
        watch.is_looking.store(false, SeqCst);
    }
}

impl Watch {
    fn look(&self) -> Result<()> {
        let gpu = self.shared.gpu;
        self.intrude_if_harmless()?;
        let line = Line::on(gpu, gpu.quietest_channel())?;
        let sign = Arc::new(self.shared.allocate(MemoryKind::Pinned, 4)?);
        <dyn Memory>::write(&*sign, 0, &[0; 4])?;
        let address = self.shared.space.on_device(sign.address());
        self.shared.movers.mark(&line, address, CANARY_BLOCKS)?;
        line.keep(sign.clone());
        line.close();
        let (end, born, mut started) = (line.end()?, Instant::now(), None);
        let mut turn = Instant::now();
        while !end.is_past()? {
            if started.is_none() && <dyn Memory>::poll(&*sign, 0)? != 0 {
                started = Some(Instant::now());
            }
            if turn.elapsed() > CANARY_TIME {
                match started.is_some_and(|at: Instant| at.elapsed() > CANARY_TIME) {
                    true => self.intrude()?,
                    false => self.intrude_if_harmless()?,
                }
                turn = Instant::now();
            }
            if started.is_none() && born.elapsed() > LONG && !self.has_warned.swap(true, SeqCst) {
                log::error!(
                    "a kernel has filled {} for {LONG:?}; if it has used a bad address, it will never end",
                    gpu.support.name
                );
            }
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// Without loops, blocks end at once and make way for another context.
    fn intrude_if_harmless(&self) -> Result<()> {
        let may_run_loops = || {
            let looping = self.looping.lock().clone();
            looping
                .iter()
                .filter_map(Weak::upgrade)
                .any(|it| it.may_run_loops())
        };
        self.bars_loops.store(true, SeqCst);
        let result = if may_run_loops() {
            Ok(())
        } else {
            self.intrude()
        };
        self.bars_loops.store(false, SeqCst);
        result
    }

    fn intrude(&self) -> Result<()> {
        let (line, movers) = self.intruder.get_or_try_init(|| {
            let _pass = exit::pass()?;
            let twin = Gpu::new(choice::twin(self.shared.gpu.support)?)?;
            Ok::<_, backend_api::Error>((Line::new(twin)?, Movers::new(twin)))
        })?;
        movers.mark(line, 0, 0)?;
        line.finish(&|| false).map(drop)
    }
}
