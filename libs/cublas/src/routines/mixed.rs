//! The `Ex` routines, which take data types as arguments. Each checks the combination of types, and then
//! runs as its plain form.

use super::{level1, level3};
use crate::arguments::{Pointer, Transpose, Triangle, Untyped, element_named};
use crate::call::Call;
use crate::error::require;
use crate::types::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use crate::{Error, Result};
use library_kernels::element::{Element, Real};
use library_kernels::matrix::Matrix;
use library_kernels::quantised;

const MISMATCH: Error = Error::Unsupported("this combination of types");

fn supported(holds: bool) -> Result {
    holds.then_some(()).ok_or(MISMATCH)
}

/// The type of alpha and beta.
pub fn scale_type(compute: cublasComputeType_t, [a, b, c]: [Element; 3]) -> Result<Element> {
    use Real::*;
    type Compute = cublasComputeType_t;
    let scale = match compute {
        Compute::CUBLAS_COMPUTE_16F | Compute::CUBLAS_COMPUTE_16F_PEDANTIC => F16,
        Compute::CUBLAS_COMPUTE_32F
        | Compute::CUBLAS_COMPUTE_32F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_32F_FAST_16F
        | Compute::CUBLAS_COMPUTE_32F_FAST_16BF
        | Compute::CUBLAS_COMPUTE_32F_FAST_TF32
        | Compute::CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => F32,
        Compute::CUBLAS_COMPUTE_64F
        | Compute::CUBLAS_COMPUTE_64F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => F64,
        Compute::CUBLAS_COMPUTE_32I | Compute::CUBLAS_COMPUTE_32I_PEDANTIC => I32,
        // Before CUDA 11 this argument was a data type.
        _ => element_named(cudaDataType(compute.0))?.real,
    };
    let fits = matches!(
        (scale, a.real, c.real),
        (F16 | F32, F16, F16)
            | (F32, Bf16, Bf16)
            | (F32, I8 | F16 | Bf16 | F32, F32)
            | (F64, F64, F64)
            | (I32, I8, I32)
    );
    supported(fits && a == b && a.complex == c.complex)?;
    Ok(Element { real: scale, ..c })
}

pub fn gemm(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: Untyped,
    a_type: Element,
    lda: i64,
    b: Untyped,
    b_type: Element,
    ldb: i64,
    beta: Untyped,
    c: Untyped,
    c_type: Element,
    ldc: i64,
    compute: cublasComputeType_t,
    algorithm: cublasGemmAlgo_t,
) -> Result {
    gemm_batched(
        call, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
        1, compute, algorithm,
    )
}

pub fn gemm_batched(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: Untyped,
    a_type: Element,
    lda: i64,
    b: Untyped,
    b_type: Element,
    ldb: i64,
    beta: Untyped,
    c: Untyped,
    c_type: Element,
    ldc: i64,
    count: i64,
    compute: cublasComputeType_t,
    algorithm: cublasGemmAlgo_t,
) -> Result {
    gemm_strided(
        call, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
        c_type, ldc, 0, count, compute, algorithm,
    )
}

pub fn gemm_strided(
    mut call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Untyped,
    a: Untyped,
    a_type: Element,
    lda: i64,
    stride_a: i64,
    b: Untyped,
    b_type: Element,
    ldb: i64,
    stride_b: i64,
    beta: Untyped,
    c: Untyped,
    c_type: Element,
    ldc: i64,
    stride_c: i64,
    count: i64,
    compute: cublasComputeType_t,
    algorithm: cublasGemmAlgo_t,
) -> Result {
    require(
        matches!(algorithm.0, -1..=23 | 99..=115 | 999),
        "there is no such algorithm",
    )?;
    // Invalid sizes are reported before unsupported types.
    Matrix::operand(a.to(a_type), transa, [m, k], lda)?;
    Matrix::operand(b.to(b_type), transb, [k, n], ldb)?;
    Matrix::general(c.to(c_type), [m, n], ldc)?;
    let scale = scale_type(compute, [a_type, b_type, c_type])?;
    if scale.real == Real::I32 && (lda % 4 != 0 || ldb % 4 != 0) {
        return Err(Error::Unsupported(
            "a leading dimension of bytes that is no multiple of 4",
        ));
    }
    if scale.real == Real::I32 && k % 4 != 0 && n > 16 && m > 0 {
        return Err(Error::Unsupported(
            "a product of bytes with over 16 columns, whose k is no multiple of 4,",
        ));
    }
    let (alpha, beta) = (alpha.to(scale), beta.to(scale));
    let (a, b, c) = (a.to(a_type), b.to(b_type), c.to(c_type));
    call.allows_tf32 = compute == cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32
        || (call.allows_tf32 && compute != cublasComputeType_t::CUBLAS_COMPUTE_32F_PEDANTIC);
    level3::gemm_strided(
        call, transa, transb, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc,
        stride_c, count,
    )
}

