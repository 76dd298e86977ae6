//! The exports that differ between the library's versions.

use crate::arguments::Argument;
pub use crate::types::cublasStatus_t;
use crate::{Error, guard};

#[macro_export]
macro_rules! export_version {
    ($major:literal, $minor:literal, $patch:literal, runtime $runtime:literal) => {
        use $crate::version::{self, cublasStatus_t};

        #[unsafe(no_mangle)]
        extern "system" fn cublasLtGetVersion() -> usize {
            ($major * 100 + $minor) * 100 + $patch
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cublasLtGetProperty(part: u32, out: *mut i32) -> cublasStatus_t {
            // SAFETY: the program passes a place for the answer.
            unsafe { version::part(part, [$major, $minor, $patch], out) }
        }

        #[unsafe(no_mangle)]
        extern "system" fn cublasLtGetCudartVersion() -> usize {
            $runtime
        }
    };
}

/// # Safety
/// `out` is null or a place for the answer.
pub unsafe fn part(part: u32, version: [i32; 3], out: *mut i32) -> cublasStatus_t {
    guard("cublasLtGetProperty", || {
        let unknown = Error::Invalid("there is no such property");
        // SAFETY: the caller's promise.
        unsafe { out.wrap() }.set(0, *version.get(part as usize).ok_or(unknown)?)
    })
}
