//! Handles are numbers that are never used twice, so a stale one is always noticed.

use crate::{Status, require};
use parking_lot::Mutex;
use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static OBJECTS: Mutex<BTreeMap<usize, Arc<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Handle(pub usize);

impl Handle {
    /// For the one driver and the first device.
    pub const ONLY: Self = Self(16);

    pub fn new(object: impl Any + Send + Sync) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(32);
        let number = NEXT.fetch_add(16, Relaxed);
        OBJECTS.lock().insert(number, Arc::new(object));
        Self(number)
    }

    pub fn get<T: Any + Send + Sync>(self) -> Arc<T> {
        let found = OBJECTS
            .lock()
            .get(&self.0)
            .cloned()
            .and_then(|any| any.downcast().ok());
        found.unwrap_or_else(|| {
            require(
                false,
                &format!("a handle is not a live {}", type_name::<T>()),
            );
            unreachable!()
        })
    }

    pub fn optional<T: Any + Send + Sync>(self) -> Option<Arc<T>> {
        (self.0 != 0).then(|| self.get())
    }
}

pub extern "system" fn destroy<T: Any + Send + Sync>(handle: Handle) -> Status {
    let _dropped_outside_the_lock = handle.get::<T>();
    OBJECTS.lock().remove(&handle.0);
    Ok(())
}

/// A C array that the caller has made as long as the count beside it says.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T: Copy> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn read(&self, count: usize) -> Vec<T> {
        // SAFETY: the C caller passed so many items.
        (0..count)
            .map(|index| unsafe { self.0.add(index).read() })
            .collect()
    }

    /// Answers a query for a list: with its length if there is no room, else with its items.
    pub fn answer<N: Copy + TryFrom<usize> + TryInto<usize>>(
        self,
        count: &mut N,
        items: &[T],
    ) -> Status {
        let room = (*count)
            .try_into()
            .ok()
            .filter(|&room| room > 0 && !self.is_null());
        let given = room.map_or(items.len(), |room: usize| room.min(items.len()));
        if room.is_some() {
            // SAFETY: the C caller passed room for so many items.
            unsafe { self.0.copy_from(items.as_ptr(), given) };
        }
        *count = N::try_from(given).or(Err(crate::Error::INVALID_SIZE))?;
        Ok(())
    }
}
