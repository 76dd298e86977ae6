//! Lets a polling kernel run in its line's own queue, with later work right behind it.
//!
//! Most such kernels wait only for their own blocks, as those of scans and sorts do, and a trip to
//! [another queue](super::polling) and back takes as long as they run. Staying is safe if the queue holds up
//! no other, and other lines wait for its events on the host.
//!
//! A polling kernel gives up after a fault elsewhere, and work behind it should not run then. So a kernel
//! stays only from its second launch on, and while no other line has launched one that may trap.

use super::Line;
use super::marker::Point;
use backend_api::{Kernel, Launch, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

/// Which lines of a device have launched a kernel that may trap: none, the address of one, or several.
#[derive(Default)]
pub(super) struct Suspects(AtomicUsize);

const NONE: usize = 0;
const SEVERAL: usize = 1;

#[derive(Default)]
pub(super) struct InPlace {
    /// The addresses of the polling kernels that the line has launched.
    known: Mutex<FxHashSet<usize>>,
    /// Of those launches that stayed: how many have begun, are in the queue, and are known to have ended.
    begun: AtomicU64,
    queued: AtomicU64,
    ended: AtomicU64,
}

impl Suspects {
    pub fn add(&self, line: &Line) {
        let own = std::ptr::from_ref(line).addr();
        if self
            .0
            .compare_exchange(NONE, own, SeqCst, SeqCst)
            .is_err_and(|it| it != own)
        {
            self.0.store(SEVERAL, SeqCst);
        }
    }

    fn are_at_most(&self, line: &Line) -> bool {
        [NONE, std::ptr::from_ref(line).addr()].contains(&self.0.load(SeqCst))
    }
}

impl InPlace {
    /// Runs a wait or a query that says whether all of the queue's work has ended.
    #[inline]
    pub fn observe(&self, has_ended: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let queued = self.queued.load(SeqCst);
        let result = has_ended();
        if queued > 0 && result == Ok(true) {
            self.ended.fetch_max(queued, SeqCst);
        }
        result
    }
}

impl Line {
    /// Says whether a polling kernel could stay, and was launched.
    pub(super) fn try_launch_in_place(
        &self,
        kernel: &dyn Kernel,
        launch: &Launch<'_>,
        risk: super::Risk,
    ) -> Result<bool> {
        let is_new = self
            .in_place
            .known
            .lock()
            .insert(std::ptr::from_ref(kernel).addr());
        let stays = !is_new
            && self.family.polling.suspects.are_at_most(self)
            && self.family.queues.withdraw(&self.queue)
            && self.queue.isolate();
        if !stays {
            return Ok(false);
        }
        self.in_place.begun.fetch_add(1, SeqCst);
        let result = self.launch_here(kernel, launch, risk);
        self.in_place.queued.fetch_add(1, SeqCst);
        result.map(|()| true)
    }

    pub(super) fn record_here(&self, point: &Arc<Point>) -> Result<()> {
        let result = self.queue.record(&*point.event);
        let InPlace { begun, ended, .. } = &self.in_place;
        point
            .follows_poll
            .store(begun.load(SeqCst) > ended.load(SeqCst), SeqCst);
        result
    }
}
