//! The mappings of virtual memory, of all devices. HIP treats each as an allocation of its own, where
//! CUDA lets neighbours act as one.

use backend_api::Access;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ops::Range;

pub static MAPPINGS: RwLock<Mappings> = RwLock::new(Mappings(BTreeMap::new()));

/// By the address at which they end.
#[derive(Default)]
pub struct Mappings(BTreeMap<u64, Mapping>);

struct Mapping {
    start: u64,
    /// By HIP's number for the device.
    access: BTreeMap<i32, Access>,
}

/// How many of these bytes HIP copies or fills in one call.
pub fn contiguous_bytes(address: u64, bytes: u64) -> u64 {
    let mappings = MAPPINGS.read();
    let next = mappings.0.range(address.saturating_add(1)..).next();
    next.map_or(bytes, |(end, _)| bytes.min(end - address))
}

pub fn spans_mappings(start: u64, end: u64) -> bool {
    contiguous_bytes(start, end - start) < end - start
}

impl Mappings {
    pub fn insert(&mut self, Range { start, end }: Range<u64>) {
        self.0.insert(
            end,
            Mapping {
                start,
                access: BTreeMap::new(),
            },
        );
    }

    pub fn remove(&mut self, range: Range<u64>) {
        self.0.remove(&range.end);
    }

    pub fn set_access(&mut self, range: Range<u64>, device: i32, access: Access) {
        if let Some(mapping) = self.0.get_mut(&range.end) {
            mapping.access.insert(device, access);
        }
    }

    /// A mapping together with the mappings just before it to which the device has this access already.
    pub fn with_like_predecessors(
        &self,
        mut range: Range<u64>,
        device: i32,
        access: Access,
    ) -> Range<u64> {
        let is_alike = |mapping: &&Mapping| mapping.access.get(&device) == Some(&access);
        while let Some(before) = self.0.get(&range.start).filter(is_alike) {
            range.start = before.start;
        }
        range
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_grows_only_over_neighbours_with_the_same_access() {
        let mut mappings = Mappings::default();
        for (range, access) in [
            (0..2, Access::Read),
            (2..8, Access::ReadWrite),
            (8..10, Access::ReadWrite),
        ] {
            mappings.insert(range.clone());
            mappings.set_access(range, 0, access);
        }
        assert_eq!(
            mappings.with_like_predecessors(10..14, 0, Access::ReadWrite),
            2..14
        );
        assert_eq!(
            mappings.with_like_predecessors(10..14, 1, Access::ReadWrite),
            10..14
        );
        assert_eq!(
            mappings.with_like_predecessors(12..14, 0, Access::ReadWrite),
            12..14
        );
    }
}
