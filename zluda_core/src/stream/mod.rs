//! Streams: a line of work, with CUDA's implicit order and capture on top.

pub mod capture;
mod horizon;
mod order;
mod per_thread;
mod roster;
mod set;
mod steering;

pub(crate) use horizon::Horizon;
pub(crate) use order::Position;
pub(crate) use set::Streams;

use crate::attributes::{self, Attributes, Value};
use crate::context::Context;
use crate::error::OrCuda;
use crate::handle::{object, unique_id};
use crate::line::Line;
use crate::{Error, Handle, Object, Result, thread, valid};
use backend_api::{Memory, MemoryKind, Scheduling, Waiter};
use cuda_types::{
    CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CUlaunchAttributeID as Id, CUstream_flags,
    CUsynchronizationPolicy as Policy,
};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

const LONGEST_PAUSE: Duration = Duration::from_millis(1);

pub struct Stream {
    handle: Handle,
    pub id: u64,
    pub context: Arc<Context>,
    kind: Kind,
    line: Arc<Line>,
    listings: roster::Listings,
    progress: order::Progress,
    horizon: Mutex<Horizon>,
    attributes: Mutex<Attributes>,
    capturing: capture::Slot,
    grid_workspace: OnceCell<Box<dyn Memory>>,
    /// Buffers for kernels' local memory and for shared memory that overflows, by rising size. Queued work may still use any of them.
    frames: Mutex<Vec<Box<dyn Memory>>>,
}
object!(Stream, INVALID_HANDLE);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Legacy,
    /// Ordered against the legacy stream.
    Blocking,
    NonBlocking,
    /// The driver's own, for conditional nodes and child kernels. It has no implicit synchronization.
    Steered,
}

impl Stream {
    pub fn create(context: &Arc<Context>, flags: u32, priority: i32) -> Result<Arc<Self>> {
        valid(flags <= CUstream_flags::CU_STREAM_NON_BLOCKING.0)?;
        Self::new(
            context,
            if flags == 0 {
                Kind::Blocking
            } else {
                Kind::NonBlocking
            },
            priority,
        )
    }

    pub(crate) fn new(context: &Arc<Context>, kind: Kind, priority: i32) -> Result<Arc<Self>> {
        let (least, greatest) = context.device.priority_range();
        let priority = priority.clamp(greatest, least);
        let mut attributes = Attributes::default();
        attributes.set(
            Id::CU_LAUNCH_ATTRIBUTE_PRIORITY,
            attributes::scalar(priority as u32),
        )?;
        context.reap_streams();
        let line = Line::new(context.lines.clone(), priority.unsigned_abs()).or_cuda()?;
        let stream = Self::table().insert(|handle| Self {
            handle,
            id: unique_id(),
            context: context.clone(),
            kind,
            line,
            listings: Default::default(),
            progress: Default::default(),
            horizon: Mutex::default(),
            attributes: Mutex::new(attributes),
            capturing: Default::default(),
            grid_workspace: OnceCell::new(),
            frames: Mutex::default(),
        })?;
        context.add_stream(&stream)?;
        Ok(stream)
    }

    /// The stream that a call means. In a call's per-thread form, null is the thread's own.
    pub fn resolve(handle: Handle, per_thread: bool) -> Result<Arc<Self>> {
        let is = |special: cuda_types::CUstream| handle.0 == special.0.addr() as u64;
        if is(CU_STREAM_PER_THREAD) || (handle.is_null() && per_thread) {
            per_thread::stream(&Context::current()?)
        } else if is(CU_STREAM_LEGACY) || handle.is_null() {
            Context::current()?.legacy_stream()
        } else {
            let stream = Self::find(handle)?;
            stream.context.check()?;
            Ok(stream)
        }
    }

    /// Work that is already queued still runs.
    pub fn destroy(&self) -> Result {
        self.context.check()?;
        self.retire()?;
        self.context.reap_streams();
        Ok(())
    }

    /// Makes no call of the back end, so a thread may do it while it ends.
    pub(crate) fn retire(&self) -> Result {
        Self::table().remove(self.handle)?;
        self.abandon_capture();
        self.context.streams.roster.retire(self);
        Ok(())
    }

