//! What happens around every call, and how NVIDIA's library finds our functions.

use crate::generated::{functions, types::cudaError};
use cuda_types::{CU_STREAM_PER_THREAD, CUerror, CUstream};
use std::cell::Cell;
use std::ffi::c_void;

/// The runtime's codes are the driver's, and some more.
pub type Result<T = ()> = std::result::Result<T, CUerror>;
pub type Out<T> = c_edge::Out<T, Runtime>;

pub struct Runtime;

impl c_edge::Api for Runtime {
    type Error = CUerror;
    const NULL: CUerror = CUerror::INVALID_VALUE;
}

thread_local! {
    pub static LAST_ERROR: Cell<Result> = const { Cell::new(Ok(())) };
    /// Whether the call in progress is a `_ptds` or `_ptsz` form.
    pub static PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub fn code(error: cudaError) -> CUerror {
    error.0.try_into().map_or(CUerror::UNKNOWN, CUerror)
}

pub fn valid(condition: bool) -> Result {
    condition.then_some(()).ok_or(CUerror::INVALID_VALUE)
}

pub unsafe fn read<T: Copy>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { Out::new(pointer.cast_mut()) }.get()
}

/// Keeps a panic from the program, and notes a failure for `cudaGetLastError`.
#[inline]
pub fn call(body: impl FnOnce() -> Result) -> Result {
    let result = c_edge::guard(body, || Err(CUerror::UNKNOWN));
    if result.is_err_and(|error| error != CUerror::NOT_READY) {
        LAST_ERROR.set(result);
    }
    result
}

#[inline]
pub fn per_thread(export: impl FnOnce() -> Result) -> Result {
    let (before, result) = (PER_THREAD.replace(true), export());
    PER_THREAD.set(before);
    result
}

/// The stream that the call in progress means by this handle.
#[inline]
pub fn stream(handle: CUstream) -> CUstream {
    match handle.0.is_null() && PER_THREAD.get() {
        true => CU_STREAM_PER_THREAD,
        false => handle,
    }
}

pub fn refuse(name: &'static str) -> Result {
    call(|| {
        library_runtime::report_once(name, "not supported".into());
        Err(CUerror::NOT_SUPPORTED)
    })
}

#[repr(C)]
pub struct Request {
    bytes: usize,
    /// CUPTI's number for the function.
    id: u64,
    /// The runtime's own.
    version: u32,
}

/// NVIDIA's library asks for all of its functions at its start, and fails if one is missing.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaGetProcAddress(request: *const Request) -> *const c_void {
    extern "system" fn newer() -> Result {
        refuse("a function of a runtime after CUDA 13.1")
    }
    // SAFETY: it passes a request, whose size comes first.
    let request = unsafe { request.as_ref() }.filter(|it| it.bytes >= size_of::<Request>());
    let Some(request) = request else {
        return std::ptr::null();
    };
    match functions::by_id(request.id) {
        Some(function) if function == cudaRuntimeGetVersion as _ => version_query(request.version),
        found => found.unwrap_or(newer as _),
    }
}

unsafe extern "system" fn give_version<const VERSION: i32>(place: *mut i32) -> Result {
    // SAFETY: the program passes a place for the answer.
    call(|| unsafe { Out::new(place) }.set(VERSION))
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn cudaRuntimeGetVersion(place: *mut i32) -> Result {
    // SAFETY: the caller's promise.
    unsafe { give_version::<13000>(place) }
}

/// Runtimes of several versions may share this library, and each must learn its own.
fn version_query(version: u32) -> *const c_void {
    macro_rules! choose {
        ($($known:literal)*) => {
            match version {
                $($known => give_version::<$known> as _,)*
                _ => cudaRuntimeGetVersion as _,
            }
        };
    }
    choose!(13010 13020 13030 13040 13050 13060 13070 13080 13090)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(id: u64, version: u32) -> unsafe extern "system" fn(*mut i32) -> Result {
        let request = Request {
            bytes: size_of::<Request>(),
            id,
            version,
        };
        // SAFETY: the tests ask only for functions that take one pointer or none.
        unsafe { std::mem::transmute(__cudaGetProcAddress(&request)) }
    }

    #[test]
    fn each_runtime_learns_its_own_version() {
        const RUNTIME_GET_VERSION: u64 = 2;
        for version in [13000, 13050] {
            let mut found = 0;
            // SAFETY: it writes one number.
            unsafe { find(RUNTIME_GET_VERSION, version)(&mut found) }.unwrap();
            assert_eq!(found, version as i32);
        }
    }

    #[test]
    fn an_unknown_function_refuses() {
        // SAFETY: it reads no argument.
        let result = unsafe { find(9999, 13090)(&mut 0) };
        assert_eq!(result, Err(CUerror::NOT_SUPPORTED));
        assert_eq!(LAST_ERROR.get(), Err(CUerror::NOT_SUPPORTED));
    }
}
