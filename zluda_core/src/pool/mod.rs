//! Stream-ordered allocation. A freed range is reused at once by its own stream, and by others when
//! the work before the free has ended, so neither call waits for the device.

mod attributes;
mod defaults;
mod sharing;

pub(crate) use defaults::DevicePools;

use crate::device::Device;
use crate::error::{OrCuda, unsupported};
use crate::graph::AllocationNode;
use crate::handle::object;
use crate::memory::Location;
use crate::memory::map::{self, Allocation, Origin};
use crate::operation::Operation;
use crate::stream::{Stream, capture};
use crate::{Error, Handle, Object, Result, ensure, valid};
use backend_api::{Event, Heap, Memory, MemoryKind};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const ALIGNMENT: u64 = 512;
const CHUNK_BYTES: u64 = 2 << 20;
/// How many of the newest frees an allocation looks through for one of its own stream.
const RECENT_FREES: usize = 64;

/// Whether a pool may hold more than its release threshold.
static MAY_HOLD_EXCESS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Properties {
    pub location: Location,
    pub managed: bool,
    pub shareable: bool,
    /// 0 for no limit.
    pub max_bytes: u64,
}

pub struct Pool {
    handle: Handle,
    properties: Properties,
    /// For host memory, the device that allocates it.
    device: &'static Device,
    is_default: bool,
    sharing: Option<sharing::Sharing>,
    state: Mutex<State>,
}
object!(Pool, INVALID_VALUE);

struct Chunk {
    memory: Box<dyn Memory>,
    /// Its place among the pool's shared chunks.
    record: u64,
}

struct State {
    heap: Heap<Chunk>,
    /// Oldest first.
    pending: VecDeque<Freed>,
    used: u64,
    settings: attributes::Settings,
}

/// A range that work may still be using.
struct Freed {
    address: u64,
    bytes: u64,
    stream: u64,
    event: Arc<dyn Event>,
}

impl State {
    fn reclaim(&mut self) {
        // Frees of one stream complete in order, so one that has not speaks for the rest.
        let mut busy = Vec::new();
        self.pending.retain(|freed| {
            if !busy.contains(&freed.stream) && freed.event.is_complete() == Ok(false) {
                busy.push(freed.stream);
            }
            let is_pending = busy.contains(&freed.stream);
            if !is_pending {
                self.heap.give_back(freed.address, freed.bytes);
            }
            is_pending
        });
    }

    fn reuse(&mut self, bytes: u64, stream: u64) -> Option<u64> {
        let recent = self.pending.iter().enumerate().rev().take(RECENT_FREES);
        let fitting = recent.filter(|(_, freed)| freed.stream == stream && freed.bytes >= bytes);
        let (index, _) = fitting.min_by_key(|(_, freed)| freed.bytes)?;
        let freed = &mut self.pending[index];
        let address = freed.address;
        (freed.address, freed.bytes) = (address + bytes, freed.bytes - bytes);
        if freed.bytes == 0 {
            self.pending.remove(index);
        }
        Some(address)
    }
}

impl Pool {
    pub fn create(properties: Properties) -> Result<Arc<Self>> {
        let sharing = properties.shareable.then(sharing::Sharing::create);
        Self::new(properties, false, sharing.transpose()?)
    }

    fn new(
        properties: Properties,
        is_default: bool,
        sharing: Option<sharing::Sharing>,
    ) -> Result<Arc<Self>> {
        let device = Device::get(properties.location.ordinal().max(0))?;
        if properties.managed && !device.info().abilities.managed_memory {
            return Err(unsupported("managed memory on this device"));
        }
        let state = Mutex::new(State {
            heap: Heap::default(),
            pending: VecDeque::new(),
            used: 0,
            settings: Default::default(),
        });
        let make = |handle| Self {
            handle,
            properties,
            device,
            is_default,
            sharing,
            state,
        };
        let pool = Self::table().insert(make)?;
        if pool.sharing.is_some()
            && !(device.can_share_pools() && pool.kind() == MemoryKind::Device)
        {
            Self::table().discard(pool.handle);
            return Err(unsupported("sharing such a pool between processes"));
        }
        Ok(pool)
    }

    fn kind(&self) -> MemoryKind {
        match self.properties {
            Properties { managed: true, .. } => MemoryKind::Managed,
            Properties {
                location: Location::Device(_),
                ..
            } => MemoryKind::Device,
            _ => MemoryKind::Pinned,
        }
    }

    /// Its allocations live on until they are freed.
    pub fn destroy(&self) -> Result {
        valid(!self.is_default)?;
        Self::table().remove(self.handle)?;
        self.release_when_done()
    }

    /// A destroyed pool goes when its last allocation does, but not before the work that uses them.
    fn release_when_done(&self) -> Result {
        let mut state = self.state.lock();
        if state.used > 0 {
            return Ok(());
        }
        let heap = Arc::new(std::mem::take(&mut state.heap));
        let pending = std::mem::take(&mut state.pending);
        drop(state);
        pending
            .into_iter()
            .try_for_each(|freed| crate::background::keep_until(freed.event, heap.clone()))
    }

