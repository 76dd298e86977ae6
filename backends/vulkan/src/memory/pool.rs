//! Allocations are parts of blocks, which are kept for a while: Vulkan's own take milliseconds, and
//! some drivers allow only 4096.

use super::block::GRANULE;
use super::space::Space;
use super::stretch::Stretch;
use backend_api::{Error, Heap, Memory, MemoryKind, Result};
use parking_lot::Mutex;

const ALIGNMENT: u64 = 512;
/// Programs read a little past the end of an array, and NVIDIA's pages let them.
const SLACK: u64 = 4096;
/// Smaller allocations have blocks of their own, so that they don't keep a large one alive.
const LARGE: u64 = 1 << 20;
/// Blocks grow with their pool, up to this size.
const LARGEST_SHARED_BLOCK: u64 = 64 << 20;

pub struct Pools {
    small: Pool,
    large: Pool,
    host: Pool,
}

struct Pool {
    space: &'static Space,
    on_host: bool,
    /// How many unused bytes it keeps.
    most_spare: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    heap: Heap<Stretch>,
    used: u64,
}

pub struct Allocation {
    pool: &'static Pool,
    address: u64,
    bytes: u64,
    #[cfg(target_os = "linux")]
    offer: once_cell::sync::OnceCell<backend_api::Offer>,
}

impl Pools {
    pub fn new(space: &'static Space) -> Self {
        let pool = |on_host, most_spare| Pool {
            space,
            on_host,
            most_spare,
            state: Mutex::default(),
        };
        // A software device's blocks cost little to make.
        let most_large = match space.gpu.support.is_software() {
            true => 16 << 20,
            false => space.gpu.support.total_memory() / 16,
        };
        Self {
            small: pool(false, 16 << 20),
            large: pool(false, most_large),
            host: pool(true, 128 << 20),
        }
    }

    /// Managed memory is the host's, since Vulkan can't move pages.
    pub fn allocate(&'static self, kind: MemoryKind, bytes: u64) -> Result<Allocation> {
        let pool = match kind {
            MemoryKind::Device if bytes < LARGE => &self.small,
            MemoryKind::Device => &self.large,
            MemoryKind::Pinned | MemoryKind::Managed => &self.host,
        };
        let address = self.with_room(|| pool.take(bytes.next_multiple_of(ALIGNMENT)))?;
        Ok(Allocation {
            pool,
            address,
            bytes,
            #[cfg(target_os = "linux")]
            offer: Default::default(),
        })
    }

    /// Gives up unused blocks before an allocation fails.
    pub fn with_room<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        allocate().or_else(|error| {
            if error != Error::OutOfMemory {
                return Err(error);
            }
            for pool in [&self.small, &self.large, &self.host] {
                let unused = pool.state.lock().heap.trim(0);
                drop(unused);
            }
            allocate()
        })
    }

    pub fn spare_device_bytes(&self) -> u64 {
        self.small.state.lock().spare() + self.large.state.lock().spare()
    }
}

impl State {
    fn spare(&self) -> u64 {
        self.heap.reserved - self.used
    }
}

impl Pool {
    fn take(&self, bytes: u64) -> Result<u64> {
        let mut state = self.state.lock();
        loop {
            if let Some(address) = state.heap.take(bytes) {
                state.used += bytes;
                return Ok(address);
            }
            let least = (bytes + SLACK + ALIGNMENT).next_multiple_of(GRANULE);
            let grown = state.heap.reserved.min(LARGEST_SHARED_BLOCK);
            let block = match grown.next_multiple_of(GRANULE) {
                size if size > least => self.block(size).or_else(|_| self.block(least)),
                _ => self.block(least),
            }?;
            let start = block.address().next_multiple_of(ALIGNMENT);
            let usable = block.bytes() - SLACK - ALIGNMENT;
            state.heap.add_chunk(start, usable, block);
        }
    }

    fn block(&self, bytes: u64) -> Result<Stretch> {
        Stretch::new(self.space, bytes, self.on_host)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let bytes = self.bytes.next_multiple_of(ALIGNMENT);
        let mut state = self.pool.state.lock();
        state.heap.give_back(self.address, bytes);
        state.used -= bytes;
        if state.spare() > self.pool.most_spare {
            let keep = state.used;
            let unused = state.heap.trim(keep);
            drop((state, unused));
        }
    }
}

// SAFETY: a block of the host's pool is mapped at its address until its last allocation is dropped.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        self.pool.on_host.then_some(self.address)
    }

    #[cfg(target_os = "linux")]
    fn export(&self) -> Result<backend_api::IpcHandle> {
        let offer = self.offer.get_or_try_init(|| {
            let state = self.pool.state.lock();
            let (stretch, _) = state
                .heap
                .chunk_of(self.address)
                .ok_or(Error::InvalidValue)?;
            stretch.parcel(self.address, self.bytes)?.offer()
        });
        Ok(offer?.0)
    }
}