pub fn single_gemm(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    m: i64,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Untyped,
    a_type: Element,
    lda: i64,
    b: Untyped,
    b_type: Element,
    ldb: i64,
    beta: Pointer,
    c: Untyped,
    c_type: Element,
    ldc: i64,
) -> Result {
    supported(
        scale_type(
            cublasComputeType_t::CUBLAS_COMPUTE_32F,
            [a_type, b_type, c_type],
        )? == alpha.element,
    )?;
    let (a, b, c) = (a.to(a_type), b.to(b_type), c.to(c_type));
    level3::gemm(
        call, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,
    )
}

pub fn single_syrk<const H: bool>(
    call: Call,
    uplo: Triangle,
    trans: Transpose,
    n: i64,
    k: i64,
    alpha: Pointer,
    a: Untyped,
    a_type: Element,
    lda: i64,
    beta: Pointer,
    c: Untyped,
    c_type: Element,
    ldc: i64,
) -> Result {
    let single = Real::F32.paired();
    supported(c_type == single && [single, Real::I8.paired()].contains(&a_type))?;
    let (a, c) = (a.to(a_type), c.to(c_type));
    level3::syrk::<H>(call, uplo, trans, n, k, alpha, a, lda, beta, c, ldc)
}

pub fn quantised_gemm(
    call: Call,
    transa: Transpose,
    transb: Transpose,
    transc: Transpose,
    m: i64,
    n: i64,
    k: i64,
    a: Pointer,
    a_bias: i64,
    lda: i64,
    b: Pointer,
    b_bias: i64,
    ldb: i64,
    c: Pointer,
    c_bias: i64,
    ldc: i64,
    factor: i64,
    shift: i64,
) -> Result {
    let operands = [
        Matrix::operand(a, transa, [m, k], lda)?,
        Matrix::operand(b, transb, [k, n], ldb)?,
        Matrix::operand(c, transc, [m, n], ldc)?,
    ];
    if operands[2].is_empty() {
        return Ok(());
    }
    let is_there = |matrix: &Matrix| matrix.is_empty() || matrix.address != 0;
    require(
        operands.iter().all(is_there),
        "a pointer to a matrix is null",
    )?;
    call.launch(&quantised::launch(
        operands,
        [a_bias, b_bias, c_bias],
        factor,
        shift,
    ))
}

/// For vectors of one floating type, and a type that must be what we compute in.
fn check_vectors(x: Element, y: Element, working: Element) -> Result {
    supported(x == y && x.working() == working && working.real != Real::I32)
}

pub fn axpy(
    call: Call,
    n: i64,
    alpha: Untyped,
    alpha_type: Element,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
    working_type: Element,
) -> Result {
    check_vectors(x_type, y_type, working_type)?;
    supported(alpha_type == working_type)?;
    level1::axpy(
        call,
        n,
        alpha.to(alpha_type),
        x.to(x_type),
        incx,
        y.to(y_type),
        incy,
    )
}

pub fn scal(
    call: Call,
    n: i64,
    alpha: Untyped,
    alpha_type: Element,
    x: Untyped,
    x_type: Element,
    incx: i64,
    working_type: Element,
) -> Result {
    check_vectors(x_type, x_type, working_type)?;
    supported(alpha_type == working_type)?;
    level1::scal(call, n, alpha.to(alpha_type), x.to(x_type), incx)
}

