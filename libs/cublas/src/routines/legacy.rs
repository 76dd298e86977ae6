//! The first interface, of `cublas.h`. It runs the usual routines with one handle for the whole process, and
//! keeps the last one's status for `cublasGetError`.

use super::level3;
use crate::arguments::{Cublas, Diagonal, Out, Pointer, Side, Transpose, Triangle, Untyped};
use crate::call::Call;
use crate::error::{Failure, Outcome, guard, require};
use crate::handle::{self, Handle};
use crate::types::*;
use crate::{Error, Result};
use c_edge::conversions;
use cuda_types::CUstream;
use library_operations::Device;
use library_runtime::answer;
use parking_lot::Mutex;
use std::ffi::{c_char, c_void};

static HANDLE: Mutex<Option<cublasHandle_t>> = Mutex::new(None);
static STATUS: Mutex<cublasStatus_t> = Mutex::new(Ok(()));

/// Many programs never call `cublasInit`.
fn shared_handle() -> Result<cublasHandle_t> {
    let mut shared = HANDLE.lock();
    let handle = shared.map_or_else(Handle::create, Ok)?;
    Ok(*shared.insert(handle))
}

/// Runs a routine with the shared handle, and with a place for what the export returns.
pub fn run<T: Default>(
    function: &'static str,
    routine: impl FnOnce(cublasHandle_t, *mut T) -> Outcome,
) -> T {
    let mut result = T::default();
    let status = guard(function, || routine(shared_handle()?, &raw mut result));
    *STATUS.lock() = status;
    result
}

/// An argument as the second interface has it.
pub trait Modernised {
    type Modern;
    fn modernised(&mut self) -> Self::Modern;
}

macro_rules! modernised {
    ($(<$($generic:ident)?> $type:ty => $modern:ty: |$value:ident| $body:expr;)*) => {$(
        impl<$($generic)?> Modernised for $type {
            type Modern = $modern;

            fn modernised(&mut self) -> $modern {
                let $value = self;
                $body
            }
        }
    )*};
}

modernised! {
    <> f32 => *mut Self: |scalar| scalar;
    <> f64 => *mut Self: |scalar| scalar;
    <> cuComplex => *mut Self: |scalar| scalar;
    <> cuDoubleComplex => *mut Self: |scalar| scalar;
    <> i32 => Self: |size| *size;
    <> c_char => Self: |letter| *letter;
    <T> *const T => Self: |pointer| *pointer;
    <T> *mut T => Self: |pointer| *pointer;
}

fn lettered<T: Copy, const N: usize>(letter: c_char, choices: [(u8, T); N]) -> Result<T> {
    let letter = letter.to_ne_bytes()[0].to_ascii_uppercase();
    let choice = choices.into_iter().find(|&(name, _)| name == letter);
    Ok(choice.ok_or(Error::Invalid("a letter names no option"))?.1)
}

conversions! {
    for Cublas;
    <> c_char => Transpose: |letter| lettered(letter, [(b'N', Transpose::No), (b'T', Transpose::Plain), (b'C', Transpose::Conjugate)]);
    <> c_char => Triangle: |letter| lettered(letter, [(b'L', Triangle::Lower), (b'U', Triangle::Upper)]);
    <> c_char => Diagonal: |letter| lettered(letter, [(b'N', Diagonal::Stored), (b'U', Diagonal::Unit)]);
    <> c_char => Side: |letter| lettered(letter, [(b'L', Side::Left), (b'R', Side::Right)]);
}

pub fn init() -> Result {
    shared_handle().map(drop)
}

pub fn shutdown() -> Result {
    let handle = HANDLE.lock().take();
    handle.map_or(Ok(()), handle::destroy)
}

pub fn take_status() -> cublasStatus_t {
    std::mem::replace(&mut STATUS.lock(), Ok(()))
}

pub fn set_stream(stream: CUstream) -> Result {
    handle::set_stream(Handle::find(shared_handle()?)?, stream)
}

pub fn allocate(count: i64, bytes: i64, memory: Out<*mut c_void>) -> Result {
    require(count > 0 && bytes > 0, "a size is not positive")?;
    let (_, device) = Device::current(None)?;
    let bytes = (count * bytes) as usize;
    // SAFETY: it writes one address.
    let address = answer(|address| unsafe { device.driver.cuMemAlloc_v2(address, bytes) })?;
    memory.set(address as *mut c_void)
}

pub fn free(memory: Untyped) -> Outcome {
    if memory.address == 0 {
        return Ok(());
    }
    let (_, device) = Device::current(None)?;
    // SAFETY: the driver checks the address.
    let freed = unsafe { device.driver.cuMemFree_v2(memory.address) };
    freed.map_err(|error| Failure::internal(error.into()))
}

/// BLAS's report of a bad argument, which programs may also make themselves.
pub unsafe fn complain(routine: *const c_char, argument: i32) {
    let format = c" ** On entry to %6s parameter number %d had an illegal value\n";
    let routine = if routine.is_null() {
        c"".as_ptr()
    } else {
        routine
    };
    // SAFETY: the program passes a C string. C's own output keeps its order with the program's.
    unsafe { libc::printf(format.as_ptr(), routine, argument) };
}

pub fn trmm(
    call: Call,
    side: Side,
    uplo: Triangle,
    trans: Transpose,
    diag: Diagonal,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
) -> Result {
    level3::trmm(
        call, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, b, ldb,
    )
}
