//! Handles are numbers that are looked up, so a stale or made-up one is an error and never a crash.

use crate::{Error, Result};
use parking_lot::{Mutex, RwLock};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// From the low bits up: zeros, as in an aligned pointer; a slot; a [`Kind`]; the slot's generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

const SLOT_SHIFT: u32 = 4;
const SLOT_BITS: u32 = 24;
const KIND_SHIFT: u32 = SLOT_SHIFT + SLOT_BITS;
const NEXT_GENERATION: u64 = 1 << (KIND_SHIFT + 5);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// Segment `n` holds `2^n` slots, so that a table grows without moving any.
    #[inline]
    fn segment_and_offset(self) -> (usize, usize) {
        let position = ((self.0 >> SLOT_SHIFT) as usize & ((1 << SLOT_BITS) - 1)) + 1;
        let segment = position.ilog2() as usize;
        (segment, position - (1 << segment))
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Context = 1,
    Stream,
    Event,
    Module,
    Function,
    Library,
    Kernel,
    Linker,
    Array,
    MipmappedArray,
    TextureReference,
    SurfaceReference,
    Graph,
    Node,
    Executable,
    UserObject,
    Pool,
    Physical,
    Subscription,
    GraphicsResource,
    ExternalMemory,
    ExternalSemaphore,
}

/// A number that no other caller gets.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Something that the program has a handle to.
pub trait Object: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    fn table() -> &'static Table<Self>;

    fn handle(&self) -> Handle;

    fn find(handle: Handle) -> Result<Arc<Self>> {
        Self::table().get(handle)
    }
}

/// Gives a type with a `handle` field its table, and the errors for a null and for a stale handle.
macro_rules! object {
    ($type:ident, $error:ident) => {
        $crate::handle::object!($type, $error, $error);
    };
    ($type:ident, $null:ident, $stale:ident) => {
        impl $crate::Object for $type {
            fn table() -> &'static $crate::handle::Table<Self> {
                use $crate::handle::{Kind, Table};
                static TABLE: Table<$type> =
                    Table::new(Kind::$type, $crate::Error::$null, $crate::Error::$stale);
                &TABLE
            }

            fn handle(&self) -> $crate::Handle {
                self.handle
            }
        }
    };
}
pub(crate) use object;

type Slot<T> = RwLock<Option<(Handle, Arc<T>)>>;

/// A look-up locks only its own slot.
pub struct Table<T> {
    kind: Kind,
    null: Error,
    stale: Error,
    segments: [OnceLock<Box<[Slot<T>]>>; SLOT_BITS as usize + 1],
    unused: Mutex<Unused>,
}

struct Unused {
    returned: Vec<Handle>,
    first_fresh_slot: u64,
}

impl<T> Table<T> {
    pub(crate) const fn new(kind: Kind, null: Error, stale: Error) -> Self {
        Self {
            kind,
            null,
            stale,
            segments: [const { OnceLock::new() }; _],
            unused: Mutex::new(Unused {
                returned: Vec::new(),
                first_fresh_slot: 0,
            }),
        }
    }

    #[inline]
    fn slot(&self, handle: Handle) -> Option<&Slot<T>> {
        let (segment, offset) = handle.segment_and_offset();
        self.segments[segment].get()?.get(offset)
    }

    fn error(&self, handle: Handle) -> Error {
        if handle.is_null() {
            self.null
        } else {
            self.stale
        }
    }

    #[inline]
    pub(crate) fn get(&self, handle: Handle) -> Result<Arc<T>> {
        match self.slot(handle).map(RwLock::read).as_deref() {
            Some(Some((owner, object))) if *owner == handle => Ok(object.clone()),
            _ => Err(self.error(handle)),
        }
    }

    /// A handle with nothing behind it yet.
    pub(crate) fn reserve(&self) -> Result<Handle> {
        let mut unused = self.unused.lock();
        if let Some(old) = unused.returned.pop() {
            return Ok(Handle(old.0.wrapping_add(NEXT_GENERATION)));
        }
        crate::ensure(
            unused.first_fresh_slot < 1 << SLOT_BITS,
            Error::OUT_OF_MEMORY,
        )?;
        let handle =
            Handle((self.kind as u64) << KIND_SHIFT | unused.first_fresh_slot << SLOT_SHIFT);
        unused.first_fresh_slot += 1;
        Ok(handle)
    }

    pub(crate) fn put(&self, handle: Handle, object: T) -> Arc<T> {
        let (segment, offset) = handle.segment_and_offset();
        let empty = || (0..1 << segment).map(|_| Slot::default()).collect();
        let object = Arc::new(object);
        *self.segments[segment].get_or_init(empty)[offset].write() = Some((handle, object.clone()));
        object
    }

    /// Empties a handle, which stays reserved.
    pub(crate) fn take(&self, handle: Handle) -> Result<Arc<T>> {
        let taken = self
            .slot(handle)
            .and_then(|slot| slot.write().take_if(|entry| entry.0 == handle));
        taken.map(|entry| entry.1).ok_or(self.error(handle))
    }

    pub(crate) fn insert(&self, make: impl FnOnce(Handle) -> T) -> Result<Arc<T>> {
        let handle = self.reserve()?;
        Ok(self.put(handle, make(handle)))
    }

    pub(crate) fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        let object = self.take(handle)?;
        self.unused.lock().returned.push(handle);
        Ok(object)
    }

    /// Removes a handle unless another thread just did.
    pub(crate) fn discard(&self, handle: Handle) {
        drop(self.remove(handle));
    }

    pub(crate) fn all(&self) -> Vec<Arc<T>> {
        let slots = self.segments.iter().filter_map(OnceLock::get).flatten();
        slots
            .filter_map(|slot| Some(slot.read().as_ref()?.1.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(kind: Kind) -> Table<Handle> {
        Table::new(kind, Error::INVALID_VALUE, Error::INVALID_HANDLE)
    }

    #[test]
    fn a_reused_slot_does_not_revive_its_old_handle() {
        let events = table(Kind::Event);
        let old = *events.insert(|handle| handle).unwrap();
        events.remove(old).unwrap();
        let new = *events.insert(|handle| handle).unwrap();
        assert_eq!(old.segment_and_offset(), new.segment_and_offset());
        assert_eq!(events.get(old), Err(Error::INVALID_HANDLE));
        assert_eq!(events.remove(old), Err(Error::INVALID_HANDLE));
        assert_eq!(*events.get(new).unwrap(), new);
    }

    #[test]
    fn other_kinds_and_made_up_numbers_are_refused() {
        let (events, streams) = (table(Kind::Event), table(Kind::Stream));
        let handles: Vec<_> = (0..100)
            .map(|_| *events.insert(|handle| handle).unwrap())
            .collect();
        assert!(
            handles
                .iter()
                .all(|&handle| *events.get(handle).unwrap() == handle)
        );
        let stream = *streams.insert(|handle| handle).unwrap();
        for wrong in [stream, Handle(u64::MAX), Handle(handles[0].0 + 1)] {
            assert_eq!(events.get(wrong), Err(Error::INVALID_HANDLE));
        }
        assert_eq!(events.get(Handle::NULL), Err(Error::INVALID_VALUE));
    }
}
