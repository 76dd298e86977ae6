//! The default stream that each thread has in each context.

use super::{Kind, Stream};
use crate::context::Context;
use crate::{Handle, Object, Result};
use std::cell::RefCell;
use std::sync::Arc;

/// The id of a context, and the thread's stream there.
struct Entry(u64, Handle);

impl Drop for Entry {
    fn drop(&mut self) {
        // A forked child or a process that exits may find locks that nobody will release.
        if crate::driver::get().is_ok() {
            let _ = Stream::find(self.1).and_then(|stream| stream.retire());
        }
    }
}

thread_local! {
    static STREAMS: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn stream(context: &Arc<Context>) -> Result<Arc<Stream>> {
    let own = STREAMS.try_with(|entries| {
        let mut entries = entries.borrow_mut();
        if let Some(entry) = entries.iter().find(|entry| entry.0 == context.id) {
            return Stream::find(entry.1);
        }
        entries.retain(|entry| Stream::find(entry.1).is_ok());
        let stream = Stream::new(context, Kind::Blocking, 0)?;
        entries.push(Entry(context.id, stream.handle));
        Ok(stream)
    });
    // After the thread's destructors, the legacy stream still comes after all that the thread did.
    own.unwrap_or_else(|_| context.legacy_stream())
}
