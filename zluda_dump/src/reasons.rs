//! Why a call failed, in the driver's own words. They come from its log, on the thread of the call.

use crate::tracer;
use cuda_types::{CUlogLevel, CUlogsCallback, CUlogsCallbackHandle, CUresult};
use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::Once;

thread_local! {
    static LATEST: Cell<Option<String>> = const { Cell::new(None) };
}

/// Drivers before CUDA 12.9 have no log.
pub fn start() {
    type Register = unsafe extern "system" fn(
        CUlogsCallback,
        *mut c_void,
        *mut CUlogsCallbackHandle,
    ) -> CUresult;
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if let Some(address) = tracer::real_address("cuLogsRegisterCallback") {
            // SAFETY: the export has this type, and the handle is optional.
            let _ = unsafe {
                let register = std::mem::transmute::<usize, Register>(address);
                register(Some(hear), std::ptr::null_mut(), std::ptr::null_mut())
            };
        }
    });
}

unsafe extern "system" fn hear(_: *mut c_void, _: CUlogLevel, text: *mut c_char, length: usize) {
    // SAFETY: the driver passes a message of this length.
    let text = unsafe { std::slice::from_raw_parts(text.cast::<u8>(), length) };
    let line = String::from_utf8_lossy(text).replace(char::is_control, " ");
    let _ = LATEST.try_with(|latest| latest.set(Some(line)));
}

/// What the driver has said to this thread since the last time.
pub fn take() -> Option<String> {
    LATEST.try_with(Cell::take).ok().flatten()
}
