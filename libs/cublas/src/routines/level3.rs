//! BLAS level 3: matrix-matrix operations.

use crate::Result;
use crate::arguments::{Diagonal, Pointer, Side, Transpose, Triangle};
use crate::call::Call;
use crate::error::require;
use library_kernels::basic::Elementwise;
use library_kernels::matrix::{Matrix, require_sizes};
use library_kernels::scalar::Scalar;

/// If the result is empty, the scalars are not read and may be null.
fn product(
    call: &Call,
    alpha: Pointer,
    beta: Pointer,
    operands: [Matrix; 3],
    count: i64,
) -> Result {
    require_sizes(&[count])?;
    if operands[2].is_empty() || count == 0 {
        return Ok(());
    }
    call.multiply(call.scalars(alpha, beta)?, operands, count)
}

pub fn gemm(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    gemm_batched(
        call, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1,
    )
}

pub fn gemm_batched(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
    count: i64,
) -> Result {
    gemm_strided(
        call, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, count,
    )
}

pub fn gemm_strided(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    stride_a: i64,
    b: Pointer,
    ldb: i64,
    stride_b: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
    stride_c: i64,
    count: i64,
) -> Result {
    let a = Matrix::operand(a, transa, [m, k], lda)?.with_batch_step(stride_a);
    let b = Matrix::operand(b, transb, [k, n], ldb)?.with_batch_step(stride_b);
    let c = Matrix::general(c, [m, n], ldc)?.with_batch_step(stride_c);
    product(&call, alpha, beta, [a, b, c], count)
}

/// The square matrix that multiplies one of m by n from this side.
fn square(side: Side, [m, n]: [i64; 2], a: Pointer, lda: i64) -> Result<Matrix> {
    Ok(Matrix::general(
        a,
        [if side == Side::Left { m } else { n }; 2],
        lda,
    )?)
}

fn ordered(side: Side, a: Matrix, b: Matrix, c: Matrix) -> [Matrix; 3] {
    if side == Side::Left {
        [a, b, c]
    } else {
        [b, a, c]
    }
}

pub fn symm<const H: bool>(
    call: Call,
    side: Side,
    uplo: Triangle,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    let a = square(side, [m, n], a, lda)?
        .symmetric(uplo)
        .hermitian_if(H);
    let (b, c) = (
        Matrix::general(b, [m, n], ldb)?,
        Matrix::general(c, [m, n], ldc)?,
    );
    product(&call, alpha, beta, ordered(side, a, b, c), 1)
}

pub fn spmm(
    call: Call,
    side: Side,
    uplo: Triangle,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    let a = Matrix::packed(a, uplo, if side == Side::Left { m } else { n })?.symmetric(uplo);
    let (b, c) = (
        Matrix::general(b, [m, n], ldb)?,
        Matrix::general(c, [m, n], ldc)?,
    );
    product(&call, alpha, beta, ordered(side, a, b, c), 1)
}

/// The operands of a triangle of A B'.
fn rank_update<const H: bool>(
    uplo: Triangle,
    trans: Transpose,
    [n, k]: [i64; 2],
    [a, b, c]: [(Pointer, i64); 3],
) -> Result<[Matrix; 3]> {
    let trans = match trans {
        Transpose::No => trans,
        _ if H => Transpose::Conjugate,
        _ => Transpose::Plain,
    };
    let (a, b) = (
        Matrix::operand(a.0, trans, [n, k], a.1)?,
        Matrix::operand(b.0, trans, [n, k], b.1)?,
    );
    let c = Matrix::general(c.0, [n, n], c.1)?
        .triangle(uplo)
        .hermitian_if(H);
    Ok([a, b.transposed().conjugated_if(H), c])
}

pub fn syrk<const H: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    syrkx::<H>(call, uplo, trans, n, k, alpha, a, lda, a, lda, beta, c, ldc)
}

