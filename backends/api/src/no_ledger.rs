//! Without Linux's locks, other processes stay unknown.

pub enum Ledger {}

impl Ledger {
    pub fn open(_device: &[u8]) -> Option<Self> {
        None
    }

    pub fn publish(&self, _old: u64, _new: u64) {
        match *self {}
    }

    pub fn other_holders(&self) -> std::collections::BTreeMap<u32, u64> {
        match *self {}
    }

    pub fn held_by_others(&self) -> u64 {
        match *self {}
    }
}
