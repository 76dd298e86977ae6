//! Which call a thread is working for.

use super::{Audience, Topic};
use crate::Result;
use crate::stream::Stream;
use cuda_private::activity::{Call, Name, Notice, Origin, system_thread};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

thread_local! {
    static CURRENT: Cell<Option<Errand>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Errand {
    pub(super) origin: Origin,
    /// The program's stream, where the work goes to one of the driver's own.
    pub(super) stream: Option<u64>,
}

impl Errand {
    pub(super) fn current() -> Self {
        CURRENT.get().unwrap_or_default()
    }

    /// For work that another thread will do in place of this stream.
    pub fn for_stream(stream: &Stream) -> Self {
        let stream = Some(stream.id);
        Self {
            stream,
            ..Self::current()
        }
    }

    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(self));
        let result = work();
        CURRENT.set(outer);
        result
    }
}

/// A call that has begun.
pub struct OpenCall {
    call: Call,
    audience: Audience,
    /// An observer may make calls of its own.
    outer: Option<Errand>,
}

#[cold]
pub fn enter(export: &'static str, arguments: *const c_void) -> OpenCall {
    static CALLS: AtomicU32 = AtomicU32::new(1);
    let correlation = CALLS.fetch_add(1, Relaxed);
    let call = Call {
        export: Name::new(export),
        arguments,
        correlation,
    };
    let audience = Topic::Calls.audience();
    audience.tell(&Notice::Entering(&call));
    let origin = Origin {
        correlation,
        thread: system_thread(),
        time: backend_api::steady_time(),
    };
    let stream = None;
    OpenCall {
        call,
        audience,
        outer: CURRENT.replace(Some(Errand { origin, stream })),
    }
}

impl OpenCall {
    #[cold]
    pub fn leave(self, result: Result) {
        CURRENT.set(self.outer);
        self.audience.tell(&Notice::Leaving(&self.call, result));
    }
}
