//! The exports that differ between the library's versions.

use crate::arguments::Out;
use crate::error::{Error, guard};
use crate::handle::Handle;
pub use crate::types::{cublasHandle_t, cublasStatus_t};

#[macro_export]
macro_rules! export_version {
    ($major:literal, $minor:literal, $patch:literal, runtime $runtime:literal) => {
        use $crate::version::{self, cublasHandle_t, cublasStatus_t};

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cublasGetVersion_v2(
            handle: cublasHandle_t,
            out: *mut i32,
        ) -> cublasStatus_t {
            // SAFETY: the program passes a place for the answer.
            unsafe { version::whole(handle, [$major, $minor, $patch], out) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cublasGetVersion(out: *mut i32) -> cublasStatus_t {
            // SAFETY: the program passes a place for the answer.
            unsafe { version::whole(Default::default(), [$major, $minor, $patch], out) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn cublasGetProperty(part: u32, out: *mut i32) -> cublasStatus_t {
            // SAFETY: the program passes a place for the answer.
            unsafe { version::part(part, [$major, $minor, $patch], out) }
        }

        #[unsafe(no_mangle)]
        extern "system" fn cublasGetCudartVersion() -> usize {
            $runtime
        }
    };
}

/// # Safety
/// `out` is null or a place for the answer.
pub unsafe fn whole(handle: cublasHandle_t, version: [i32; 3], out: *mut i32) -> cublasStatus_t {
    guard("cublasGetVersion_v2", || {
        if !handle.0.is_null() {
            Handle::find(handle)?;
        }
        let number = version.into_iter().fold(0, |sum, part| sum * 100 + part);
        // SAFETY: the caller's promise.
        Ok(unsafe { Out::new(out) }.set(number)?)
    })
}

/// # Safety
/// `out` is null or a place for the answer.
pub unsafe fn part(part: u32, version: [i32; 3], out: *mut i32) -> cublasStatus_t {
    guard("cublasGetProperty", || {
        let number = version
            .get(part as usize)
            .ok_or(Error::Invalid("there is no such property"))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Out::new(out) }.set(*number)?)
    })
}
