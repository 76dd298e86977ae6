//! The order of a stream's work.
//!
//! Commands gather in an open batch. It is submitted at once if the stream was idle, and else when
//! it is full, when someone waits for it, or by the stream's thread a moment later. A program that has just
//! waited right after slight work will likely do so again, and then one submission serves for all of it.

use super::batch::Batch;
use super::commands;
use crate::gpu::{Channel, Gpu};
use crate::timeline::{Point, Timeline};
use ash::vk;
use backend_api::{Error, Result, Waiter, thread};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long a batch may stay open.
const HOLD: Duration = Duration::from_micros(200);
/// A wait this soon after the first command suggests that the next will be as prompt.
const SOON: Duration = Duration::from_micros(100);
/// For so long after a batch the thread keeps looking, so that the next needn't wake it.
const ALERT: Duration = Duration::from_millis(5);
/// For so long after that it sleeps, and then it ends.
const SLEEP: Duration = Duration::from_millis(200);
/// How often a kernel that still polls is shown what the host has written.
const REFRESH: Duration = Duration::from_millis(5);
/// A graphics driver may compile while it takes a batch.
pub const STACK_BYTES: usize = 8 << 20;
/// A batch waits for at most this many other streams.
const MOST_WAITS: usize = 16;
/// A program that is this many batches ahead of the device waits.
const MOST_IN_FLIGHT: usize = 1024;

pub struct Line {
    pub gpu: &'static Gpu,
    pub timeline: Arc<Timeline>,
    state: Mutex<State>,
    work: Condvar,
    /// For a line of polling kernels, an ordinary one. Only a submission makes the host's writes visible:
    /// until then a GPU may serve them from its cache.
    refresher: OnceLock<Arc<Line>>,
}

#[derive(Default)]
struct State {
    /// These two are made for the first batch.
    channel: Option<Channel>,
    pool: vk::CommandPool,
    /// Whether it has taken the channel from the other lines.
    has_claim: bool,
    spare: Vec<vk::CommandBuffer>,
    /// A buffer that is recording, with nothing in it yet.
    begun: Option<vk::CommandBuffer>,
    open: Option<Batch>,
    in_flight: VecDeque<Batch>,
    /// The last ticket that was given out.
    issued: u64,
    last_submission: Option<Instant>,
    /// Whether the device has nothing to do until the open batch is submitted.
    is_idle: bool,
    /// When work last came to an idle stream.
    woken: Option<Instant>,
    /// Whether the program's last wait came right after that.
    expects_wait: bool,
    /// How many callers want their commands [together](Line::together).
    holders: u32,
    thread: Thread,
    closing: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Thread {
    #[default]
    None,
    Alert,
    Asleep,
}

impl Line {
    /// It takes the channel that the fewest others have.
    pub fn new(gpu: &'static Gpu) -> Result<Arc<Self>> {
        Self::with(gpu, None, None)
    }

    pub fn on(gpu: &'static Gpu, channel: Channel) -> Result<Arc<Self>> {
        Self::with(gpu, Some(channel), None)
    }

    /// For polling kernels, beside the streams of `main`.
    pub fn apart(gpu: &'static Gpu, channel: Channel, main: &'static Gpu) -> Result<Arc<Self>> {
        Self::with(gpu, Some(channel), Some(Self::new(main)?))
    }

    fn with(
        gpu: &'static Gpu,
        channel: Option<Channel>,
        refresher: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let state = State {
            channel,
            ..State::default()
        };
        Ok(Arc::new(Self {
            gpu,
            timeline: Arc::new(Timeline::new(gpu)?),
            state: Mutex::new(state),
            work: Condvar::new(),
            refresher: refresher.map_or_else(OnceLock::new, OnceLock::from),
        }))
    }

    pub fn add(self: &Arc<Self>, record: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut state = self.lock_with_room()?;
        if state.open.is_none() {
            state.is_idle = self.timeline.is_known_past(state.issued)
                || state.last_submission.is_none_or(|at| at.elapsed() > HOLD);
            if state.is_idle {
                state.woken = Some(Instant::now());
            }
        }
        let (is_idle, expects_wait) = (state.is_idle && state.holders == 0, state.expects_wait);
        let batch = self.open(&mut state)?;
        self.gpu.call("recording", |_| {
            record(batch);
            Ok(())
        })?;
        if is_idle && !(expects_wait && batch.is_slight()) || batch.is_full() {
            self.flush(&mut state)?;
            if self.refresher.get().is_none() {
                return Ok(());
            }
        }
        self.alert(&mut state)
    }

    /// Submits a segment of a recording, which is kept until it has run.
    pub fn replay(
        self: &Arc<Self>,
        segment: &Batch,
        recording: Arc<dyn Any + Send + Sync>,
    ) -> Result<()> {
        let mut state = self.lock_with_room()?;
        self.flush_commands(&mut state)?;
        let batch = self.open(&mut state)?;
        batch.replay(segment);
        batch.keep(recording);
        self.flush(&mut state)
    }

