//! The `Ex` routines, which take data types as arguments. Each checks the combination of types, and then
//! runs as its plain form.

use super::{level1, level3};
use crate::arguments::{Pointer, Transpose, Untyped, element_named};
use crate::call::Call;
use crate::error::require;
use crate::types::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use crate::{Error, Result};
use library_kernels::element::{Element, Real};
use library_kernels::matrix::Matrix;

const MISMATCH: Error = Error::Unsupported("this combination of types");

fn supported(holds: bool) -> Result {
    holds.then_some(()).ok_or(MISMATCH)
}

/// The type of alpha and beta. Compute types such as `FAST_TF32` only permit lower precision, so we don't
/// use it.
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
    let (alpha, beta) = (alpha.to(scale), beta.to(scale));
    let (a, b, c) = (a.to(a_type), b.to(b_type), c.to(c_type));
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
    supported(alpha_type == working_type || alpha_type == working_type.real.plain())?;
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
    check_vectors(
        x_type,
        x_type,
        Element {
            real: working_type.real,
            ..x_type
        },
    )?;
    supported(result_type == x_type.real.plain())?;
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
    check_vectors(
        x_type,
        x_type,
        Element {
            real: working_type.real,
            ..x_type
        },
    )?;
    supported(result_type == x_type.real.plain())?;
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