    pub fn is_legacy(&self) -> bool {
        self.kind == Kind::Legacy
    }

    pub fn flags(&self) -> u32 {
        (self.kind == Kind::NonBlocking).into()
    }

    pub fn priority(&self) -> i32 {
        self.attributes.lock().get(Id::CU_LAUNCH_ATTRIBUTE_PRIORITY)[0] as i32
    }

    /// The stream's synchronization policy, or else its context's.
    fn scheduling(&self) -> Option<Scheduling> {
        let [policy, ..] = self
            .attributes
            .lock()
            .get(Id::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY);
        match Policy(policy) {
            Policy::CU_SYNC_POLICY_AUTO => None,
            Policy::CU_SYNC_POLICY_SPIN => Some(Scheduling::Spin),
            Policy::CU_SYNC_POLICY_YIELD => Some(Scheduling::Yield),
            Policy::CU_SYNC_POLICY_BLOCKING_SYNC => Some(Scheduling::Block),
            _ => self.context.scheduling(),
        }
    }

    pub fn attribute(&self, id: Id) -> Result<Value> {
        check_attribute(id)?;
        Ok(self.attributes.lock().get(id))
    }

    pub fn set_attribute(&self, id: Id, mut value: Value) -> Result {
        check_attribute(id)?;
        if id == Id::CU_LAUNCH_ATTRIBUTE_PRIORITY {
            let (least, greatest) = self.context.device.priority_range();
            value[0] = (value[0] as i32).clamp(greatest, least) as u32;
        }
        self.attributes.lock().set(id, value)
    }

    pub fn copy_attributes(&self, source: &Self) -> Result {
        valid(self.context.id == source.context.id)?;
        let attributes = source.attributes.lock().clone();
        *self.attributes.lock() = attributes;
        Ok(())
    }

    /// Runs the program's code in order, and tells it of the context's error.
    pub(crate) fn call(&self, callback: impl FnOnce(Result) + Send + 'static) -> Result {
        let (context, id) = (Arc::downgrade(&self.context), self.id);
        self.enqueue(|line| {
            line.call(move || {
                let status = context
                    .upgrade()
                    .map_or(Err(Error::CONTEXT_IS_DESTROYED), |it| {
                        it.notice_fault().and(it.flush_output_from(id))
                    });
                thread::as_callback(|| callback(status));
            })
        })
    }

    /// Later work waits until a condition holds, which a host thread polls.
    pub(crate) fn hold_until(&self, holds: impl Fn() -> Result<bool> + Send + 'static) -> Result {
        let context = self.context.clone();
        let wait = move || {
            poll_until(&|| context.lines.has_failed(), holds).unwrap_or_else(|it| context.fail(it))
        };
        self.enqueue(|line| line.call(wait))
    }

    pub fn add_callback(&self, callback: impl FnOnce(Result) + Send + 'static) -> Result {
        self.refuse_capture()?;
        self.call(callback)
    }

    /// The address of a buffer that each of this stream's kernels may use while it runs.
    pub(crate) fn frames(&self, bytes: u64) -> Result<u64> {
        let mut buffers = self.frames.lock();
        let largest = buffers.last().map_or(0, |it| it.bytes());
        if largest < bytes {
            // Growing by half keeps the sum of the old ones in proportion.
            let bytes = bytes.max(largest + largest / 2);
            buffers.push(self.context.device.allocate(MemoryKind::Device, bytes)?);
        }
        Ok(buffers.last().map_or(0, |it| it.address()))
    }

    /// Memory for the barrier of this stream's cooperative launches.
    pub(crate) fn grid_workspace(&self) -> Result<&dyn Memory> {
        let allocate = || self.context.device.allocate(MemoryKind::Device, 256);
        Ok(&**self.grid_workspace.get_or_try_init(allocate)?)
    }
}

pub(crate) fn poll_until(waiter: &dyn Waiter, holds: impl Fn() -> Result<bool>) -> Result {
    let mut pause = Duration::from_micros(10);
    while !waiter.gives_up() && !holds()? {
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    Ok(())
}

fn check_attribute(id: Id) -> Result {
    valid(matches!(
        id,
        Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | Id::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
            | Id::CU_LAUNCH_ATTRIBUTE_PRIORITY
            | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
    ))
}
