//! The exports that differ between the library's versions.

use crate::arguments::List;
use crate::status::{Status, guard};
pub use crate::types::cufftResult;

#[macro_export]
macro_rules! export_version {
    ($major:literal, $minor:literal, $patch:literal) => {
        use $crate::version::{self, cufftResult};

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cufftGetVersion(out: *mut i32) -> cufftResult {
            let whole = $major * 1000 + $minor * 100 + $patch;
            if out.is_null() {
                return Ok(());
            }
            // SAFETY: the program passes a place for the answer.
            unsafe { version::answer("cufftGetVersion", Some(whole), out) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cufftGetProperty(part: u32, out: *mut i32) -> cufftResult {
            let part = [$major, $minor, $patch].get(part as usize).copied();
            // SAFETY: as above.
            unsafe { version::answer("cufftGetProperty", part, out) }
        }
    };
}

/// # Safety
/// `out` is null or a place for the answer.
pub unsafe fn answer(function: &'static str, value: Option<i32>, out: *mut i32) -> cufftResult {
    guard(function, || {
        // SAFETY: the caller's promise.
        let out = unsafe { List::new(out) }.item(0).non_null()?;
        out.set(value.ok_or(Status::INVALID_TYPE.because("there is no such property"))?)
    })
}
