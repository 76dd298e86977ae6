//! Puts the libraries' calls on the timeline of `zluda trace`.

use cuda_client::Driver;
use cuda_private::activity::Name;
use cuda_private::tracer::{LIBRARY_CALL, LibraryCall};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

/// It loads the driver, but does not start it.
static TRACER: LazyLock<Option<LibraryCall>> = LazyLock::new(|| {
    // SAFETY: the export of this name has this type.
    unsafe { Driver::open(cuda_client::NAME).ok()?.export(LIBRARY_CALL) }
});

/// Runs an export's body. Gives what `on_panic` does, if that panics.
#[inline]
pub fn guard<T>(function: &str, body: impl FnOnce() -> T, on_panic: impl FnOnce() -> T) -> T {
    let traced = TRACER.map(|tracer| (tracer, UNIX_EPOCH.elapsed().unwrap_or_default()));
    let result = c_edge::guard(body, on_panic);
    if let Some((tracer, start)) = traced {
        tracer(Name::new(function), start.as_nanos() as u64);
    }
    result
}
