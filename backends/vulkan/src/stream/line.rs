//! The order of a stream's work.
//!
//! Commands gather in an open batch. It is submitted at once if the stream was idle, and else when
//! it is full, when someone waits for it, or by the stream's thread a moment later. That thread also
//! runs host functions, and holds back the batches behind them.

use super::batch::Batch;
use crate::gpu::{Channel, Gpu};
use crate::timeline::{Point, Timeline};
use ash::vk;
use backend_api::{Error, HostFunction, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a batch may stay open.
const HOLD: Duration = Duration::from_micros(200);
/// For so long after a batch the thread keeps looking, so that the next needn't wake it.
const ALERT: Duration = Duration::from_millis(5);
/// A program that is this many batches ahead of the device waits.
const MOST_IN_FLIGHT: usize = 1024;

pub struct Line {
    gpu: &'static Gpu,
    pub timeline: Arc<Timeline>,
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    /// These two are made for the first batch.
    channel: Option<Channel>,
    pool: vk::CommandPool,
    spare: Vec<vk::CommandBuffer>,
    /// A buffer that is recording, with nothing in it yet.
    begun: Option<vk::CommandBuffer>,
    open: Option<Batch>,
    /// Steps for the thread. The first stays here while it is worked on.
    held: VecDeque<Step>,
    in_flight: VecDeque<Batch>,
    /// The last ticket that was given out.
    issued: u64,
    last_submission: Option<Instant>,
    thread: Thread,
    closing: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Thread {
    #[default]
    Unborn,
    Alert,
    Asleep,
}

enum Step {
    Submit(Batch),
    Call(u64, Option<HostFunction>),
}

impl Line {
    pub fn new(gpu: &'static Gpu) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            gpu,
            timeline: Arc::new(Timeline::new(gpu)?),
            state: Mutex::default(),
            work: Condvar::new(),
        }))
    }

    pub fn add(self: &Arc<Self>, record: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut state = self.lock_with_room()?;
        let was_idle = state.open.is_none()
            && (self.timeline.is_known_past(state.issued)
                || state.last_submission.is_none_or(|at| at.elapsed() > HOLD));
        let batch = self.open(&mut state)?;
        self.gpu.call("recording", |_| {
            record(batch);
            Ok(())
        })?;
        if was_idle || batch.is_full() {
            self.flush(&mut state)
        } else {
            self.alert(&mut state)
        }
    }

    /// The point after all work so far, which is reached with no further call.
    pub fn end(self: &Arc<Self>) -> Result<Point> {
        let mut state = self.state.lock();
        self.flush(&mut state)?;
        Ok(Point {
            timeline: self.timeline.clone(),
            ticket: state.issued,
        })
    }

    pub fn follow(self: &Arc<Self>, point: Point) -> Result<()> {
        if Arc::ptr_eq(&point.timeline, &self.timeline) || point.is_past()? {
            return Ok(());
        }
        let mut state = self.lock_with_room()?;
        if state.open.as_ref().is_some_and(|batch| !batch.is_empty()) {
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

    pub fn call(self: &Arc<Self>, function: HostFunction) -> Result<()> {
        let mut state = self.state.lock();
        self.flush(&mut state)?;
        self.alert(&mut state)?;
        state.issued += 1;
        let step = Step::Call(state.issued, Some(function));
        self.hold(&mut state, step);
        Ok(())
    }

    /// Keeps an object until the work so far has ended.
    pub fn keep(&self, object: Arc<dyn Any + Send + Sync>) {
        let state = &mut *self.state.lock();
        let held = state.held.iter_mut().rev().filter_map(|step| match step {
            Step::Submit(batch) => Some(batch),
            Step::Call(..) => None,
        });
        let mut newest_first =
            (state.open.iter_mut().chain(held)).chain(state.in_flight.back_mut());
        if let Some(batch) = newest_first.next() {
            batch.keep(object);
        }
    }

    /// Waits for all work so far, and meanwhile gets ready for the next.
    pub fn finish(self: &Arc<Self>) -> Result<()> {
        let mut state = self.state.lock();
        self.flush(&mut state)?;
        if state.begun.is_none() && !state.in_flight.is_empty() {
            state.begun = Some(self.begin(&mut state)?);
        }
        let ticket = state.issued;
        MutexGuard::unlocked(&mut state, || self.timeline.wait(ticket))?;
        self.retire(&mut state);
        Ok(())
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
        // SAFETY: the lock guards the pool, and a spare buffer's work has ended.
        self.gpu.call("vkBeginCommandBuffer", |device| unsafe {
            if state.pool == vk::CommandPool::null() {
                let description = vk::CommandPoolCreateInfo::default()
                    .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                    .queue_family_index(self.gpu.support.family_index);
                state.pool = device.create_command_pool(&description, None)?;
            }
            let one = vk::CommandBufferAllocateInfo::default()
                .command_pool(state.pool)
                .command_buffer_count(1);
            let commands = match state.spare.pop() {
                Some(commands) => commands,
                None => device.allocate_command_buffers(&one)?[0],
            };
            let once = vk::CommandBufferBeginInfo::default()
                .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            device.begin_command_buffer(commands, &once)?;
            Ok(commands)
        })
    }

    fn flush(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let Some(open) = &state.open else {
            return Ok(());
        };
        let is_free = state.held.is_empty() && open.waits.iter().all(Point::is_released);
        if !is_free {
            self.alert(state)?;
        }
        match state.open.take() {
            Some(batch) if is_free => return self.submit(state, batch),
            Some(batch) => self.hold(state, Step::Submit(batch)),
            None => {}
        }
        Ok(())
    }

    fn hold(&self, state: &mut State, step: Step) {
        state.held.push_back(step);
        self.work.notify_one();
    }

    fn submit(&self, state: &mut State, batch: Batch) -> Result<()> {
        let waits = batch.waits.iter();
        let (semaphores, tickets): (Vec<_>, Vec<_>) =
            waits.map(|it| (it.timeline.semaphore, it.ticket)).unzip();
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; tickets.len()];
        let (commands, own, ticket) = ([batch.commands], [self.timeline.semaphore], [batch.ticket]);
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
        self.timeline.release(batch.ticket);
        state.in_flight.push_back(batch);
        state.last_submission = Some(Instant::now());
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
            Thread::Unborn => {
                let line = self.clone();
                let thread = std::thread::Builder::new().name("zluda-stream".into());
                // Host functions may need as much stack as any thread of the program.
                let spawned = thread.stack_size(8 << 20).spawn(move || line.serve());
                spawned.map_err(|error| Error::Failed(format!("no thread starts: {error}")))?;
            }
        }
        state.thread = Thread::Alert;
        Ok(())
    }

    /// The thread. A failure here has made the device lost, so the next call reports it.
    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            let is_recent = state.last_submission.is_some_and(|at| at.elapsed() < ALERT);
            let due = state.open.as_ref().map(|batch| batch.opened + HOLD);
            let closing = state.closing;
            match (state.held.front_mut(), due) {
                (Some(Step::Call(ticket, function)), _) => {
                    let (ticket, function) = (*ticket, function.take());
                    MutexGuard::unlocked(&mut state, || self.run(ticket, function));
                    state.held.pop_front();
                }
                (Some(Step::Submit(batch)), _) => {
                    let waits = batch.waits.clone();
                    MutexGuard::unlocked(&mut state, || {
                        waits.iter().for_each(Point::wait_for_release);
                    });
                    if let Some(Step::Submit(batch)) = state.held.pop_front() {
                        let _ = self.submit(&mut state, batch);
                    }
                }
                (None, Some(due)) if due <= Instant::now() => _ = self.flush(&mut state),
                (None, Some(due)) => _ = self.work.wait_until(&mut state, due),
                (None, None) if closing => return,
                (None, None) if is_recent => _ = self.work.wait_for(&mut state, HOLD),
                (None, None) => {
                    state.thread = Thread::Asleep;
                    self.work.wait(&mut state);
                    state.thread = Thread::Alert;
                }
            }
        }
    }

    fn run(&self, ticket: u64, function: Option<HostFunction>) {
        if self.timeline.wait(ticket - 1) != Err(Error::Exiting) {
            // A panic has been printed, and must not stop the stream.
            let _ = function.map(|function| catch_unwind(AssertUnwindSafe(function)));
        }
        let _ = self.ensure_progress(self.timeline.signal(ticket));
        self.timeline.release(ticket);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        // The driver has waited for the work, but perhaps not for an event's last timestamp.
        let _ = (state.in_flight.back()).map(|batch| self.timeline.wait(batch.ticket));
        // SAFETY: its buffers' work has ended.
        self.gpu
            .release(|device| unsafe { device.destroy_command_pool(state.pool, None) });
    }
}
