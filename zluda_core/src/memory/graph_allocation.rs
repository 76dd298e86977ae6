//! The memory of graphs' allocation nodes. It is held for as long as a graph refers to it or the program
//! has not freed it.

use super::Location;
use super::map::{self, Allocation, Origin, Owned};
use crate::device::Device;
use crate::stream::Stream;
use crate::{Error, Result, valid};
use backend_api::MemoryKind;
use cuda_types::CUgraphMem_attribute as A;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What graphs hold on one device.
#[derive(Default)]
pub(crate) struct GraphMemory {
    held: AtomicU64,
    used_high: AtomicU64,
    reserved_high: AtomicU64,
}

pub struct GraphAllocation {
    pub(crate) memory: Owned,
    /// Itself, from the launch that allocates it until it is freed.
    live: Mutex<Option<Arc<Self>>>,
}

impl GraphAllocation {
    pub(crate) fn new(device: &'static Device, bytes: u64) -> Result<Arc<Self>> {
        let memory = device.allocate(MemoryKind::Device, bytes)?;
        let totals = &device.graph_memory;
        let held = totals.held.fetch_add(bytes, Relaxed) + bytes;
        totals.used_high.fetch_max(held, Relaxed);
        totals.reserved_high.fetch_max(held, Relaxed);
        Ok(Arc::new_cyclic(|own| {
            let allocation = Allocation::whole(
                memory,
                bytes,
                MemoryKind::Device,
                device,
                Origin::Graph(own.clone()),
            );
            Self {
                memory: Owned(allocation.insert()),
                live: Mutex::default(),
            }
        }))
    }

    pub fn at(address: u64) -> Result<Arc<Self>> {
        match &map::starting_at(address)
            .ok_or(Error::INVALID_VALUE)?
            .origin
        {
            Origin::Graph(allocation) => allocation.upgrade().ok_or(Error::INVALID_VALUE),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    pub fn address(&self) -> u64 {
        self.memory.0.address
    }

    pub fn location(&self) -> Location {
        Location::Device(self.memory.0.device.ordinal)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.live.lock().is_some()
    }

    pub(crate) fn begin(self: &Arc<Self>, stream: &Stream) -> Result {
        *self.live.lock() = Some(self.clone());
        self.memory.0.note_allocated_in(stream)
    }

    pub(crate) fn end_in(&self, stream: &Stream) -> Result {
        self.end()?;
        self.memory.0.note_freed_in(stream)
    }

    pub(crate) fn end(&self) -> Result {
        self.live
            .lock()
            .take()
            .map(drop)
            .ok_or(Error::INVALID_VALUE)
    }
}

impl Drop for GraphAllocation {
    fn drop(&mut self) {
        self.memory
            .0
            .device
            .graph_memory
            .held
            .fetch_sub(self.memory.0.bytes, Relaxed);
    }
}

impl Device {
    fn graph_memory_counter(&self, attribute: A) -> Result<&AtomicU64> {
        match attribute {
            A::CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT | A::CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => {
                Ok(&self.graph_memory.held)
            }
            A::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => Ok(&self.graph_memory.used_high),
            A::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => Ok(&self.graph_memory.reserved_high),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    pub fn graph_memory(&self, attribute: A) -> Result<u64> {
        Ok(self.graph_memory_counter(attribute)?.load(Relaxed))
    }

    /// Gives back what no graph refers to and no work uses.
    pub fn trim_graph_memory(&self) {
        crate::background::release_finished();
    }

    /// Only a high-water mark can be set, and only to 0.
    pub fn set_graph_memory(&self, attribute: A, value: u64) -> Result {
        let (counter, held) = (
            self.graph_memory_counter(attribute)?,
            &self.graph_memory.held,
        );
        valid(value == 0 && !std::ptr::eq(counter, held))?;
        counter.store(held.load(Relaxed), Relaxed);
        Ok(())
    }
}
