//! The one map from addresses to allocations, for all devices and the host.

use super::GraphAllocation;
use super::advice::RangeAdvice;
use super::sync_memops::SyncMemops;
use super::virtual_memory::Mapping;
use crate::context::Context;
use crate::device::Device;
use crate::handle::unique_id;
use crate::pool::Pool;
use crate::stream::Stream;
use crate::{Error, Handle, Object, Result, valid};
use backend_api::{Access, IpcHandle, Memory, MemoryKind, Place};
use once_cell::sync::OnceCell;
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Weak};

pub struct Allocation {
    /// On the device.
    pub address: u64,
    pub bytes: u64,
    pub host_address: Option<u64>,
    pub id: u64,
    pub kind: MemoryKind,
    pub device: &'static Device,
    /// Null for memory that outlives contexts.
    pub context: Handle,
    pub(super) sync_memops: SyncMemops,
    pub(crate) origin: Origin,
    /// `None` for a part of something larger.
    pub(crate) memory: Option<Box<dyn Memory>>,
    pub(super) advice: Mutex<RangeAdvice>,
    pub(super) exported: OnceCell<IpcHandle>,
}

/// What made an allocation, and so what may free it.
pub(crate) enum Origin {
    Program,
    HostAllocated {
        flags: u32,
    },
    Registered {
        flags: u32,
    },
    Imported {
        handle: IpcHandle,
        opens: AtomicU32,
    },
    Variables,
    /// The copy of an OpenGL buffer.
    Graphics,
    /// A part of a graphics API's memory.
    External,
    Pool(Arc<Pool>),
    Graph(Weak<GraphAllocation>),
    Mapped(Mapping),
}

/// Host memory whose device address differs is here under both.
static MAP: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());
/// The addresses of those that belong to a context, after it.
static OWNED: Mutex<BTreeSet<(Handle, u64)>> = Mutex::new(BTreeSet::new());

impl Allocation {
    pub(crate) fn part(
        address: u64,
        bytes: u64,
        kind: MemoryKind,
        device: &'static Device,
        origin: Origin,
    ) -> Self {
        Self {
            address,
            bytes,
            host_address: (kind != MemoryKind::Device).then_some(address),
            id: unique_id(),
            kind,
            device,
            context: Handle::NULL,
            sync_memops: SyncMemops::new(kind == MemoryKind::Managed),
            origin,
            memory: None,
            advice: Mutex::default(),
            exported: OnceCell::new(),
        }
    }

    pub(crate) fn whole(
        memory: Box<dyn Memory>,
        bytes: u64,
        kind: MemoryKind,
        device: &'static Device,
        origin: Origin,
    ) -> Self {
        let part = Self::part(memory.address(), bytes, kind, device, origin);
        Self {
            host_address: part.host_address.and(memory.host_address()),
            memory: Some(memory),
            ..part
        }
    }

    /// Memory that is freed with its context.
    pub(crate) fn of(
        memory: Box<dyn Memory>,
        bytes: u64,
        kind: MemoryKind,
        context: &Context,
        origin: Origin,
    ) -> Self {
        Self {
            context: context.handle(),
            ..Self::whole(memory, bytes, kind, context.device, origin)
        }
    }

    fn keys(&self) -> impl Iterator<Item = u64> + use<> {
        let address = self.address;
        [address]
            .into_iter()
            .chain(self.host_address.filter(|&host| host != address))
    }

    pub(crate) fn insert(self) -> Arc<Self> {
        let allocation = Arc::new(self);
        allocation.note_allocated();
        let mut map = MAP.write();
        map.extend(allocation.keys().map(|key| (key, allocation.clone())));
        if !allocation.context.is_null() {
            OWNED
                .lock()
                .insert((allocation.context, allocation.address));
        }
        drop(map);
        let devices = crate::driver::get().into_iter().flat_map(|it| &it.devices);
        devices.for_each(|device| device.note_allocation(&allocation));
        allocation
    }

    /// Whether it is sure to lie in that device's own memory.
    pub(super) fn is_own(&self, device: &Device) -> bool {
        self.kind == MemoryKind::Device
            && self.device == device
            && !matches!(self.origin, Origin::Imported { .. } | Origin::External)
    }

    pub fn pool(&self) -> Handle {
        match &self.origin {
            Origin::Pool(pool) => pool.handle(),
            _ => Handle::NULL,
        }
    }

    pub fn access(&self, device: &Device) -> Access {
        match &self.origin {
            Origin::Mapped(mapping) => mapping.access(device),
            Origin::Registered { flags }
                if flags & cuda_types::CU_MEMHOSTREGISTER_READ_ONLY != 0 =>
            {
                Access::Read
            }
            _ => Access::ReadWrite,
        }
    }

