//! What a thread does around its driver calls.

use crate::tracer;
use cuda_private::activity::{Name, system_thread};
use cuda_private::tracer::LibraryCall;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use trace_folder::{Extent, Span, SpanKind};

pub fn record(kind: SpanKind, name: &str, time: SystemTime, extent: Extent) {
    let span = Span {
        kind,
        name,
        thread: system_thread().into(),
        time,
        extent,
    };
    tracer::write(|writer| writer.record_span(&span));
}

/// Records what this thread has done from `start` until now.
pub fn end(kind: SpanKind, name: &str, start: SystemTime) {
    let duration = start.elapsed().unwrap_or_default();
    record(kind, name, start, Extent::Lasts(duration));
}

#[unsafe(no_mangle)]
extern "C" fn zluda_trace_library_call(function: Name<'_>, start: u64) {
    let start = UNIX_EPOCH + Duration::from_nanos(start);
    let _ = std::panic::catch_unwind(|| end(SpanKind::Library, function.get(), start));
}

const _: LibraryCall = zluda_trace_library_call;