pub fn syrkx<const H: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    let operands = rank_update::<H>(uplo, trans, [n, k], [(a, lda), (b, ldb), (c, ldc)])?;
    product(&call, alpha, beta, operands, 1)
}

pub fn syr2k<const H: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    b: Pointer,
    ldb: i64,
    beta: Pointer,
    c: Pointer,
    ldc: i64,
) -> Result {
    let [a, b, c] = rank_update::<H>(uplo, trans, [n, k], [(a, lda), (b, ldb), (c, ldc)])?;
    product(&call, alpha, beta, [a, b, c], 1)?;
    if c.is_empty() {
        return Ok(());
    }
    let alpha = call.scalar(alpha)?;
    let scalars = [
        if H { alpha.conjugated() } else { alpha },
        Scalar::constant(1.0, beta.element),
    ];
    let [a, b] = [a, b].map(|factor| factor.transposed().conjugated_if(H));
    call.multiply(scalars, [b, a, c], 1)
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
    c: Pointer,
    ldc: i64,
) -> Result {
    let a = square(side, [m, n], a, lda)?
        .triangular(uplo, diag)
        .apply(trans);
    let (b, c) = (
        Matrix::general(b, [m, n], ldb)?,
        Matrix::general(c, [m, n], ldc)?,
    );
    let multiply = |b| {
        let scalars = [call.scalar(alpha)?, Scalar::constant(0.0, c.element)];
        call.multiply(scalars, ordered(side, a, b, c), 1)
    };
    if c.is_empty() {
        return Ok(());
    }
    require(
        a.address != 0 && b.address != 0,
        "a pointer to a matrix is null",
    )?;
    if b.address == c.address {
        call.in_place(b, multiply)
    } else {
        multiply(b)
    }
}

pub fn trsm(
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
    trsm_batched(
        call, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, 1,
    )
}

pub fn trsm_batched(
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
    count: i64,
) -> Result {
    let a = square(side, [m, n], a, lda)?
        .triangular(uplo, diag)
        .apply(trans);
    let b = Matrix::general(b, [m, n], ldb)?;
    require_sizes(&[count])?;
    if b.is_empty() || count == 0 {
        return Ok(());
    }
    let alpha = call.scalar(alpha)?;
    match side {
        Side::Left => call.solve_scaled(alpha, a, b, count),
        Side::Right => call.solve_scaled(alpha, a.transposed(), b.transposed(), count),
    }
}

pub fn geam(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    alpha: Pointer,
    a: Pointer,
    lda: i64,
    beta: Pointer,
    b: Pointer,
    ldb: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    let (a, b) = (
        Matrix::operand(a, transa, [m, n], lda)?,
        Matrix::operand(b, transb, [m, n], ldb)?,
    );
    let c = Matrix::general(c, [m, n], ldc)?;
    let can_share = |(term, trans): (Matrix, _)| {
        term.address != c.address || (trans == Transpose::No && term.steps == c.steps)
    };
    require(
        [(a, transa), (b, transb)].into_iter().all(can_share),
        "C is also an input, but laid out differently",
    )?;
    if c.is_empty() {
        return Ok(());
    }
    let scalars = [call.scalar_or_zero(alpha)?, call.scalar_or_zero(beta)?];
    call.each_element(Elementwise::Sum, &scalars, [a, b, c], 1)
}

pub fn dgmm(
    call: Call,
    side: Side,
    m: i64,
    n: i64,
    a: Pointer,
    lda: i64,
    x: Pointer,
    incx: i64,
    c: Pointer,
    ldc: i64,
) -> Result {
    let (a, c) = (
        Matrix::general(a, [m, n], lda)?,
        Matrix::general(c, [m, n], ldc)?,
    );
    let x = match side {
        Side::Left => Matrix::strided(x, m, incx),
        Side::Right => Matrix::strided(x, n, incx).transposed(),
    };
    call.each_element(Elementwise::Multiply, &[], [a, x.repeated([m, n]), c], 1)
}
