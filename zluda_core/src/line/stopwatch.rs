//! Times a piece of work on the device, with an event right before it and one right after it in the queue.

use super::{Line, Step};
use backend_api::{Device, Event, Kernel, Launch, OwnedLaunch, Queue, Result, steady_time};
use ptx_abi::KernelInfo;
use std::sync::{Arc, OnceLock};

pub(crate) struct Stopwatch {
    pub start: Box<dyn Event>,
    pub end: Box<dyn Event>,
    /// When the queue was given the start.
    submitted: OnceLock<u64>,
}

/// Most work has none.
pub(crate) type Watch = Option<Arc<Stopwatch>>;

impl Stopwatch {
    pub fn new(device: &dyn Device) -> Result<Self> {
        Ok(Self {
            start: device.create_event(true)?,
            end: device.create_event(true)?,
            submitted: OnceLock::new(),
        })
    }

    /// `None` if the work never reached the device.
    pub fn submitted(&self) -> Option<u64> {
        self.submitted.get().copied()
    }

    /// Work that comes in several parts keeps its first start and its last end.
    fn around(&self, queue: &dyn Queue, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let (now, mut work) = (steady_time(), Some(work));
        queue.together(&mut || {
            if self.submitted.get().is_none() {
                queue.record(&*self.start)?;
            }
            work.take().map_or(Ok(()), |work| work())?;
            queue.record(&*self.end)
        })?;
        self.submitted.get_or_init(|| now);
        Ok(())
    }
}

/// The same work for a queue, within the stopwatch if there is one.
#[inline(always)]
pub(crate) fn timed(
    watch: Watch,
    work: impl FnOnce(&dyn Queue) -> Result<()>,
) -> impl FnOnce(&dyn Queue) -> Result<()> {
    move |queue| match watch {
        Some(watch) => watch.around(queue, || work(queue)),
        None => work(queue),
    }
}

impl Line {
    #[cold]
    pub fn launch_timed(
        self: &Arc<Self>,
        kernel: &Arc<dyn Kernel>,
        info: &KernelInfo,
        launch: &Launch<'_>,
        watch: &Arc<Stopwatch>,
    ) -> Result<()> {
        // What a first launch makes ready is not the kernel's time.
        kernel.prepare(launch)?;
        let tick = || timed(Some(watch.clone()), |_| Ok(()));
        let (risk, runs_apart) = self.assess(info);
        if runs_apart {
            self.add(tick())?;
            self.launch(kernel, info, launch)?;
            return self.add(tick());
        }
        let owned = OwnedLaunch::new(kernel.clone(), launch);
        let launch = move |queue: &dyn Queue| queue.launch(&*owned.kernel, &owned.get());
        let launch = timed(Some(watch.clone()), launch);
        let work = move |line: &Self| {
            line.submit(|queue| launch(queue).and_then(|()| line.doubt_if(risk, queue)))
        };
        if self.is_open() {
            return work(self);
        }
        self.wait_for_room();
        self.hold(Step::Quick(Box::new(work)));
        Ok(())
    }
}
