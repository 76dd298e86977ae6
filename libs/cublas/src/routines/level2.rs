//! BLAS level 2: matrix-vector operations.

use crate::Result;
use crate::arguments::{Diagonal, Pointer, Transpose, Triangle};
use crate::call::Call;
use library_kernels::basic::Elementwise;
use library_kernels::matrix::{Matrix, require_sizes};
use library_kernels::scalar::Scalar;

/// A vector's pointer and increment.
type Vector = (Pointer, i64);

/// y = alpha A x + beta y. The steps are those of x and y from one product of the batch to the next.
fn batch_product(
    call: Call,
    alpha: Pointer,
    a: Matrix,
    x: Vector,
    beta: Pointer,
    y: Vector,
    steps: [i64; 2],
    count: i64,
) -> Result {
    let x = Matrix::vector(x.0, a.size[1], x.1)?.with_batch_step(steps[0]);
    let y = Matrix::vector(y.0, a.size[0], y.1)?.with_batch_step(steps[1]);
    require_sizes(&[count])?;
    // Unlike GEMM, this does not even scale y if A is empty.
    if a.is_empty() {
        return Ok(());
    }
    call.multiply(call.scalars(alpha, beta)?, [a, x, y], count)
}

fn product(call: Call, alpha: Pointer, a: Matrix, x: Vector, beta: Pointer, y: Vector) -> Result {
    batch_product(call, alpha, a, x, beta, y, [0; 2], 1)
}

pub fn gemv(
    call: Call,
    trans: Transpose,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    gemv_batched(call, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, 1)
}

pub fn gemv_batched(
    call: Call,
    trans: Transpose,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
    count: i64,
) -> Result {
    gemv_strided(
        call, trans, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, count,
    )
}

pub fn gemv_strided(
    call: Call,
    trans: Transpose,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    stride_a: i64,
    x: Pointer,
    incx: i64,
    stride_x: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
    stride_y: i64,
    count: i64,
) -> Result {
    let a = Matrix::general(a, [m, n], lda)?
        .apply(trans)
        .with_batch_step(stride_a);
    batch_product(
        call,
        alpha,
        a,
        (x, incx),
        beta,
        (y, incy),
        [stride_x, stride_y],
        count,
    )
}

pub fn gbmv(
    call: Call,
    trans: Transpose,
    m: i64,
    n: i64,
    kl: i64,
    ku: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    let a = Matrix::banded(a, [m, n], kl, ku, lda)?.apply(trans);
    product(call, alpha, a, (x, incx), beta, (y, incy))
}

pub fn symv<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    let a = Matrix::general(a, [n, n], lda)?
        .symmetric(uplo)
        .hermitian_if(H);
    product(call, alpha, a, (x, incx), beta, (y, incy))
}

pub fn sbmv<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    let a = Matrix::half_banded(a, uplo, n, k, lda)?
        .symmetric(uplo)
        .hermitian_if(H);
    product(call, alpha, a, (x, incx), beta, (y, incy))
}

pub fn spmv<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    x: Pointer,
    incx: i64,
    beta: Pointer,
    y: Pointer,
    incy: i64,
) -> Result {
    let a = Matrix::packed(a, uplo, n)?.symmetric(uplo).hermitian_if(H);
    product(call, alpha, a, (x, incx), beta, (y, incy))
}

/// Replaces x by A x, or with `SOLVE` by the solution of A y = x.
fn triangular<const SOLVE: bool>(call: Call, a: Matrix, x: Vector) -> Result {
    let x = Matrix::vector(x.0, a.size[0], x.1)?;
    if SOLVE {
        return call.solve(a, x, 1);
    }
    let scalars = [1.0, 0.0].map(|value| Scalar::constant(value, a.element));
    call.with_copy(x, |old| call.multiply(scalars, [a, old, x], 1))
}

pub fn trmv<const SOLVE: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    diag: Diagonal,
    n: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    let a = Matrix::general(a, [n, n], lda)?
        .triangular(uplo, diag)
        .apply(trans);
    triangular::<SOLVE>(call, a, (x, incx))
}

pub fn tbmv<const SOLVE: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    diag: Diagonal,
    n: i64,
    k: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
) -> Result {
    let a = Matrix::half_banded(a, uplo, n, k, lda)?
        .triangular(uplo, diag)
        .apply(trans);
    triangular::<SOLVE>(call, a, (x, incx))
}

pub fn tpmv<const SOLVE: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    diag: Diagonal,
    n: i64,
    a: Pointer,
    x: Pointer,
    incx: i64,
) -> Result {
    let a = Matrix::packed(a, uplo, n)?
        .triangular(uplo, diag)
        .apply(trans);
    triangular::<SOLVE>(call, a, (x, incx))
}

/// Adds alpha x y' to A and, if `mirror`, its transpose too.
fn update<const H: bool>(
    call: Call,
    alpha: Pointer,
    x: Vector,
    y: Vector,
    a: Matrix,
    mirror: bool,
) -> Result {
    let (x, y) = (
        Matrix::vector(x.0, a.size[0], x.1)?,
        Matrix::vector(y.0, a.size[1], y.1)?,
    );
    if a.is_empty() {
        return Ok(());
    }
    let add = |alpha, x: Matrix, y: Matrix| {
        let [x, y] = [x, y.transposed().conjugated_if(H)].map(|factor| factor.repeated(a.size));
        call.each_element(Elementwise::AccumulateProduct, &[alpha], [x, y, a], 1)
    };
    let alpha = call.scalar(alpha)?;
    add(alpha, x, y)?;
    if mirror {
        add(if H { alpha.conjugated() } else { alpha }, y, x)?;
    }
    Ok(())
}

pub fn ger<const H: bool>(
    call: Call,
    m: i64,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    update::<H>(
        call,
        alpha,
        (x, incx),
        (y, incy),
        Matrix::general(a, [m, n], lda)?,
        false,
    )
}

pub fn syr<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    let a = Matrix::general(a, [n, n], lda)?
        .triangle(uplo)
        .hermitian_if(H);
    update::<H>(call, alpha, (x, incx), (x, incx), a, false)
}

pub fn syr2<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
    lda: i64,
) -> Result {
    let a = Matrix::general(a, [n, n], lda)?
        .triangle(uplo)
        .hermitian_if(H);
    update::<H>(call, alpha, (x, incx), (y, incy), a, true)
}

pub fn spr<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    a: Pointer,
) -> Result {
    let a = Matrix::packed(a, uplo, n)?.triangle(uplo).hermitian_if(H);
    update::<H>(call, alpha, (x, incx), (x, incx), a, false)
}

pub fn spr2<const H: bool>(
    call: Call,
    uplo: Triangle,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    a: Pointer,
) -> Result {
    let a = Matrix::packed(a, uplo, n)?.triangle(uplo).hermitian_if(H);
    update::<H>(call, alpha, (x, incx), (y, incy), a, true)
}

pub fn tpttr(call: Call, uplo: Triangle, n: i64, packed: Pointer, a: Pointer, lda: i64) -> Result {
    let a = Matrix::general(a, [n, n], lda)?.triangle(uplo);
    call.copy(Matrix::packed(packed, uplo, n)?.triangle(uplo), a)
}

pub fn trttp(call: Call, uplo: Triangle, n: i64, a: Pointer, lda: i64, packed: Pointer) -> Result {
    let a = Matrix::general(a, [n, n], lda)?.triangle(uplo);
    call.copy(a, Matrix::packed(packed, uplo, n)?.triangle(uplo))
}
