use crate::entry::LAST_ERROR;
use crate::generated::functions::ERROR_NAMES;
use crate::prelude::*;
use std::ffi::{CStr, CString};
use std::sync::LazyLock;

const UNKNOWN: &CStr = c"unrecognized error code";

#[unsafe(no_mangle)]
pub extern "system" fn cudaGetLastError() -> Result {
    LAST_ERROR.replace(Ok(()))
}

#[unsafe(no_mangle)]
pub extern "system" fn cudaPeekAtLastError() -> Result {
    LAST_ERROR.get()
}

fn place_of(error: u32) -> Option<usize> {
    ERROR_NAMES.iter().position(|it| it.0 == error)
}

#[unsafe(no_mangle)]
pub extern "system" fn cudaGetErrorName(error: u32) -> *const c_char {
    place_of(error)
        .map_or(UNKNOWN, |at| ERROR_NAMES[at].1)
        .as_ptr()
}

/// The driver's words, or for a code of the runtime's own those of its name.
#[unsafe(no_mangle)]
pub extern "system" fn cudaGetErrorString(error: u32) -> *const c_char {
    static WORDS: LazyLock<Vec<CString>> =
        LazyLock::new(|| ERROR_NAMES.iter().map(|it| words_of(it.1)).collect());
    let result = error.try_into().map_or(Ok(()), |error| Err(CUerror(error)));
    // SAFETY: it writes one pointer.
    let ask = |driver: Driver| answer(|text| unsafe { driver.cuGetErrorString(result, text) }).ok();
    let own = || place_of(error).map_or(UNKNOWN, |at| &WORDS[at]).as_ptr();
    Driver::of_this_process().and_then(ask).unwrap_or_else(own)
}

fn words_of(name: &CStr) -> CString {
    let name = name.to_string_lossy();
    let name = name.trim_start_matches("cuda").trim_start_matches("Error");
    let spaced = name
        .chars()
        .flat_map(|it| it.is_uppercase().then_some(' ').into_iter().chain([it]));
    CString::new(String::from_iter(spaced).trim().to_lowercase()).unwrap_or_default()
}

#[test]
fn a_name_becomes_words() {
    assert_eq!(
        words_of(c"cudaErrorInvalidDeviceFunction"),
        c"invalid device function"
    );
}