    /// The kinds of handle that can share it, as `CUmemAllocationHandleType`.
    pub fn handle_types(&self) -> u32 {
        match &self.origin {
            Origin::Mapped(mapping) => mapping.physical.shareable.into(),
            Origin::Pool(pool) => pool.is_shareable().into(),
            _ => 0,
        }
    }

    /// For a mapping, its whole reservation.
    pub fn range(&self) -> (u64, u64) {
        match &self.origin {
            Origin::Mapped(mapping) => mapping.reservation,
            _ => (self.address, self.bytes),
        }
    }
}

/// An allocation that the driver owns, which leaves the map when this is dropped.
pub(crate) struct Owned(pub Arc<Allocation>);

impl Drop for Owned {
    fn drop(&mut self) {
        // Its context may have taken it off already.
        let _ = remove(&self.0);
    }
}

/// A place in an allocation.
pub struct Found {
    pub allocation: Arc<Allocation>,
    pub offset: u64,
}

impl Deref for Found {
    type Target = Allocation;

    fn deref(&self) -> &Allocation {
        &self.allocation
    }
}

impl Found {
    pub fn device_pointer(&self) -> u64 {
        self.address + self.offset
    }

    pub fn host_pointer(&self) -> Option<u64> {
        Some(self.host_address? + self.offset)
    }

    pub(super) fn bytes_left(&self) -> u64 {
        self.bytes - self.offset
    }

    /// Whether this many bytes from here can be used. Only mappings may run on into each other.
    pub(crate) fn check_span(&self, bytes: u64) -> Result {
        let Origin::Mapped(_) = self.origin else {
            return valid(bytes <= self.bytes_left());
        };
        let end = self
            .device_pointer()
            .checked_add(bytes)
            .ok_or(Error::INVALID_VALUE)?;
        let mut reached = self.address;
        while reached < end {
            let next = starting_at(reached).ok_or(Error::INVALID_VALUE)?;
            valid(matches!(&next.origin, Origin::Mapped(mapping) if mapping.is_accessible()))?;
            reached += next.bytes;
        }
        Ok(())
    }

    /// The place as a transfer names it.
    pub(crate) fn place(&self) -> (Place, u64) {
        match self.host_pointer() {
            Some(host) if self.kind == MemoryKind::Pinned => (Place::Pinned, host),
            _ => (Place::Device, self.device_pointer()),
        }
    }
}

pub(crate) fn all() -> Vec<Arc<Allocation>> {
    MAP.read().values().cloned().collect()
}

pub fn find(address: u64) -> Option<Found> {
    let map = MAP.read();
    let (start, allocation) = map.range(..=address).next_back()?;
    (address - start < allocation.bytes).then(|| Found {
        allocation: allocation.clone(),
        offset: address - start,
    })
}

/// The start of a span that must lie in memory that we know.
pub(crate) fn span(address: u64, bytes: u64) -> Result<Found> {
    let found = find(address).ok_or(Error::INVALID_VALUE)?;
    found.check_span(bytes).map(|()| found)
}

pub(crate) fn starting_at(address: u64) -> Option<Arc<Allocation>> {
    MAP.read().get(&address).cloned()
}

/// The last allocation that has a byte in a range.
pub(super) fn overlapping(address: u64, end: u64) -> Option<Arc<Allocation>> {
    let map = MAP.read();
    let (start, allocation) = map.range(..end).next_back()?;
    (start + allocation.bytes > address).then(|| allocation.clone())
}

/// Fails if another thread was first. The caller's reference keeps the freeing outside the lock.
pub(crate) fn remove(allocation: &Allocation) -> Result {
    take_off(allocation).map(|()| allocation.note_freed())
}

/// Like [`remove`], for memory that the stream's earlier work may still use.
pub(crate) fn remove_in(allocation: &Allocation, stream: &Stream) -> Result {
    take_off(allocation)?;
    allocation.note_freed_in(stream)
}

pub(crate) fn take_off(allocation: &Allocation) -> Result {
    let mut map = MAP.write();
    valid(
        map.get(&allocation.address)
            .is_some_and(|known| known.id == allocation.id),
    )?;
    for key in allocation.keys() {
        map.remove(&key);
    }
    OWNED
        .lock()
        .remove(&(allocation.context, allocation.address));
    Ok(())
}

pub(crate) fn free_all_of(context: Handle) {
    let owned = Vec::from_iter(
        OWNED
            .lock()
            .range((context, 0)..(context, u64::MAX))
            .copied(),
    );
    for allocation in owned
        .into_iter()
        .filter_map(|(_, address)| starting_at(address))
    {
        // Another thread may have freed it meanwhile, and another context may have the address.
        if allocation.context == context {
            allocation.note_abandoned();
            let _ = remove(&allocation);
        }
    }
}
