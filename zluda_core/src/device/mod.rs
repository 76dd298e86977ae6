//! The devices that the program sees.

mod attributes;
mod capability;
mod neighbours;
mod visible;

pub use attributes::{
    MAX_BLOCK, MAX_GRID, MAX_THREADS, SHARED_ALLOCATION_UNIT, SHARED_BYTES_WITHOUT_OPT_IN,
};
pub(crate) use capability::Capability;
pub(crate) use visible::visible;

use crate::context::{Context, Primary};
use crate::error::OrCuda;
use crate::line::{PollingQueues, SharedQueues};
use crate::memory::GraphMemory;
use crate::pool::DevicePools;
use crate::{Error, Object, Result, driver, ensure};
use backend_api::{DeviceInfo, Memory, MemoryKind, Neighbours, PciAddress, Queue};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct Device {
    pub(crate) foreign: crate::memory::foreign::ForeignPages,
    pub ordinal: i32,
    pub(crate) backend: Arc<dyn backend_api::Device>,
    /// Whether there are other devices, whose memory its queues may be unable to copy.
    pub(crate) has_distant_neighbours: bool,
    /// The limits that programs are told, which are not the hardware's.
    pub(crate) capability: Capability,
    pub(crate) primary: Primary,
    pub(crate) pools: DevicePools,
    pub(crate) graph_memory: GraphMemory,
    pub(crate) polling: Arc<PollingQueues>,
    pub(crate) queues: Arc<SharedQueues>,
    own_queue: OnceCell<Box<dyn Queue>>,
    clock_state: OnceCell<Box<dyn Memory>>,
    locks: OnceCell<Box<dyn Memory>>,
    /// For each peer, how many contexts and pools need this device to reach it.
    peer_users: Mutex<FxHashMap<i32, u32>>,
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Device {
    pub(crate) fn new(
        ordinal: i32,
        backend: Arc<dyn backend_api::Device>,
        count: usize,
    ) -> Result<Self> {
        Ok(Self {
            foreign: Default::default(),
            ordinal,
            has_distant_neighbours: count > 1 && backend.neighbours() != Neighbours::Close,
            polling: PollingQueues::new(backend.info().limits.polling_queues).into(),
            queues: Arc::default(),
            capability: Capability::reported(&backend.info().limits),
            backend,
            primary: Primary::new()?,
            pools: DevicePools::default(),
            graph_memory: GraphMemory::default(),
            own_queue: OnceCell::new(),
            clock_state: OnceCell::new(),
            locks: OnceCell::new(),
            peer_users: Mutex::default(),
        })
    }

    pub fn get(ordinal: i32) -> Result<&'static Self> {
        driver::get()?
            .devices
            .get(ordinal as usize)
            .ok_or(Error::INVALID_DEVICE)
    }

    pub fn platform(&self) -> backend_api::Platform {
        self.backend.platform()
    }

    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    pub fn pci_bus_id(&self) -> String {
        let PciAddress {
            domain,
            bus,
            device,
        } = self.info().pci;
        format!("{domain:04X}:{bus:02X}:{device:02X}.0")
    }

    /// Takes `[domain:]bus:device[.function]`, in hexadecimal.
    pub fn with_pci_bus_id(text: &str) -> Result<&'static Self> {
        let address = text.split_once('.').map_or(text, |(address, _)| address);
        let numbers: Result<Vec<_>, _> = address
            .split(':')
            .map(|part| u32::from_str_radix(part, 16))
            .collect();
        let wanted = match numbers.as_deref() {
            Ok(&[domain, bus, device]) => PciAddress {
                domain,
                bus,
                device,
            },
            Ok(&[bus, device]) => PciAddress {
                domain: 0,
                bus,
                device,
            },
            _ => return Err(Error::INVALID_VALUE),
        };
        let mut devices = driver::get()?.devices.iter();
        devices
            .find(|device| device.info().pci == wanted)
            .ok_or(Error::INVALID_DEVICE)
    }

    /// CUDA's numbers for the least and the greatest priority.
    pub fn priority_range(&self) -> (i32, i32) {
        (0, -(self.info().limits.highest_priority as i32))
    }

    pub fn can_access(&self, peer: &Self) -> bool {
        self != peer && self.backend.can_access_peer(&*peer.backend)
    }

    /// Counts one more, or one less, user of access to a peer.
    pub(crate) fn count_peer_user(&self, peer: &Self, added: bool) -> Result {
        ensure(self.can_access(peer), Error::PEER_ACCESS_UNSUPPORTED)?;
        let mut all = self.peer_users.lock();
        let users = all.entry(peer.ordinal).or_default();
        let after = if added {
            *users + 1
        } else {
            users.saturating_sub(1)
        };
        if (*users == 0) != (after == 0) {
            self.backend
                .set_peer_access(&*peer.backend, added)
                .or_cuda()?;
        }
        *users = after;
        Ok(())
    }

    /// Memory that pools hold but don't use is given up before this fails.
    pub(crate) fn allocate(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Memory>> {
        ensure(bytes < 1 << 62, Error::OUT_OF_MEMORY)?;
        match self.backend.allocate(kind, bytes) {
            Err(backend_api::Error::OutOfMemory) if bytes <= self.info().total_memory => {
                crate::background::release_finished();
                crate::pool::release_unused();
                self.backend.allocate(kind, bytes).or_cuda()
            }
            result => result.or_cuda(),
        }
    }

    /// `bytes` is a multiple of 4.
    pub(crate) fn zeroed(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        let memory = self.allocate(MemoryKind::Device, bytes)?;
        self.run_now(|queue| {
            queue.fill(&backend_api::Fill::words(memory.address(), 0, bytes / 4))
        })?;
        Ok(memory)
    }

    pub(crate) fn clock_state(&self) -> Result<u64> {
        Ok(self
            .clock_state
            .get_or_try_init(|| self.zeroed(8))?
            .address())
    }

    pub(crate) fn locks(&self) -> Result<u64> {
        let make = || self.zeroed((4 * ptx_abi::Hidden::LOCKS).into());
        Ok(self.locks.get_or_try_init(make)?.address())
    }

    /// Does the driver's own work, outside all of the program's streams, and waits for it.
    pub(crate) fn run_now(
        &self,
        work: impl FnOnce(&dyn Queue) -> backend_api::Result<()>,
    ) -> Result {
        let queue = self
            .own_queue
            .get_or_try_init(|| self.backend.create_queue(0, &Arc::default()))
            .or_cuda()?;
        work(&**queue).and_then(|()| queue.synchronize()).or_cuda()
    }

    pub(crate) fn upload(&self, address: u64, bytes: &[u8]) -> Result {
        self.run_now(|queue| queue.transfer(&crate::memory::upload(address, bytes)))
    }

    pub(crate) fn download(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if length > 0 {
            self.run_now(|queue| queue.transfer(&crate::memory::download(address, &mut bytes)))?;
        }
        Ok(bytes)
    }

    /// Waits for all contexts of the device. A fault stays with the context that had it.
    pub(crate) fn drain(&self) {
        for context in Context::table().all() {
            if context.device == self {
                context.drain();
            }
        }
    }
}
