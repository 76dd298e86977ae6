//! Values that the CUDA runtime keeps in a context. It reads one before nearly every call.

use super::Context;
use parking_lot::RwLock;

pub type Destructor = Box<dyn FnOnce() + Send + Sync>;

struct Entry {
    key: usize,
    value: usize,
    destructor: Destructor,
}

/// One entry for each copy of the runtime in the process.
#[derive(Default)]
pub(super) struct Storage(RwLock<Vec<Entry>>);

impl Context {
    pub fn store(&self, key: usize, value: usize, destructor: Destructor) {
        let mut entries = self.storage.0.write();
        entries.retain(|entry| entry.key != key);
        entries.push(Entry {
            key,
            value,
            destructor,
        });
    }

    pub fn stored(&self, key: usize) -> Option<usize> {
        self.storage
            .0
            .read()
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| entry.value)
    }

    /// The destructor is not called.
    pub fn forget(&self, key: usize) {
        self.storage.0.write().retain(|entry| entry.key != key);
    }

    pub(super) fn run_storage_destructors(&self) {
        let entries = std::mem::take(&mut *self.storage.0.write());
        for entry in entries {
            (entry.destructor)();
        }
    }
}
