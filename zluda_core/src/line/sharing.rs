//! Caps the number of back-end queues. HIP looks at all of its streams in each call, so thousands of them
//! are slow. Beyond the cap lines share queues, which can't deadlock: nothing in a queue waits for later work.

use super::Family;
use backend_api::{Queue, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// For each priority. It is far more than any GPU runs at once.
pub(super) const MOST_QUEUES: usize = 256;

/// A device's queues, by their priority.
#[derive(Default)]
pub(crate) struct SharedQueues(Mutex<BTreeMap<u32, Vec<Weak<dyn Queue>>>>);

impl SharedQueues {
    /// Gives a queue to no further line, if only one has it. Says whether it did.
    pub(super) fn withdraw(&self, queue: &Arc<dyn Queue>) -> bool {
        let mut all = self.0.lock();
        let is_alone = Arc::strong_count(queue) == 1;
        for queues in all.values_mut().filter(|_| is_alone) {
            queues.retain(|it| !std::ptr::addr_eq(it.as_ptr(), Arc::as_ptr(queue)));
        }
        is_alone
    }
}

impl Family {
    pub(super) fn queue(&self, priority: u32) -> Result<Arc<dyn Queue>> {
        let create = || (self.device.create_queue(priority, &self.alarm)).map(Arc::from);
        // Such a queue stops at one context's fault, so it can't serve another.
        if self.device.info().abilities.stops_at_fault {
            return create();
        }
        let mut all = self.queues.0.lock();
        let queues = all.entry(priority).or_default();
        queues.retain(|queue| queue.strong_count() > 0);
        if queues.len() >= MOST_QUEUES
            && let Some(least_used) = queues.iter().min_by_key(|queue| queue.strong_count())
            && let Some(queue) = least_used.upgrade()
        {
            return Ok(queue);
        }
        create().inspect(|queue| queues.push(Arc::downgrade(queue)))
    }
}
