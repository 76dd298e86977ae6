//! What happens around every call from the program.

use crate::prelude::*;
use std::cell::Cell;
use zluda_core::diagnostics;

thread_local! {
    /// Whether the call in progress is a `_ptds` or `_ptsz` form.
    static PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Keeps a panic from reaching the program.
#[inline]
pub fn guard(name: &str, body: impl FnOnce() -> Result) -> CUresult {
    let result = c_edge::guard(body, || Err(report_panic(name)));
    if let Err(error) = result {
        log_failure(name, error);
    }
    result
}

#[cold]
fn report_panic(name: &str) -> Error {
    diagnostics::report(format_args!("internal error in {name}, please report it"));
    Error::UNKNOWN
}

#[cold]
fn log_failure(name: &str, error: Error) {
    log::debug!("{name} failed: {:?}", error.name().unwrap_or_default());
}

/// The start of a call that needs `cuInit`.
#[inline]
pub fn begin(per_thread: bool) -> Result {
    PER_THREAD.set(per_thread);
    ensure(!crate::process::is_ending(), Error::DEINITIALIZED)?;
    zluda_core::driver::check_caller()
}

/// The stream that the call in progress means by this handle.
pub fn stream(handle: CUstream) -> Result<Arc<Stream>> {
    Stream::resolve(handle.raw(), PER_THREAD.get())
}

/// The stream of a call that takes none.
pub fn default_stream() -> Result<Arc<Stream>> {
    stream(CUstream::default())
}

/// The body of every export that has no implementation.
pub fn refuse(name: &str) -> CUresult {
    guard(name, || Err(zluda_core::unsupported(name)))
}

/// The body of every other export. Those of the `driver` module work before `cuInit`.
macro_rules! dispatch {
    ($name:literal, $per_thread:literal, $module:ident::$function:ident($($argument:ident),*)) => {{
        #[repr(C)]
        #[allow(non_camel_case_types, dead_code, reason = "profilers read it")]
        struct Arguments<$($argument),*>($($argument),*);
        let observed;
        let mut call = None;
        if zluda_core::activity::is_observed() {
            observed = Arguments($($argument),*);
            call = Some(zluda_core::activity::enter($name, (&raw const observed).cast()));
        }
        let result = $crate::entry::guard($name, || {
            if const { !matches!(stringify!($module).as_bytes(), b"driver") } {
                $crate::entry::begin($per_thread)?;
            }
            $crate::api::$module::$function($(
                // SAFETY: the program passes what the CUDA API asks of it.
                unsafe { $crate::arguments::FromCuda::from_cuda($argument) }?
            ),*)
        });
        if let Some(call) = call {
            call.leave(result);
        }
        result
    }};
}
pub(crate) use dispatch;

/// Defines a function of a private table, whose arguments are converted as those of an export are.
macro_rules! slots {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $raw:ty => $converted:ty),*) $body:block)*) => {$(
        $(#[$doc])*
        unsafe extern "system" fn $name($($argument: $raw),*) -> CUresult {
            $crate::entry::guard(stringify!($name), || {
                $crate::entry::begin(false)?;
                $(
                    // SAFETY: its caller passes valid pointers.
                    let $argument: $converted = unsafe { $crate::arguments::FromCuda::from_cuda($argument) }?;
                )*
                $body
            })
        }
    )*};
}
pub(crate) use slots;
