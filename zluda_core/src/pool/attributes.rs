//! A pool's settings, its statistics, and who may use its memory.

use super::Pool;
use crate::device::Device;
use crate::memory::Location;
use crate::{Error, Result, ensure, valid};
use backend_api::{Access, MemoryKind};
use cuda_types::CUmemPool_attribute as A;
use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct Settings {
    pub release_threshold: u64,
    /// The three `REUSE` policies. The third allows the pool to make a stream wait for another,
    /// which ours never does.
    reuse_forbidden: [bool; 3],
    used_high: u64,
    reserved_high: u64,
    /// The other devices that have been given access.
    peers: BTreeSet<i32>,
}

impl Settings {
    pub fn follows_events(&self) -> bool {
        !self.reuse_forbidden[0]
    }

    /// Whether a free that has completed counts, even if the program has not waited for its stream.
    pub fn is_opportunistic(&self) -> bool {
        !self.reuse_forbidden[1]
    }

    pub fn note(&mut self, used: u64, reserved: u64) {
        self.used_high = self.used_high.max(used);
        self.reserved_high = self.reserved_high.max(reserved);
    }
}

impl Pool {
    /// Whether an attribute is an `int`, not 64 bits wide.
    pub fn is_switch(attribute: A) -> bool {
        (1..=A::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES.0).contains(&attribute.0)
    }

    pub fn attribute(&self, attribute: A) -> Result<u64> {
        let state = self.state.lock();
        Ok(match attribute {
            _ if Self::is_switch(attribute) => {
                (!state.settings.reuse_forbidden[attribute.0 as usize - 1]).into()
            }
            A::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => state.settings.release_threshold,
            // Under `zluda sanitize`, allocations lie outside the heap.
            A::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => state.ranges.heap.reserved.max(state.used),
            A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => {
                state.settings.reserved_high.max(state.ranges.heap.reserved)
            }
            A::CU_MEMPOOL_ATTR_USED_MEM_CURRENT => state.used,
            A::CU_MEMPOOL_ATTR_USED_MEM_HIGH => state.settings.used_high.max(state.used),
            _ => return Err(Error::INVALID_VALUE),
        })
    }

    pub fn set_attribute(&self, attribute: A, value: u64) -> Result {
        let state = &mut *self.state.lock();
        let settings = &mut state.settings;
        match attribute {
            _ if Self::is_switch(attribute) => {
                settings.reuse_forbidden[attribute.0 as usize - 1] = value == 0
            }
            A::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
                settings.release_threshold = value;
                self.note_excess(state);
            }
            A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if value == 0 => settings.reserved_high = 0,
            A::CU_MEMPOOL_ATTR_USED_MEM_HIGH if value == 0 => settings.used_high = 0,
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }

    pub(super) fn peers(&self) -> Vec<Location> {
        self.state
            .lock()
            .settings
            .peers
            .iter()
            .map(|&peer| Location::Device(peer))
            .collect()
    }

    fn is_home(&self, location: Location) -> bool {
        location.ordinal() == self.properties.location.ordinal() || self.properties.managed
    }

    pub fn access(&self, location: Location) -> Access {
        let granted = self.is_home(location)
            || self
                .state
                .lock()
                .settings
                .peers
                .contains(&location.ordinal());
        if granted {
            Access::ReadWrite
        } else {
            Access::None
        }
    }

    pub fn set_access(&self, location: Location, access: Access) -> Result {
        valid(access != Access::Read)?;
        let granted = access == Access::ReadWrite;
        if self.is_home(location) {
            return ensure(granted, Error::INVALID_DEVICE);
        }
        let Location::Device(ordinal) = location else {
            return Err(Error::INVALID_VALUE);
        };
        let peers = &mut self.state.lock().settings.peers;
        if peers.contains(&ordinal) != granted && self.kind() == MemoryKind::Device {
            Device::get(ordinal)?
                .count_peer_user(self.device, granted)
                .map_err(|_| Error::INVALID_DEVICE)?;
        }
        peers.retain(|&peer| peer != ordinal);
        peers.extend(granted.then_some(ordinal));
        Ok(())
    }
}
