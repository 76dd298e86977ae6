//! Counts a device's memory, where its runtime would give out more than there is, or can't tell what
//! other processes hold.

use crate::ledger::Ledger;
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub struct Budget {
    capacity: u64,
    /// The bytes that this process holds.
    held: Mutex<u64>,
    ledger: Option<Ledger>,
}

/// A part of a budget, which is returned when this is dropped.
pub struct Share {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Budget {
    /// `device` is the same in all processes that use the same memory.
    pub fn new(device: &[u8], capacity: u64) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            held: Mutex::new(0),
            ledger: Ledger::open(device),
        })
    }

    /// The bytes that each process holds of a device, in whole MiB, by its ID. `None` if they can't be known.
    pub fn holders(device: &[u8]) -> Option<BTreeMap<u32, u64>> {
        Some(Ledger::open(device)?.other_holders())
    }

    fn held(&self) -> MutexGuard<'_, u64> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What this process may still take, whatever others hold.
    pub fn left(&self) -> u64 {
        self.capacity - *self.held()
    }

    pub fn held_by_others(&self) -> u64 {
        self.ledger.as_ref().map_or(0, Ledger::held_by_others)
    }

    pub fn free(&self) -> u64 {
        self.left().saturating_sub(self.held_by_others())
    }

    pub fn take(self: &Arc<Self>, bytes: u64) -> Result<Share> {
        let mut held = self.held();
        let sum = held.checked_add(bytes).filter(|&sum| sum <= self.capacity);
        self.change(&mut held, sum.ok_or(Error::OutOfMemory)?);
        Ok(Share {
            budget: self.clone(),
            bytes,
        })
    }

    fn change(&self, held: &mut u64, new: u64) {
        let old = std::mem::replace(held, new);
        self.ledger
            .iter()
            .for_each(|ledger| ledger.publish(old, new));
    }
}

impl Share {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut held = self.budget.held();
        let rest = *held - self.bytes;
        self.budget.change(&mut held, rest);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn others_see_what_is_held_until_it_is_returned() {
        const MIB: u64 = 1 << 20;
        let device = format!("test {}", std::process::id());
        let [first, second, third] = [(); 3].map(|()| Budget::new(device.as_bytes(), 100 * MIB));
        let [small, large] = [10, 30].map(|count| first.take(count * MIB).unwrap());
        let other = second.take(5 * MIB).unwrap();
        assert_eq!([&first, &second, &third].map(|it| it.free() / MIB), [55; 3]);
        assert_eq!(first.take(61 * MIB).err(), Some(Error::OutOfMemory));
        let own = |count| Some([(std::process::id(), count * MIB)].into());
        assert_eq!(Budget::holders(device.as_bytes()), own(45));
        drop(large);
        assert_eq!(third.free(), 85 * MIB);
        drop((small, first));
        assert_eq!(third.held_by_others(), 5 * MIB);
        drop(other);
        assert_eq!(Budget::holders(device.as_bytes()), Some([].into()));
        let _byte = third.take(1).unwrap();
        assert_eq!(Budget::holders(device.as_bytes()), own(0));
    }
}
