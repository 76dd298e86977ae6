use crate::device::HipDevice;
use crate::error::{ask, call, is_ready};
use crate::event::HipEvent;
use crate::graph::HipGraph;
use crate::kernel::HipKernel;
use crate::memory::pointer;
use crate::staging::Staging;
use crate::transfer::SEAMS;
use crate::{Gpu, gate, wait};
use backend_api::{
    Device, Event, Fill, HostWork, Kernel, Launch, Queue, Recording, Result, Task, Transfer,
    Waiter, downcast,
};
use hip_runtime_sys::*;
use std::sync::Arc;

/// A stream that does not wait for HIP's null stream: the driver orders CUDA's default streams itself.
pub struct HipQueue {
    pub gpu: Gpu,
    pub stream: hipStream_t,
    pub staging: Staging,
}

impl HipQueue {
    pub fn new(gpu: Gpu, priority: u32) -> Result<Self> {
        crate::temporary::check()?;
        let priority = -priority.cast_signed();
        // SAFETY: it writes one handle.
        let stream = unsafe {
            ask!(
                gpu.select()?,
                hipStreamCreateWithPriority(hipStreamNonBlocking, priority)
            )
        }?;
        Ok(Self::of(gpu, stream))
    }

    /// HIP's streams share a few hardware queues, but one with a mask of compute units has its own.
    pub fn apart(gpu: Gpu, multiprocessors: u32) -> Result<Self> {
        // On RDNA, a multiprocessor is a pair of them.
        let all = vec![u32::MAX; (2 * multiprocessors).div_ceil(32) as usize];
        // SAFETY: it reads the mask and writes one handle.
        let stream = unsafe {
            ask!(
                gpu.select()?,
                hipExtStreamCreateWithCUMask(all.len() as u32, all.as_ptr())
            )
        }?;
        Ok(Self::of(gpu, stream))
    }

    fn of(gpu: Gpu, stream: hipStream_t) -> Self {
        Self {
            gpu,
            stream,
            staging: Staging::default(),
        }
    }
}

impl Queue for HipQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        downcast::<HipKernel>(kernel)?.launch(self.stream, launch)
    }

    fn host_work(&self, work: HostWork) -> Result<()> {
        self.gpu.select()?;
        gate::pass(|| work.run(self.stream.0.addr()))?
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        self.gpu.select()?;
        self.staging.transfer(self, transfer)
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.gpu.select()?;
        SEAMS.fill(fill, &mut |piece| self.submit(piece))
    }

    fn make_recording(&self, tasks: &[Task]) -> Result<Arc<dyn Recording>> {
        Ok(Arc::new(HipGraph::new(self.gpu, tasks)?))
    }

    fn replay(&self, recording: &Arc<dyn Recording>) -> Result<()> {
        downcast::<HipGraph>(&**recording)?.launch(self.stream)
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let event = downcast::<HipEvent>(event)?.handle;
        // SAFETY: the event and the stream are alive.
        unsafe { call!(self.gpu.select()?, hipEventRecord(event, self.stream)) }
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let event = downcast::<HipEvent>(event)?.handle;
        // SAFETY: the event and the stream are alive.
        unsafe { call!(self.gpu.hip, hipStreamWaitEvent(self.stream, event, 0)) }
    }

    fn prefetch(&self, address: u64, bytes: u64, to: Option<&dyn Device>) -> Result<()> {
        const HOST: i32 = -1;
        let to = to.map_or(Ok(HOST), |device| {
            downcast::<HipDevice>(device).map(HipDevice::ordinal)
        })?;
        // HIP would wait for the earlier work itself, and never return if that faulted.
        self.synchronize()?;
        // SAFETY: the stream is alive, and HIP checks the range. A hint that it refuses is no failure.
        let _ = unsafe {
            call!(
                self.gpu.select()?,
                hipMemPrefetchAsync(pointer(address), bytes as usize, to, self.stream)
            )
        };
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        is_ready("hipStreamQuery", || unsafe {
            self.gpu.hip.runtime.hipStreamQuery(self.stream)
        })
    }

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        let mut end: Option<HipEvent> = None;
        wait::poll(waiter, |waited| match &end {
            Some(end) => end.is_complete(),
            None if waited < wait::SPIN => self.is_idle(),
            // Other threads may keep the stream busy for ever.
            None => self
                .record(end.insert(HipEvent::new(self.gpu, false)?))
                .map(|()| false),
        })
    }
}

impl Drop for HipQueue {
    fn drop(&mut self) {
        // SAFETY: this object owns the stream.
        let _ = unsafe { call!(self.gpu.hip, hipStreamDestroy(self.stream)) };
    }
}
