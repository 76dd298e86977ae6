"""The Triton kernels of `work.py`. Their elements are those of the output."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    N: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    j = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    k = tl.arange(0, DEPTH)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, N, DEPTH):
        left = tl.load(a + i[:, None] * N + (start + k)[None, :])
        right = tl.load(b + (start + k)[:, None] * N + j[None, :])
        sums = tl.dot(left, right, sums)
    tl.store(c + i[:, None] * N + j[None, :], sums.to(c.dtype.element_ty))


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    N: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """Each head has N rows of 64 elements."""
    head = tl.program_id(1) * N * 64
    d = tl.arange(0, 64)
    own = head + (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * 64 + d[None, :]
    queries = tl.load(q + own)
    top = tl.full((QUERIES,), -1e30, tl.float32)
    norm = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, 64), tl.float32)
    for start in range(0, N, KEYS):
        at = head + (start + tl.arange(0, KEYS))[:, None] * 64 + d[None, :]
        score = tl.dot(queries, tl.trans(tl.load(k + at))) * 0.125
        new = tl.maximum(top, tl.max(score, 1))
        weights = tl.exp(score - new[:, None])
        old = tl.exp(top - new)
        norm = norm * old + tl.sum(weights, 1)
        top = new
        sums = tl.dot(weights.to(out.dtype.element_ty), tl.load(v + at), sums * old[:, None])
    tl.store(out + own, (sums / norm[:, None]).to(out.dtype.element_ty))
