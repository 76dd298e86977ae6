//! Copies of vectors and matrices between the host and the device. The addresses say which way.

use crate::arguments::Untyped;
use crate::error::require;
use crate::{Error, Result};
use cuda_types::{CUDA_MEMCPY2D, CUdeviceptr, CUerror, CUmemorytype, CUstream};
use library_kernels::matrix::require_sizes;
use library_operations::driver;

/// cuBLAS reports a negative length as a failed copy, not as an invalid argument.
fn length(n: i64) -> Result<i64> {
    (n >= 0)
        .then_some(n)
        .ok_or(Error::Copy(CUerror::INVALID_VALUE))
}

pub fn vector(
    n: i64,
    bytes: i64,
    from: Untyped,
    from_step: i64,
    to: Untyped,
    to_step: i64,
) -> Result {
    matrix(1, length(n)?, bytes, from, from_step, to, to_step)
}

pub fn vector_async(
    n: i64,
    bytes: i64,
    from: Untyped,
    from_step: i64,
    to: Untyped,
    to_step: i64,
    stream: CUstream,
) -> Result {
    matrix_async(1, length(n)?, bytes, from, from_step, to, to_step, stream)
}

pub fn matrix(
    rows: i64,
    columns: i64,
    bytes: i64,
    from: Untyped,
    lda: i64,
    to: Untyped,
    ldb: i64,
) -> Result {
    matrix_async(
        rows,
        columns,
        bytes,
        from,
        lda,
        to,
        ldb,
        CUstream::default(),
    )?;
    let driver = driver()?;
    // SAFETY: the null stream is always there.
    unsafe { driver.cuStreamSynchronize(CUstream::default()) }.map_err(Error::Copy)
}

pub fn matrix_async(
    rows: i64,
    columns: i64,
    bytes: i64,
    from: Untyped,
    lda: i64,
    to: Untyped,
    ldb: i64,
    stream: CUstream,
) -> Result {
    require_sizes(&[rows, columns])?;
    require(
        bytes > 0 && lda > 0 && ldb > 0,
        "the element's size or a step is not positive",
    )?;
    let driver = driver()?;
    library_runtime::bind_context(driver, None)?;
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let [width, from_pitch, to_pitch] = [rows, lda, ldb].map(|count| count.saturating_mul(bytes));
    let ends = [(from.address, from_pitch), (to.address, to_pitch)];
    copy_rows(ends, width, columns, stream)
}

/// Copies runs of `width` bytes. The source and then the target each have an address and a pitch.
pub fn copy_rows([from, to]: [(u64, i64); 2], width: i64, count: i64, stream: CUstream) -> Result {
    let copy = CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcDevice: from.0 as CUdeviceptr,
        srcPitch: from.1 as usize,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstDevice: to.0 as CUdeviceptr,
        dstPitch: to.1 as usize,
        WidthInBytes: width as usize,
        Height: count as usize,
        ..Default::default()
    };
    // SAFETY: the program vouches for both sides.
    unsafe { driver()?.cuMemcpy2DAsync_v2(&copy, stream) }.map_err(Error::Copy)
}
