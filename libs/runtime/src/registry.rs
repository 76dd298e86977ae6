//! Handles as numbers that are looked up, so that a stale one is noticed.

use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The live handles of one kind.
pub struct Registry<T>(RwLock<BTreeMap<usize, T>>);

impl<T: Clone> Registry<T> {
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn add(&self, value: T) -> *mut c_void {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        // Counting from our own address keeps apart the handles of two versions in one process.
        let number = (&raw const CREATED).addr() + 16 * CREATED.fetch_add(1, Relaxed);
        self.0.write().insert(number, value);
        std::ptr::without_provenance_mut(number)
    }

    pub fn find(&self, handle: *mut c_void) -> Option<T> {
        self.0.read().get(&handle.addr()).cloned()
    }

    pub fn remove(&self, handle: *mut c_void) -> Option<T> {
        self.0.write().remove(&handle.addr())
    }
}
