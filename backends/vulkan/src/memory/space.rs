//! The addresses that programs see, and the buffers behind them.

use super::buffer::{Buffer, Kind, Storage};
use super::host;
use crate::gpu::Gpu;
use ash::vk;
use backend_api::{Budget, Result};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// With a bias, the device's first buffer lands in the span that starts here, far from all that
/// Linux, Windows and sanitisers put in a process.
const WINDOW: u64 = 0x3000_0000_0000;
const WINDOW_BYTES: u64 = 1 << 44;
/// GPUs of one kind give out the same addresses, so each further device's span starts this much later.
const STAGGER: u64 = 1 << 41;
pub const MOST_DEVICES: usize = 8;
/// Where NVIDIA's driver puts buffers. If the process has nothing there, no bias is needed.
const LOW_ADDRESSES: std::ops::Range<u64> = 16 << 20..1 << 40;
pub const USER_SPACE_END: u64 = 1 << 47;

pub struct Space {
    pub gpu: &'static Gpu,
    pub bias: u64,
    window: u64,
    /// By the first address. Registered memory is here under its host address too.
    spans: RwLock<BTreeMap<u64, Located>>,
    /// Some drivers give out more than there is, and fail when it is used.
    pub(super) budget: Arc<Budget>,
}

/// A place in a buffer.
#[derive(Clone, Copy)]
pub struct Located {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// From here to the end of what may be used.
    pub bytes: u64,
    /// Vulkan's address of this place.
    pub on_device: u64,
    pub in_host_memory: bool,
}

/// An entry of the map, which goes when this is dropped.
pub(super) struct Listing {
    space: &'static Space,
    pub address: u64,
}

impl Space {
    /// `place` counts the process's devices.
    pub fn new(gpu: &'static Gpu, place: usize, uuid: &[u8]) -> Result<Self> {
        let mut space = Self {
            gpu,
            bias: 0,
            window: WINDOW + place as u64 * STAGGER,
            spans: RwLock::default(),
            budget: Budget::new(uuid, gpu.support.total_memory()),
        };
        let buffer = Buffer::new(gpu, Kind::Plain, 64 << 10)?;
        let storage = Storage::allocate(gpu, buffer.needs(), false)?;
        buffer.bind(&storage, 0)?;
        let first = buffer.on_device();
        drop((buffer, storage));
        log::debug!("the first buffer is at {first:#x}");
        if place > 0
            || !(LOW_ADDRESSES.contains(&first) && host::is_unused_below(LOW_ADDRESSES.end))
        {
            space.bias = (first & !(WINDOW_BYTES - 1)).wrapping_sub(space.window);
        }
        Ok(space)
    }

    /// Vulkan's address for a program's.
    pub fn on_device(&self, address: u64) -> u64 {
        address.wrapping_add(self.bias)
    }

    pub(super) fn in_program(&self, on_device: u64) -> u64 {
        on_device.wrapping_sub(self.bias)
    }

    /// Where pages had best be mapped before they are imported, or 0. A software device's addresses
    /// are the host's, so they must lie near its other buffers, which share the bias.
    pub(super) fn place_for_import(&self, bytes: u64) -> u64 {
        const FIRST: u64 = 1 << 36;
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        match self.gpu.support.is_software() {
            true => {
                self.on_device(self.window + FIRST + TAKEN.fetch_add(bytes, Relaxed) % (1 << 40))
            }
            false => 0,
        }
    }

    pub fn locate(&self, address: u64) -> Option<Located> {
        let spans = self.spans.read();
        let (start, span) = spans.range(..=address).next_back()?;
        (address - start < span.bytes).then(|| span.skip(address - start))
    }

    pub(super) fn list(&'static self, address: u64, span: Located) -> Listing {
        self.spans.write().insert(address, span);
        Listing {
            space: self,
            address,
        }
    }

    /// The bytes of the device's memory that nobody has.
    pub fn unallocated(&self) -> Result<u64> {
        let support = self.gpu.support;
        // A software device's budget moves with everything else in the machine.
        if !support.has_budget || support.is_software() {
            return Ok(self.budget.free());
        }
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut chain = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        let instance = &support.loader.instance;
        self.gpu.call("budget query", |_| {
            // SAFETY: the device has the extension.
            unsafe { instance.get_physical_device_memory_properties2(support.handle, &mut chain) };
            Ok(())
        })?;
        let heap = support.device_heap();
        let left = self.budget.left();
        Ok(left.min(budget.heap_budget[heap].saturating_sub(budget.heap_usage[heap])))
    }
}

impl Located {
    pub fn skip(self, bytes: u64) -> Self {
        Self {
            offset: self.offset + bytes,
            bytes: self.bytes.saturating_sub(bytes),
            on_device: self.on_device + bytes,
            ..self
        }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.space.spans.write().remove(&self.address);
    }
}
