"""cuBLAS's SGEMM and DGEMM on the CPU device against OpenBLAS, on the same matrices and cores."""

import ctypes
import os
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_void_p
from functools import partial
from pathlib import Path

import harness
import numpy as np

# The page gives the figure. This floor only catches code that has lost its registers or a core.
FLOOR = 0.7
COLUMN_MAJOR, NO_TRANSPOSE = 102, 111
CUDA, CUBLAS = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcublas.so.13")
if "avx512vl" in Path("/proc/cpuinfo").read_text():
    # Its best kernels, whatever the environment says and whether or not it knows the processor.
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
OPENBLAS = ctypes.CDLL(os.environ["OPENBLAS"] + "/lib/libopenblas.so.0")
OPENBLAS.openblas_get_corename.restype = ctypes.c_char_p


def best_time(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    # Each library's threads spin for a while after their work.
    time.sleep(0.3)
    return min(once() for _ in range(8))


def speed(kind: str, n: int) -> str:
    number = c_float if kind == "S" else c_double
    matrices = np.random.default_rng(1).standard_normal((4, n, n)).astype(number)
    a, b, ours, theirs = (c_void_p(matrix.ctypes.data) for matrix in matrices)
    handle, one, zero = c_void_p(), number(1), number(0)
    assert CUBLAS.cublasCreate_v2(byref(handle)) == 0

    def run_ours() -> None:
        operands = (byref(one), a, n, b, n, byref(zero), ours, n)
        assert CUBLAS[f"cublas{kind}gemm_v2"](handle, 0, 0, n, n, n, *operands) == 0
        assert CUDA.cuCtxSynchronize() == 0

    def run_theirs() -> None:
        operands = (one, a, n, b, n, zero, theirs, n)
        multiply = OPENBLAS[f"cblas_{kind.lower()}gemm"]
        multiply(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, *operands)

    times = [(best_time(run_ours), best_time(run_theirs)) for _ in range(8)]
    np.testing.assert_allclose(matrices[2], matrices[3], atol=1e-3)
    rate, mark = 2e-9 * n**3 / np.min(times, axis=0)
    kernels = OPENBLAS.openblas_get_corename().decode()
    figure = f"{rate:.0f} GFLOP/s, against {mark:.0f} on OpenBLAS ({kernels}), {harness.machine()}"
    assert rate >= FLOOR * mark, figure
    return figure


CASES: dict[str, harness.Case] = {
    f"{kind}GEMM of {n}": partial(speed, kind, n) for kind in "SD" for n in (1024, 2048)
}
harness.main(CASES, small=[])
