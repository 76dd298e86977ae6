//! Batches of several shapes. The arrays that describe the groups are in the host's memory.

use super::mixed::scale_type;
use crate::Result;
use crate::arguments::{List, Pointer, Untyped, transpose_named};
use crate::call::Call;
use crate::types::{cublasComputeType_t, cublasOperation_t};
use library_kernels::element::Element;
use library_kernels::matrix::{Matrix, require_sizes};

type Operations = List<cublasOperation_t>;

pub fn gemm(
    call: Call,
    transa: Operations,
    transb: Operations,
    m: Pointer,
    n: Pointer,
    k: Pointer,
    alpha: Pointer,
    a: Pointer,
    lda: Pointer,
    b: Pointer,
    ldb: Pointer,
    beta: Pointer,
    c: Pointer,
    ldc: Pointer,
    groups: i64,
    counts: Pointer,
) -> Result {
    require_sizes(&[groups])?;
    let mut first = 0;
    for group in 0..groups {
        let size = |sizes: Pointer| -> Result<i64> {
            let address = sizes.non_null()?.add(group).address;
            // SAFETY: each array has an element for each group.
            let [size, _] = unsafe { sizes.element.read(address) };
            Ok(size as i64)
        };
        let operation = |list: &Operations| transpose_named(list.get(group as usize)?);
        let (m, n, k, count) = (size(m)?, size(n)?, size(k)?, size(counts)?);
        require_sizes(&[count])?;
        // Programs also pass these lists in pageable memory, and free them at once.
        let copy = |list: Pointer| {
            call.device_copy(list.add(first).address, count as usize * size_of::<u64>())
        };
        let copies = [copy(a)?, copy(b)?, copy(c)?];
        let [a, b, c] = [(a, 0), (b, 1), (c, 2)].map(|(list, at)| Pointer {
            address: copies[at].address,
            ..list
        });
        let operands = [
            Matrix::operand(a, operation(&transa)?, [m, k], size(lda)?)?,
            Matrix::operand(b, operation(&transb)?, [k, n], size(ldb)?)?,
            Matrix::general(c, [m, n], size(ldc)?)?,
        ];
        let scalars = call.scalars(alpha.non_null()?.add(group), beta.non_null()?.add(group))?;
        call.multiply(scalars, operands, count)?;
        first += count;
    }
    Ok(())
}

pub fn mixed_gemm(
    call: Call,
    transa: Operations,
    transb: Operations,
    m: Pointer,
    n: Pointer,
    k: Pointer,
    alpha: Untyped,
    a: Untyped,
    a_type: Element,
    lda: Pointer,
    b: Untyped,
    b_type: Element,
    ldb: Pointer,
    beta: Untyped,
    c: Untyped,
    c_type: Element,
    ldc: Pointer,
    groups: i64,
    counts: Pointer,
    compute: cublasComputeType_t,
) -> Result {
    let scale = scale_type(compute, [a_type, b_type, c_type])?;
    let (alpha, beta) = (alpha.to(scale), beta.to(scale));
    let (a, b, c) = (a.to(a_type), b.to(b_type), c.to(c_type));
    gemm(
        call, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, counts,
    )
}