    /// Leaves no command in the open batch.
    pub fn submit_commands(&self) -> Result<()> {
        self.flush_commands(&mut self.state.lock())
    }

    fn flush_commands(&self, state: &mut State) -> Result<()> {
        let full = state.open.take_if(|batch| !batch.is_empty());
        full.map_or(Ok(()), |batch| self.submit(state, batch))
    }

    pub fn is_for_polling(&self) -> bool {
        self.refresher.get().is_some()
    }

    /// Takes its channel from the other lines for good, if none has it yet. Says whether it could.
    pub fn isolate(&self) -> bool {
        let state = &mut *self.state.lock();
        if !state.has_claim
            && let Ok(refresher) = Self::new(self.gpu)
        {
            state.has_claim = self
                .gpu
                .claim(state.channel.get_or_insert_with(|| self.gpu.channel()));
            if state.has_claim {
                self.refresher.get_or_init(|| refresher);
            }
        }
        state.has_claim
    }

    /// The point after all work so far, which is reached with no further call.
    pub fn end(&self) -> Result<Point> {
        let mut state = self.state.lock();
        self.flush(&mut state)?;
        Ok(self.point(&state))
    }

    /// The same, but a batch that is held together stays open. It is still submitted within a moment.
    pub fn end_soon(&self) -> Result<Point> {
        let mut state = self.state.lock();
        if state.holders == 0 {
            self.flush(&mut state)?;
        }
        Ok(self.point(&state))
    }

    fn point(&self, state: &State) -> Point {
        Point {
            timeline: self.timeline.clone(),
            ticket: state.issued,
        }
    }

    /// Submits the calls' commands as one batch, unless they are many or slow to come.
    pub fn together(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.state.lock().holders += 1;
        let result = calls();
        let mut state = self.state.lock();
        state.holders -= 1;
        self.flush(&mut state).and(result)
    }

    pub fn follow(self: &Arc<Self>, point: Point) -> Result<()> {
        if Arc::ptr_eq(&point.timeline, &self.timeline) || point.is_past()? {
            return Ok(());
        }
        // Logical devices share no semaphores.
        if !std::ptr::eq(point.timeline.gpu, self.gpu) {
            return point.wait();
        }
        let mut state = self.lock_with_room()?;
        let is_closed = |batch: &Batch| !batch.is_empty() || batch.waits.len() >= MOST_WAITS;
        if state.open.as_ref().is_some_and(is_closed) {
            self.flush(&mut state)?;
        }
        let waits = &mut self.open(&mut state)?.waits;
        let is_same = |known: &&mut Point| Arc::ptr_eq(&known.timeline, &point.timeline);
        match waits.iter_mut().find(is_same) {
            Some(known) => known.ticket = known.ticket.max(point.ticket),
            None => waits.push(point),
        }
        self.alert(&mut state)
    }

    /// Keeps an object until the work so far has ended.
    pub fn keep(&self, object: Arc<dyn Any + Send + Sync>) {
        let state = &mut *self.state.lock();
        if let Some(batch) = state.open.as_mut().or(state.in_flight.back_mut()) {
            batch.keep(object);
        }
    }

    /// Waits for all work so far, and meanwhile gets ready for the next.
    pub fn finish(&self, waiter: &dyn Waiter) -> Result<bool> {
        self.wait_unless(self.end()?.ticket, waiter)
    }

    /// The same for a point of this line.
    pub fn wait_for(&self, point: &Point) -> Result<()> {
        self.wait_unless(point.ticket, &|| false).map(drop)
    }

    fn wait_unless(&self, ticket: u64, waiter: &dyn Waiter) -> Result<bool> {
        let mut state = self.state.lock();
        if let Some(woken) = state.woken.take() {
            state.expects_wait = woken.elapsed() < SOON;
        }
        if state.begun.is_none() && !state.in_flight.is_empty() {
            state.begun = Some(self.begin(&mut state)?);
        }
        let has_ended =
            MutexGuard::unlocked(&mut state, || self.timeline.wait_unless(ticket, waiter))?;
        self.retire(&mut state);
        Ok(has_ended)
    }

    /// Ends the thread once it has nothing to do.
    pub fn close(&self) {
        self.state.lock().closing = true;
        self.work.notify_one();
    }

    fn lock_with_room(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        while state.open.is_none() && state.in_flight.len() >= MOST_IN_FLIGHT {
            let oldest = state.in_flight[0].ticket;
            MutexGuard::unlocked(&mut state, || self.timeline.wait(oldest))?;
            self.retire(&mut state);
        }
        Ok(state)
    }

    fn retire(&self, state: &mut State) {
        let has_ended = |batch: &mut Batch| self.timeline.is_known_past(batch.ticket);
        while let Some(batch) = state.in_flight.pop_front_if(has_ended) {
            state.spare.push(batch.retire());
        }
    }

