//! What our libraries can tell the tracer, when that stands in for the driver.

use crate::activity::Name;

/// The name of its export of this type.
pub const LIBRARY_CALL: &str = "zluda_trace_library_call";

/// This thread's call of a library is returning. It began this many nanoseconds after 1970.
pub type LibraryCall = extern "C" fn(function: Name<'_>, start: u64);
