//! The batched routines from LAPACK. Their pivots and statuses are in the device's memory, and `refusal`
//! is in the host's.

use crate::arguments::{Out, Pointer, transpose_named};
use crate::call::Call;
use crate::error::require;
use crate::types::{cublasHandle_t, cublasOperation_t};
use crate::{Error, Result};
use library_kernels::basic::Elementwise;
use library_kernels::factorisation;
use library_kernels::matrix::{Matrix, require_sizes};
use library_operations::Lu;

const LARGEST_DIRECT_INVERSE: i64 = 32;

/// `None` if there is nothing to do.
fn batch(list: Pointer, size: [i64; 2], leading: i64, count: i64) -> Result<Option<Matrix>> {
    require_sizes(&[size[0], size[1], count])?;
    require(leading >= size[0], "a leading dimension is too small")?;
    if size.contains(&0) || count == 0 {
        return Ok(None);
    }
    require(list.address != 0, "a list of matrices is null")?;
    Ok(Some(Matrix::new(list, size, [1, leading])))
}

/// Each check has the number by which NVIDIA's library names the argument.
fn check<const N: usize>(refusal: &Out<i32>, checks: [(i32, bool); N]) -> Result {
    let failed = checks.iter().find(|(_, holds)| !holds);
    refusal.set(failed.map_or(0, |(number, _)| -number))?;
    require(
        failed.is_none(),
        "an argument is invalid, and `info` has its number",
    )
}

pub fn getrf(
    call: Call,
    n: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    statuses: Pointer,
    batches: i64,
) -> Result {
    let Some(matrix) = batch(a, [n; 2], lda, batches)? else {
        return Ok(());
    };
    let lu = Lu {
        matrix,
        pivots: pivots.address,
        batches,
    };
    call.factorise(lu, statuses.address)
}

pub fn getrs(
    handle: cublasHandle_t,
    trans: cublasOperation_t,
    n: i64,
    sides: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    b: Pointer,
    ldb: i64,
    refusal: Out<i32>,
    batches: i64,
) -> Result {
    refusal.set(0)?;
    let (call, trans) = (Call::of(handle)?, transpose_named(trans));
    let checks = [
        (1, trans.is_ok()),
        (2, n >= 0),
        (3, sides >= 0),
        (5, lda >= n),
        (8, ldb >= n),
        (10, batches >= 0),
    ];
    check(&refusal, checks)?;
    let Some((matrix, b)) =
        batch(a, [n; 2], lda, batches)?.zip(batch(b, [n, sides], ldb, batches)?)
    else {
        return Ok(());
    };
    let lu = Lu {
        matrix,
        pivots: pivots.address,
        batches,
    };
    call.solve_factorised(lu, trans?, b)
}

pub fn getri(
    call: Call,
    n: i64,
    a: Pointer,
    lda: i64,
    pivots: Pointer,
    c: Pointer,
    ldc: i64,
    statuses: Pointer,
    batches: i64,
) -> Result {
    let Some((matrix, c)) = batch(a, [n; 2], lda, batches)?.zip(batch(c, [n; 2], ldc, batches)?)
    else {
        return Ok(());
    };
    let lu = Lu {
        matrix,
        pivots: pivots.address,
        batches,
    };
    call.invert(lu, c, statuses.address)
}

pub fn matinv(
    call: Call,
    n: i64,
    a: Pointer,
    lda: i64,
    c: Pointer,
    ldc: i64,
    statuses: Pointer,
    batches: i64,
) -> Result {
    require(n <= LARGEST_DIRECT_INVERSE, "the order is more than 32")?;
    let Some((a, c)) = batch(a, [n; 2], lda, batches)?.zip(batch(c, [n; 2], ldc, batches)?) else {
        return Ok(());
    };
    let copies = call.scratch((batches * n * n * a.element.bytes()) as usize)?;
    let pivots = call.scratch((batches * n) as usize * size_of::<i32>())?;
    let start = Pointer {
        address: copies.address,
        element: a.element,
        indirect: false,
    };
    let lu = Lu {
        matrix: Matrix::new(start, a.size, [1, n]).with_batch_step(n * n),
        pivots: pivots.address,
        batches,
    };
    call.each_element(Elementwise::Copy, &[], [a, a, lu.matrix], batches)?;
    call.factorise(lu, statuses.address)?;
    call.invert(lu, c, 0)
}

pub fn geqrf(
    call: Call,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    tau: Pointer,
    refusal: Out<i32>,
    batches: i64,
) -> Result {
    let checks = [(1, m >= 0), (2, n >= 0), (4, lda >= m), (7, batches >= 0)];
    check(&refusal, checks)?;
    let Some(a) = batch(a, [m, n], lda, batches)? else {
        return Ok(());
    };
    let scales = batch(tau, [m.min(n), 1], m, batches)?;
    call.launch(&factorisation::qr(a, scales, None, batches))
}

pub fn gels(
    call: Call,
    trans: cublasOperation_t,
    m: i64,
    n: i64,
    sides: i64,
    a: Pointer,
    lda: i64,
    c: Pointer,
    ldc: i64,
    refusal: Out<i32>,
    statuses: Pointer,
    batches: i64,
) -> Result {
    let checks = [
        (1, m >= 0),
        (2, sides >= 0),
        (3, n >= 0),
        (5, lda >= m),
        (7, ldc >= m),
        (8, batches >= 0),
    ];
    check(&refusal, checks)?;
    let Some((a, c)) = batch(a, [m, n], lda, batches)?.zip(batch(c, [m, sides], ldc, batches)?)
    else {
        return Ok(());
    };
    if trans != cublasOperation_t::CUBLAS_OP_N || m < n {
        return Err(Error::Unsupported(
            "a transposed or underdetermined system, as in NVIDIA's library,",
        ));
    }
    call.least_squares(a, c, statuses.address, batches)
}
