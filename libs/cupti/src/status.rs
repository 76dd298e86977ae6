//! Results, and their names.

use crate::api::Out;
use crate::{Error, Result};
use std::cell::Cell;
use std::ffi::c_char;

thread_local! {
    static LAST: Cell<Result> = const { Cell::new(Ok(())) };
    /// Whether the failure in progress is an old one, which is being handed out.
    static IS_TAKEN: Cell<bool> = const { Cell::new(false) };
}

/// Keeps a panic from reaching the program, and remembers a failure.
pub fn guard(body: impl FnOnce() -> Result) -> Result {
    let result = c_edge::guard(body, || Err(Error::UNKNOWN));
    if !IS_TAKEN.take() && result.is_err() {
        LAST.set(result);
    }
    result
}

pub fn take_last() -> Result {
    IS_TAKEN.set(true);
    LAST.replace(Ok(()))
}

pub fn name(result: Result, text: Out<*const c_char>) -> Result {
    let known = result.map_or_else(Error::name, |()| Some(c"CUPTI_SUCCESS"));
    text.set(known.unwrap_or(c"<unknown>").as_ptr())?;
    require(known.is_some())
}

pub fn message(result: Result, text: Out<*const c_char>) -> Result {
    match result {
        Err(Error::NOT_SUPPORTED) => {
            text.set(c"this part of CUPTI is not supported by ZLUDA".as_ptr())
        }
        _ => name(result, text),
    }
}

pub fn require(holds: bool) -> Result {
    holds.then_some(()).ok_or(Error::INVALID_PARAMETER)
}