    fn open<'a>(&self, state: &'a mut State) -> Result<&'a mut Batch> {
        let batch = match state.open.take() {
            Some(batch) => batch,
            None => {
                let commands = state.begun.take().map_or_else(|| self.begin(state), Ok)?;
                state.issued += 1;
                Batch::new(self.gpu, commands, state.issued)
            }
        };
        Ok(state.open.insert(batch))
    }

    fn begin(&self, state: &mut State) -> Result<vk::CommandBuffer> {
        if let (None, Some(oldest)) = (state.spare.last(), state.in_flight.front()) {
            self.timeline.is_past(oldest.ticket)?;
        }
        self.retire(state);
        if state.pool == vk::CommandPool::null() {
            state.pool = commands::pool(self.gpu)?;
        }
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        commands::begin(self.gpu, state.pool, state.spare.pop(), once)
    }

    fn flush(&self, state: &mut State) -> Result<()> {
        (state.open.take()).map_or(Ok(()), |batch| self.submit(state, batch))
    }

    fn submit(&self, state: &mut State, batch: Batch) -> Result<()> {
        log::trace!(target: "submission", "{} commands", batch.count());
        crate::memory::reconcile();
        if batch.has_loops {
            self.timeline.note_loops(batch.ticket);
        }
        let waits = batch.waits.iter();
        let (semaphores, tickets): (Vec<_>, Vec<_>) =
            waits.map(|it| (it.timeline.semaphore, it.ticket)).unzip();
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; tickets.len()];
        let commands = [batch.replayed.unwrap_or(batch.commands)];
        let (own, ticket) = ([self.timeline.semaphore], [batch.ticket]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&tickets)
            .signal_semaphore_values(&ticket);
        let submission = [vk::SubmitInfo::default()
            .wait_semaphores(&semaphores)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&commands)
            .signal_semaphores(&own)
            .push_next(&mut values)];
        let channel = state.channel.get_or_insert_with(|| self.gpu.channel());
        let result = self.gpu.call("vkQueueSubmit", |device| {
            batch.end()?;
            // SAFETY: the queue is locked, and the batch keeps what it uses until it has ended.
            unsafe { device.queue_submit(*channel.lock(), &submission, vk::Fence::null()) }
        });
        let result = self.ensure_progress(result);
        state.in_flight.push_back(batch);
        (state.last_submission, state.is_idle) = (Some(Instant::now()), false);
        result
    }

    /// A ticket that is never signalled would hang its waiters, so the device counts as lost.
    fn ensure_progress(&self, result: Result<()>) -> Result<()> {
        result.map_err(|error| match error {
            Error::Exiting | Error::Fault(_) => error,
            error => {
                log::error!("work could not be submitted: {error}");
                self.gpu.lose()
            }
        })
    }

    /// Makes sure that the thread will look at the stream soon.
    fn alert(self: &Arc<Self>, state: &mut State) -> Result<()> {
        match state.thread {
            Thread::Alert => {}
            Thread::Asleep => _ = self.work.notify_one(),
            Thread::None => {
                let line = self.clone();
                thread::spawn("zluda-stream", STACK_BYTES, move || line.serve())?;
            }
        }
        state.thread = Thread::Alert;
        Ok(())
    }

    fn refresh(self: &Arc<Self>) -> Result<()> {
        match self.end()?.is_past()? {
            true => self.add(Batch::admit_host_writes),
            false => Ok(()),
        }
    }

    /// The thread. A failure here has made the device lost, so the next call reports it.
    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            let is_recent = state.last_submission.is_some_and(|at| at.elapsed() < ALERT);
            let due = state.open.as_ref().map(|batch| batch.opened + HOLD);
            match due {
                Some(due) if due <= Instant::now() => {
                    state.expects_wait = false;
                    let _ = self.flush(&mut state);
                }
                Some(due) => _ = self.work.wait_until(&mut state, due),
                None if state.closing => return,
                None if is_recent => _ = self.work.wait_for(&mut state, HOLD),
                None if let Some(refresher) = self.refresher.get()
                    && self.timeline.is_past(state.issued) == Ok(false) =>
                {
                    let _ = MutexGuard::unlocked(&mut state, || refresher.refresh());
                    self.work.wait_for(&mut state, REFRESH);
                }
                None => {
                    state.thread = Thread::Asleep;
                    self.work.wait_for(&mut state, SLEEP);
                    if state.thread == Thread::Asleep {
                        state.thread = Thread::None;
                        return;
                    }
                }
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        // The driver has waited for the work, but perhaps not for an event's last timestamp.
        let _ = (state.in_flight.back()).map(|batch| self.timeline.wait(batch.ticket));
        if let Some(channel) = state.channel.take().filter(|_| state.has_claim) {
            self.gpu.give_back(channel);
        }
        // SAFETY: its buffers' work has ended.
        self.gpu
            .release(|device| unsafe { device.destroy_command_pool(state.pool, None) });
    }
}
