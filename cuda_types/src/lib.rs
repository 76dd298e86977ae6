//! The types and constants of the CUDA driver API, under their C names.
//!
//! [`CUresult`] is a `Result`, so `?` works on it. Enums are newtypes over an integer, because a program
//! may pass any number. Handles are newtypes over a pointer that nobody dereferences, which is why they
//! are `Send` and `Sync`.

pub mod entry_points;

#[rustfmt::skip]
#[allow(nonstandard_style, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod entry_points;
    pub mod types;
}

pub use generated::types::*;

use core::ffi::c_void;
use core::ptr::without_provenance_mut as address;

// The header defines these with casts, which bindgen does not evaluate.
pub const CU_STREAM_LEGACY: CUstream = CUstream(address(1));
pub const CU_STREAM_PER_THREAD: CUstream = CUstream(address(2));
pub const CU_LAUNCH_PARAM_END: *mut c_void = address(CU_LAUNCH_PARAM_END_AS_INT as usize);
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void =
    address(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize);
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void =
    address(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize);
pub const CU_DEVICE_CPU: CUdevice = -1;
pub const CU_DEVICE_INVALID: CUdevice = -2;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_have_the_numbers_of_the_c_api() {
        // SAFETY: both types are four bytes without padding, and every `u32` is valid.
        let number = |result| unsafe { core::mem::transmute::<CUresult, u32>(result) };
        assert_eq!(number(CUresult::SUCCESS), 0);
        assert_eq!(number(CUresult::ERROR_NOT_SUPPORTED), 801);
        assert_eq!(number(Err(CUerror::INVALID_VALUE)), 1);
        assert_eq!(CUerror::NO_DEVICE.name(), Some(c"CUDA_ERROR_NO_DEVICE"));
    }
}
