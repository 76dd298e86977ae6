//! Gives a kernel that spins on memory a hardware queue of its own.
//!
//! It may be waiting for another stream's work. Where streams share hardware queues, that work could end
//! up behind it, and both would wait for ever.

use super::in_place::Suspects;
use super::{Line, Risk};
use backend_api::{Device, Error, Event, Kernel, Launch, Queue, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A kernel that has polled for this long while others can't run is taken to be waiting for them.
const PATIENCE: Duration = Duration::from_secs(10);
/// Beyond so many queues, a launch first waits a moment for one of them.
const CHEAP_QUEUES: usize = 4;
const MOMENT: Duration = Duration::from_millis(20);
const PAUSE: Duration = Duration::from_micros(100);

const NO_QUEUE: Error = Error::Unsupported(
    "a kernel that polls for 10 s: it has one queue, so no other stream's work can run meanwhile",
);
const ALL_TAKEN: Error = Error::Unsupported(
    "this many polling kernels at once: each of its queues for them has been taken for 10 s",
);

pub(crate) struct PollingQueues {
    limit: Option<usize>,
    pub(super) patience: Duration,
    slots: Mutex<Vec<Slot>>,
    last_launch: Mutex<Instant>,
    pub(super) suspects: Suspects,
}

struct Slot {
    /// A line has the other reference while it launches.
    queue: Arc<dyn Queue>,
    last_end: Option<Arc<dyn Event>>,
}

impl PollingQueues {
    pub fn new(limit: Option<u32>) -> Self {
        Self {
            limit: limit.map(|count| count as usize),
            patience: PATIENCE,
            slots: Mutex::default(),
            last_launch: Instant::now().into(),
            suspects: Suspects::default(),
        }
    }

    #[inline]
    pub(super) fn are_needed(&self) -> bool {
        self.limit.is_some()
    }

    /// An idle queue and its place, if there is one or there may be up to `most`.
    fn take(&self, device: &dyn Device, most: usize) -> Result<Option<(usize, Arc<dyn Queue>)>> {
        let mut slots = self.slots.lock();
        let is_free = |slot: &Slot| {
            let is_running = |end: &Arc<dyn Event>| end.is_complete() == Ok(false);
            Arc::strong_count(&slot.queue) == 1 && !slot.last_end.as_ref().is_some_and(is_running)
        };
        let place = slots.iter().position(is_free).unwrap_or(slots.len());
        if place == slots.len() && place < self.limit.unwrap_or(0).min(most) {
            let (queue, last_end) = (device.create_polling_queue(place as u32)?.into(), None);
            slots.push(Slot { queue, last_end });
        }
        Ok(slots.get(place).map(|slot| (place, slot.queue.clone())))
    }
}

impl Line {
    /// Launches on a dedicated queue if one is free now, and says whether it did.
    pub(super) fn try_launch_apart(
        &self,
        kernel: &dyn Kernel,
        launch: &Launch<'_>,
    ) -> Result<bool> {
        self.launch_on_one_of(CHEAP_QUEUES, kernel, launch)
    }

    fn launch_on_one_of(
        &self,
        most: usize,
        kernel: &dyn Kernel,
        launch: &Launch<'_>,
    ) -> Result<bool> {
        let (device, polling) = (&*self.family.device, &self.family.polling);
        let Some((place, apart)) = self.family.note(polling.take(device, most))? else {
            return Ok(false);
        };
        self.submit(|own| {
            let earlier = device.create_event(false)?;
            own.record(&*earlier)?;
            apart.wait(&*earlier)?;
            apart.launch(kernel, launch)?;
            let end = self.doubt(&*apart, Risk::Polls)?;
            polling.slots.lock()[place].last_end = Some(end);
            *polling.last_launch.lock() = Instant::now();
            Ok(())
        })?;
        Ok(true)
    }

    /// Waits for a queue, though not for ever.
    pub(super) fn launch_apart(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let polling = &self.family.polling;
        if polling.limit == Some(0) {
            return self.launch_with_deadline(kernel, launch);
        }
        let start = Instant::now();
        while !self.family.has_failed() {
            let most = match start.elapsed() > MOMENT {
                true => usize::MAX,
                false => CHEAP_QUEUES,
            };
            if self.launch_on_one_of(most, kernel, launch)? {
                break;
            } else if start.max(*polling.last_launch.lock()).elapsed() > polling.patience {
                return Err(ALL_TAKEN);
            }
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// For a device with one queue. The error after the deadline raises the alarm, which the kernel polls.
    fn launch_with_deadline(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        self.submit(|queue| queue.synchronize())?;
        self.launch_here(kernel, launch, Risk::Polls)?;
        let (start, patience) = (Instant::now(), self.family.polling.patience);
        match self.synchronize_device_unless(&|| start.elapsed() > patience)? {
            true => Ok(()),
            false => Err(NO_QUEUE),
        }
    }
}
