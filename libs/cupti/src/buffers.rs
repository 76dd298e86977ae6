//! The program's buffers for records: one is open at a time, and goes back when it is full or flushed.

use crate::api::Out;
use crate::types::{
    CUcontext, CUpti_BuffersCallbackCompleteFunc as Complete,
    CUpti_BuffersCallbackRequestFunc as Request,
};
use crate::{Error, Result, status};
use parking_lot::ReentrantMutex;
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It is held while the program's callbacks run, and they may call CUPTI.
static SUPPLY: ReentrantMutex<Supply> = ReentrantMutex::new(Supply {
    callbacks: Cell::new((None, None)),
    open: Cell::new(None),
});
static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Supply {
    callbacks: Cell<(Request, Complete)>,
    open: Cell<Option<Buffer>>,
}

#[derive(Clone, Copy)]
struct Buffer {
    start: usize,
    bytes: usize,
    used: usize,
    records_left: usize,
}

pub fn register(request: Request, complete: Complete) -> Result {
    status::require(request.is_some() && complete.is_some())?;
    SUPPLY.lock().callbacks.set((request, complete));
    Ok(())
}

pub fn forget() {
    SUPPLY.lock().callbacks.set((None, None));
}

/// Whether this thread is in one of the program's callbacks for buffers.
pub fn is_in_callback() -> bool {
    SUPPLY.is_owned_by_current_thread()
}

/// How many records have found no room since the last call.
pub fn dropped(_: CUcontext, _stream: u32, count: Out<usize>) -> Result {
    count.set(DROPPED.swap(0, Relaxed))
}

/// Kineto flushes only if a buffer has been asked for.
pub fn open() {
    let supply = SUPPLY.lock();
    supply.open.set(supply.take_or_request());
}

pub fn write<Record: Copy>(record: Record) {
    let (supply, bytes) = (SUPPLY.lock(), size_of::<Record>());
    let has_room = |it: &Buffer| it.records_left > 0 && it.bytes - it.used >= bytes;
    if supply.open.get().is_some_and(|it| !has_room(&it)) {
        supply.complete();
    }
    let mut open = supply.take_or_request();
    match open.as_mut().filter(|it| has_room(it)) {
        Some(buffer) => {
            // SAFETY: the program has lent these bytes.
            unsafe { ((buffer.start + buffer.used) as *mut Record).write_unaligned(record) };
            buffer.used += bytes;
            buffer.records_left -= 1;
        }
        None => _ = DROPPED.fetch_add(1, Relaxed),
    }
    supply.open.set(open);
}

pub fn hand_back() -> Result {
    let supply = SUPPLY.lock();
    supply.callbacks.get().1.ok_or(Error::INVALID_OPERATION)?;
    supply.complete();
    Ok(())
}

impl Supply {
    fn take_or_request(&self) -> Option<Buffer> {
        self.open.take().or_else(|| {
            let (mut start, mut bytes, mut records) = (std::ptr::null_mut(), 0, 0);
            // SAFETY: the program gave this function, to be called with three places.
            unsafe { self.callbacks.get().0?(&mut start, &mut bytes, &mut records) };
            (!start.is_null()).then_some(Buffer {
                start: start as usize,
                bytes,
                used: 0,
                records_left: if records == 0 { usize::MAX } else { records },
            })
        })
    }

    fn complete(&self) {
        if let Some((buffer, complete)) = self.open.take().zip(self.callbacks.get().1) {
            let (start, context) = (buffer.start as *mut u8, CUcontext::default());
            // SAFETY: the program gave this function, to be called with its buffer.
            unsafe { complete(context, 0, start, buffer.bytes, buffer.used) };
        }
    }
}