pub fn copy(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
) -> Result {
    check_vectors(x_type, y_type, x_type.working())?;
    level1::copy(call, n, x.to(x_type), incx, y.to(y_type), incy)
}

pub fn swap(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
) -> Result {
    check_vectors(x_type, y_type, x_type.working())?;
    level1::swap(call, n, x.to(x_type), incx, y.to(y_type), incy)
}

pub fn rot(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
    c: Untyped,
    s: Untyped,
    s_type: Element,
    working_type: Element,
) -> Result {
    check_vectors(x_type, y_type, working_type)?;
    supported(s_type == x_type || s_type == x_type.real.plain())?;
    level1::rot(
        call,
        n,
        x.to(x_type),
        incx,
        y.to(y_type),
        incy,
        c.to(s_type.real.plain()),
        s.to(s_type),
    )
}

/// The rotations that have only real forms take one type for all their numbers.
fn check_reals(types: &[Element], working: Element) -> Result {
    supported(!working.complex)?;
    (types.iter()).try_for_each(|&other| check_vectors(types[0], other, working))
}

pub fn rotg(
    call: Call,
    a: Untyped,
    b: Untyped,
    ab_type: Element,
    c: Untyped,
    s: Untyped,
    cs_type: Element,
    working_type: Element,
) -> Result {
    check_reals(&[ab_type, cs_type], working_type)?;
    let [a, b, c, s] = [a, b, c, s].map(|number| number.to(ab_type));
    level1::rotg(call, a, b, c, s)
}

pub fn rotm(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
    parameters: Untyped,
    parameters_type: Element,
    working_type: Element,
) -> Result {
    check_reals(&[x_type, y_type, parameters_type], working_type)?;
    let [x, y, parameters] = [x, y, parameters].map(|array| array.to(x_type));
    level1::rotm(call, n, x, incx, y, incy, parameters)
}

pub fn rotmg(
    call: Call,
    d1: Untyped,
    d1_type: Element,
    d2: Untyped,
    d2_type: Element,
    x1: Untyped,
    x1_type: Element,
    y1: Untyped,
    y1_type: Element,
    parameters: Untyped,
    parameters_type: Element,
    working_type: Element,
) -> Result {
    let types = [d1_type, d2_type, x1_type, y1_type, parameters_type];
    check_reals(&types, working_type)?;
    let [d1, d2, x1, y1, parameters] = [d1, d2, x1, y1, parameters].map(|it| it.to(d1_type));
    level1::rotmg(call, d1, d2, x1, y1, parameters)
}

pub fn dot<const H: bool>(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    y: Untyped,
    y_type: Element,
    incy: i64,
    result: Untyped,
    result_type: Element,
    working_type: Element,
) -> Result {
    check_vectors(x_type, y_type, working_type)?;
    supported(result_type == x_type)?;
    level1::dot::<H>(
        call,
        n,
        x.to(x_type),
        incx,
        y.to(y_type),
        incy,
        result.to(result_type),
    )
}

pub fn nrm2(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    result: Untyped,
    result_type: Element,
    working_type: Element,
) -> Result {
    check_vectors(x_type, x_type, x_type.working())?;
    supported(result_type == x_type.real.plain() && working_type == result_type.working())?;
    level1::nrm2(call, n, x.to(x_type), incx, result.to(result_type))
}

pub fn asum(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    result: Untyped,
    result_type: Element,
    working_type: Element,
) -> Result {
    check_vectors(x_type, x_type, working_type)?;
    supported(result_type == working_type.real.plain())?;
    level1::asum(call, n, x.to(x_type), incx, result.to(result_type))
}

pub fn iamax(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    result: Pointer,
) -> Result {
    check_vectors(x_type, x_type, x_type.working())?;
    level1::iamax(call, n, x.to(x_type), incx, result)
}

pub fn iamin(
    call: Call,
    n: i64,
    x: Untyped,
    x_type: Element,
    incx: i64,
    result: Pointer,
) -> Result {
    check_vectors(x_type, x_type, x_type.working())?;
    level1::iamin(call, n, x.to(x_type), incx, result)
}
