//! Stream-ordered allocation. A freed range is reused at once by streams that are ordered after the
//! free, and by others when the work before it has ended, so neither call waits for the device.

mod attributes;
mod defaults;
mod ranges;
mod sharing;

pub(crate) use defaults::DevicePools;

use crate::device::Device;
use crate::error::{OrCuda, unsupported};
use crate::graph::AllocationNode;
use crate::handle::object;
use crate::memory::Location;
use crate::memory::checked;
use crate::memory::map::{self, Allocation, Origin};
use crate::operation::Operation;
use crate::stream::{Horizon, Stream, capture};
use crate::{Error, Handle, Object, Result, background, ensure, thread, valid};
use backend_api::{Memory, MemoryKind};
use parking_lot::Mutex;
use ranges::{Free, Ranges};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const ALIGNMENT: u64 = 512;
const CHUNK_BYTES: u64 = 2 << 20;

/// The pools that may hold more than their release thresholds, each after its device.
static WITH_EXCESS: Mutex<BTreeSet<(i32, Handle)>> = Mutex::new(BTreeSet::new());
static ANY_WITH_EXCESS: AtomicBool = AtomicBool::new(false);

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
    pub properties: Properties,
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

#[derive(Default)]
struct State {
    ranges: Ranges,
    used: u64,
    settings: attributes::Settings,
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
        let make = |handle| Self {
            handle,
            properties,
            device,
            is_default,
            sharing,
            state: Mutex::default(),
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
        let ranges = Arc::new(std::mem::take(&mut state.ranges));
        drop(state);
        (ranges.markers()).try_for_each(|marker| background::keep_until(marker, ranges.clone()))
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
        if checked::is_on() && self.sharing.is_none() {
            return self.allocate_alone(bytes);
        }
        let rounded = bytes
            .checked_next_multiple_of(ALIGNMENT)
            .ok_or(Error::OUT_OF_MEMORY)?;
        let address = match self.take(bytes, rounded, stream) {
            Ok(address) => address,
            Err(_) => self.grow_and_take(bytes, rounded, stream)?,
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

    /// For `zluda sanitize`, which wants red zones around it, and its address not to come back soon.
    fn allocate_alone(self: &Arc<Self>, bytes: u64) -> Result<u64> {
        ensure(
            !self.exceeds_limit(self.state.lock().used, bytes),
            Error::OUT_OF_MEMORY,
        )?;
        let (memory, origin) = (
            self.device.allocate(self.kind(), bytes)?,
            Origin::Pool(self.clone()),
        );
        let state = &mut *self.state.lock();
        state.used += bytes;
        state.settings.note(state.used, state.used);
        Ok(
            Allocation::whole(memory, bytes, self.kind(), self.device, origin)
                .insert()
                .address,
        )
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

    /// A failure gives the size of the largest range that was just too small.
    fn take(&self, bytes: u64, rounded: u64, stream: &Stream) -> Result<u64, u64> {
        let state = &mut *self.state.lock();
        let mut horizon = match state.settings.follows_events() {
            true => stream.horizon(),
            false => Horizon::default(),
        };
        horizon.note(stream.id, u64::MAX);
        let address = state
            .ranges
            .take(rounded, &horizon, state.settings.is_opportunistic())?;
        state.used += bytes;
        state.settings.note(state.used, state.ranges.heap.reserved);
        Ok(address)
    }

    fn grow_and_take(&self, bytes: u64, rounded: u64, stream: &Stream) -> Result<u64> {
        // The order with the legacy stream may put more frees in the past.
        stream.enqueue(|_| Ok(()))?;
        loop {
            match self.take(bytes, rounded, stream) {
                Ok(address) => return Ok(address),
                Err(outgrown) => self.grow(rounded, outgrown)?,
            }
        }
    }

    fn exceeds_limit(&self, held: u64, more: u64) -> bool {
        let limit = self.properties.max_bytes;
        limit > 0 && held.saturating_add(more) > limit.next_multiple_of(CHUNK_BYTES)
    }

    fn grow(&self, needed: u64, outgrown: u64) -> Result {
        let is_full = |bytes| self.exceeds_limit(self.state.lock().ranges.heap.reserved, bytes);
        let needed = needed
            .checked_next_multiple_of(CHUNK_BYTES)
            .ok_or(Error::OUT_OF_MEMORY)?;
        self.make_way_for(needed);
        // Chunks that queued work still uses can't be freed. Doubling keeps slowly growing requests from
        // each adding a chunk.
        let most = needed.saturating_add(self.device.info().total_memory / 16);
        let roomy = (2 * outgrown).min(most).next_multiple_of(CHUNK_BYTES);
        let roomy = (roomy > needed && !is_full(roomy)).then_some(roomy);
        let roomy = roomy.and_then(|bytes| self.device.backend.allocate(self.kind(), bytes).ok());
        if roomy.is_none() && is_full(needed) {
            self.release_unused();
            ensure(!is_full(needed), Error::OUT_OF_MEMORY)?;
        }
        let memory = roomy.map_or_else(|| self.device.allocate(self.kind(), needed), Ok)?;
        let record = self.sharing.as_ref().map_or(Ok(0), |sharing| {
            sharing.publish(&memory.export().or_cuda()?)
        })?;
        let (address, bytes) = (memory.address(), memory.bytes());
        let chunk = Chunk { memory, record };
        self.state
            .lock()
            .ranges
            .heap
            .add_chunk(address, bytes, chunk);
        Ok(())
    }

    /// Before growing, frees up to `bytes` of wholly free chunks, which were too small for the request.
    fn make_way_for(&self, bytes: u64) {
        let heap = &mut self.state.lock().ranges.heap;
        let chunks = heap.trim(heap.reserved.saturating_sub(bytes));
        if !chunks.is_empty() {
            background::release_aside(chunks);
        }
    }

    /// With no stream, all work that used the allocation has ended.
    pub(crate) fn free(&self, allocation: &Arc<Allocation>, stream: Option<&Stream>) -> Result {
        if allocation.memory.is_some() {
            stream.map_or_else(
                || map::remove(allocation),
                |it| map::remove_in(allocation, it),
            )?;
            self.state.lock().used -= allocation.bytes;
            return stream.map_or(Ok(()), |it| it.keep_until_done(allocation.clone()));
        }
        let free = |stream: &Stream| {
            let (marker, number) = stream.mark_free()?;
            Ok(Free {
                stream: stream.id,
                position: stream.position()?,
                number,
                marker,
            })
        };
        let free = stream.map(free).transpose()?;
        // The checker keeps what is shared with another process until its addresses are used again.
        map::take_off(allocation)?;
        if self.is_imported() {
            return Ok(());
        }
        let (address, bytes) = (
            allocation.address,
            allocation.bytes.next_multiple_of(ALIGNMENT),
        );
        let mut state = self.state.lock();
        state.used -= allocation.bytes;
        match free {
            Some(free) => state.ranges.add(address..address + bytes, free),
            None => state.ranges.heap.give_back(address, bytes),
        }
        self.note_excess(&state);
        drop(state);
        if Self::find(self.handle).is_err() {
            self.release_when_done()
        } else {
            Ok(())
        }
    }

    pub fn trim(&self, keep: u64) {
        let mut state = self.state.lock();
        state.ranges.reclaim(usize::MAX, true);
        let chunks = state.ranges.heap.trim(keep);
        drop(state);
        drop(chunks);
    }

    fn release_unused(&self) {
        // A stream's own thread could be waiting for a free that comes after it.
        if !thread::is_in_callback() {
            let markers = Vec::from_iter(self.state.lock().ranges.markers());
            markers.iter().for_each(|marker| marker.settle());
        }
        self.trim(0);
    }

    fn note_excess(&self, state: &State) {
        if state.ranges.heap.reserved > state.settings.release_threshold {
            let mut pools = WITH_EXCESS.lock();
            pools.insert((self.device.ordinal, self.handle));
            ANY_WITH_EXCESS.store(true, Relaxed);
        }
    }
}

pub(crate) fn may_hold_excess() -> bool {
    ANY_WITH_EXCESS.load(Relaxed)
}

/// Cuts a device's pools down to their release thresholds.
pub(crate) fn release_excess(device: &Device) {
    let mut all = WITH_EXCESS.lock();
    let of_device = (device.ordinal, Handle::NULL)..(device.ordinal + 1, Handle::NULL);
    let own = Vec::from_iter(all.extract_if(of_device, |_| true));
    ANY_WITH_EXCESS.store(!all.is_empty(), Relaxed);
    drop(all);
    for pool in own.into_iter().flat_map(|(_, pool)| Pool::find(pool)) {
        let threshold = pool.state.lock().settings.release_threshold;
        pool.trim(threshold);
        let state = pool.state.lock();
        if state.ranges.has_pending() {
            pool.note_excess(&state);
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
