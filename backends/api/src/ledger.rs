//! Tells other processes how much of a device's memory this one holds.
//!
//! Each process locks as many bytes of the temporary folder as it holds MiB. Such locks only ever
//! share, need no file, and end with their process. While it holds anything, the length of a second
//! lock is its ID.

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int};
use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::os::fd::AsRawFd;

const UNIT_BITS: u32 = 20;
/// An offset holds, from the low bits up: the units, a process, whether the lock gives an ID, and a device.
const PROCESS_SHIFT: u32 = 22;
const ID_SHIFT: u32 = 47;
const DEVICE_SHIFT: u32 = 48;
const DEVICES: u64 = (1 << (63 - DEVICE_SHIFT)) - 1;
const IS_ID: u64 = 1 << ID_SHIFT;

pub struct Ledger {
    folder: File,
    own: u64,
}

impl Ledger {
    pub fn open(device: &[u8]) -> Option<Self> {
        // A copy never has the number of a standard stream that the program has closed.
        let folder = File::open(std::env::temp_dir()).ok()?.try_clone().ok()?;
        let device =
            (device.iter()).fold(0, |hash, &byte| (hash * 257 + u64::from(byte)) % DEVICES);
        let process = RandomState::new().hash_one(std::process::id());
        let process = process % (1 << (ID_SHIFT - PROCESS_SHIFT));
        let own = device << DEVICE_SHIFT | process << PROCESS_SHIFT;
        Some(Self { folder, own })
    }

    fn lock(&self, command: c_int, kind: c_int, range: &Range<u64>) -> Option<libc::flock> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: (range.end - range.start) as _,
            l_pid: 0,
        };
        if range.is_empty() {
            return None;
        }
        // SAFETY: these commands take such a structure, and never wait.
        let status = unsafe { libc::fcntl(self.folder.as_raw_fd(), command, &raw mut lock) };
        (status == 0).then_some(lock)
    }

    pub fn publish(&self, old: u64, new: u64) {
        if (old == 0) != (new == 0) {
            // Linux's IDs stay below 1 << 22.
            let start = self.own | IS_ID;
            let kind = if new == 0 { F_UNLCK } else { F_RDLCK };
            self.lock(
                F_OFD_SETLK,
                kind,
                &(start..start + u64::from(std::process::id())),
            );
        }
        let end = |bytes: u64| self.own + (bytes >> UNIT_BITS).min((1 << PROCESS_SHIFT) - 1);
        match (end(old), end(new)) {
            (old, new) if old < new => self.lock(F_OFD_SETLK, F_RDLCK, &(old..new)),
            (old, new) => self.lock(F_OFD_SETLK, F_UNLCK, &(new..old)),
        };
    }

    pub fn held_by_others(&self) -> u64 {
        let units: u64 = self.locks_of_others(0).values().sum();
        units.saturating_mul(1 << UNIT_BITS)
    }

    /// The bytes of each other holder, by its process's ID.
    pub fn other_holders(&self) -> BTreeMap<u32, u64> {
        let (units, mut holders) = (self.locks_of_others(0), BTreeMap::new());
        for (place, id) in self.locks_of_others(IS_ID) {
            *holders.entry(id as u32).or_default() += units.get(&place).unwrap_or(&0) << UNIT_BITS;
        }
        holders
    }

    /// The lengths of one kind of this device's locks, by their place.
    fn locks_of_others(&self, kind: u64) -> BTreeMap<u64, u64> {
        let first = self.own >> DEVICE_SHIFT << DEVICE_SHIFT | kind;
        let whole = first..first + (1 << ID_SHIFT);
        let (mut unsearched, mut lengths) = (vec![whole], BTreeMap::new());
        while let Some(range) = unsearched.pop() {
            // The system names any one lock in the range. One that reaches out of it is not of our kind.
            if let Some(lock) = self.lock(F_OFD_GETLK, F_WRLCK, &range)
                && let (start, count @ 1..) = (lock.l_start as u64, lock.l_len as u64)
                && c_int::from(lock.l_type) == F_RDLCK
                && range.start <= start
                && start + count <= range.end
            {
                lengths.insert(start - first, count);
                unsearched.extend([range.start..start, start + count..range.end]);
            }
        }
        lengths
    }
}
