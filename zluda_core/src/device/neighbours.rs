//! What a device can use of the others.

use super::Device;
use crate::memory::map::{self, Allocation};
use backend_api::{MemoryKind, Neighbours, VirtualMemory};

impl Device {
    /// Whether all of its work can use the memory, with no peer access.
    pub(crate) fn is_near(&self, memory: &Allocation) -> bool {
        memory.device == self
            || memory.kind != MemoryKind::Device && self.backend.neighbours() != Neighbours::Apart
    }

    pub(crate) fn can_copy(&self, memory: &Allocation) -> bool {
        !self.has_distant_neighbours || self.is_near(memory)
    }

    /// A device that can copy to and from this address.
    pub(crate) fn or_owner_of(&'static self, address: u64) -> &'static Self {
        let distant = map::find(address).filter(|found| !self.can_copy(found));
        distant.map_or(self, |found| found.device)
    }

    /// The first device makes all reservations, so one that is apart from it has none.
    pub(crate) fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        let can_map = self.ordinal == 0 || self.backend.neighbours() != Neighbours::Apart;
        can_map.then(|| self.backend.virtual_memory()).flatten()
    }
}