    pub fn allocate(self: &Arc<Self>, bytes: u64, stream: &Stream) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        valid(!self.is_imported())?;
        if stream.is_capturing() {
            return self.capture_allocation(bytes, stream);
        }
        capture::refuse_unsafe_call()?;
        let rounded = bytes
            .checked_next_multiple_of(ALIGNMENT)
            .ok_or(Error::OUT_OF_MEMORY)?;
        let address = loop {
            let mut state = self.state.lock();
            let reused = state
                .reuse(rounded, stream.id)
                .or_else(|| state.heap.take(rounded));
            if let Some(address) = reused.or_else(|| {
                state.reclaim();
                state.heap.take(rounded)
            }) {
                state.used += bytes;
                let (used, reserved) = (state.used, state.heap.reserved);
                state.settings.note(used, reserved);
                break address;
            }
            drop(state);
            self.grow(rounded)?;
        };
        Allocation::part(
            address,
            bytes,
            self.kind(),
            self.device,
            Origin::Pool(self.clone()),
        )
        .insert();
        Ok(address)
    }

    fn capture_allocation(&self, bytes: u64, stream: &Stream) -> Result<u64> {
        let mut address = 0;
        stream.capture_with(|graph, after| {
            let node =
                AllocationNode::new(graph, after, self.properties.location, bytes, self.peers())?;
            address = node.allocation.address();
            Ok(Operation::Allocate(node))
        })?;
        Ok(address)
    }

    fn grow(&self, needed: u64) -> Result {
        let is_full = |bytes: u64| {
            let limit = self.properties.max_bytes;
            limit > 0
                && self.state.lock().heap.reserved.saturating_add(bytes)
                    > limit.next_multiple_of(CHUNK_BYTES)
        };
        let bytes = needed
            .checked_next_multiple_of(CHUNK_BYTES)
            .ok_or(Error::OUT_OF_MEMORY)?;
        if is_full(bytes) {
            self.release_unused();
            ensure(!is_full(bytes), Error::OUT_OF_MEMORY)?;
        }
        let memory = self.device.allocate(self.kind(), bytes)?;
        let record = self.sharing.as_ref().map_or(Ok(0), |sharing| {
            sharing.publish(&memory.export().or_cuda()?)
        })?;
        self.state
            .lock()
            .heap
            .add_chunk(memory.address(), bytes, Chunk { memory, record });
        Ok(())
    }

    /// With no stream, all work that used the allocation has ended.
    pub(crate) fn free(&self, allocation: &Arc<Allocation>, stream: Option<&Stream>) -> Result {
        let pending = stream
            .map(|stream| stream.mark().map(|event| (stream.id, event)))
            .transpose()?;
        map::remove(allocation)?;
        if self.is_imported() {
            return Ok(());
        }
        let (address, bytes) = (
            allocation.address,
            allocation.bytes.next_multiple_of(ALIGNMENT),
        );
        let mut state = self.state.lock();
        state.used -= allocation.bytes;
        match pending {
            Some((stream, event)) => state.pending.push_back(Freed {
                address,
                bytes,
                stream,
                event,
            }),
            None => state.heap.give_back(address, bytes),
        }
        if state.heap.reserved > state.settings.release_threshold {
            MAY_HOLD_EXCESS.store(true, Relaxed);
        }
        drop(state);
        if Self::find(self.handle).is_err() {
            self.release_when_done()
        } else {
            Ok(())
        }
    }

    pub fn trim(&self, keep: u64) {
        let mut state = self.state.lock();
        state.reclaim();
        let chunks = state.heap.trim(keep);
        drop(state);
        drop(chunks);
    }

    fn release_unused(&self) {
        let events: Vec<_> = self
            .state
            .lock()
            .pending
            .iter()
            .map(|freed| freed.event.clone())
            .collect();
        // A fault has ended the work too.
        events.iter().for_each(|event| drop(event.synchronize()));
        self.trim(0);
    }
}

pub(crate) fn may_hold_excess() -> bool {
    MAY_HOLD_EXCESS.load(Relaxed)
}

/// Cuts a device's pools down to their release thresholds.
pub(crate) fn release_excess(device: &Device) {
    MAY_HOLD_EXCESS.store(false, Relaxed);
    for pool in Pool::table().all() {
        if pool.device == device {
            let threshold = pool.state.lock().settings.release_threshold;
            pool.trim(threshold);
        }
        let state = pool.state.lock();
        if (pool.device != device || !state.pending.is_empty())
            && state.heap.reserved > state.settings.release_threshold
        {
            MAY_HOLD_EXCESS.store(true, Relaxed);
        }
    }
}

/// Gives up all that no allocation holds, even if that means waiting for frees.
pub(crate) fn release_unused() {
    Pool::table()
        .all()
        .iter()
        .for_each(|pool| pool.release_unused());
}
