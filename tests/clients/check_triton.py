"""Triton, which runs its own ptxas, against NumPy. Managed memory stands in for tensors."""

# Triton reads a kernel's annotations.
# mypy: disable-error-code="no-untyped-def,untyped-decorator"
# ruff: noqa: ANN001, ANN201

import ctypes
import os
from functools import partial
from typing import Any

os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache")

import harness
import numpy as np
import triton
import triton.language as tl

VALUES = np.random.default_rng(1).standard_normal((64, 128)).astype(np.float32)


class Tensor:
    def __init__(self, values: Any) -> None:
        cuda = ctypes.CDLL("libcuda.so.1")
        context, self.address = ctypes.c_void_p(), ctypes.c_void_p()
        assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert cuda.cuCtxSetCurrent(context) == 0
        size = ctypes.c_size_t(values.nbytes)
        assert cuda.cuMemAllocManaged(ctypes.byref(self.address), size, 1) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(self.data_ptr())
        self.values = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.values[...] = values
        self.dtype = getattr(tl, values.dtype.name)

    def data_ptr(self) -> int:
        return self.address.value or 0

    def get(self) -> Any:
        assert ctypes.CDLL("libcuda.so.1").cuCtxSynchronize() == 0
        return self.values


@triton.jit
def square(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < count)
    tl.store(x + at, value * value, mask=at < count)


@triton.jit
def softmax_rows(x, WIDTH: tl.constexpr):
    row = x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    value = tl.load(row)
    powers = tl.exp(value - tl.max(value, axis=0))
    tl.store(row, powers / tl.sum(powers, axis=0))


@triton.jit
def add_running_sums(x, sums, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    tl.atomic_add(sums + columns, tl.cumsum(tl.load(x + tl.program_id(0) * WIDTH + columns), 0))


@triton.jit
def product(a, b, c, depth, SIDE: tl.constexpr, STEP: tl.constexpr):
    side, step = tl.arange(0, SIDE), tl.arange(0, STEP)
    total = tl.zeros((SIDE, SIDE), c.dtype.element_ty)
    for start in range(0, depth, STEP):
        left = tl.load(a + side[:, None] * depth + (start + step)[None, :])
        right = tl.load(b + (start + step)[:, None] * SIDE + side[None, :])
        total += tl.dot(left, right)
    tl.store(c + side[:, None] * SIDE + side[None, :], total)


def elementwise() -> None:
    x = Tensor(VALUES.ravel())
    square[(8,)](x, 8000, BLOCK=1024)
    expected = np.where(np.arange(VALUES.size) < 8000, VALUES.ravel() ** 2, VALUES.ravel())
    np.testing.assert_array_equal(x.get(), expected)


def softmax() -> None:
    x = Tensor(VALUES)
    softmax_rows[(64,)](x, WIDTH=128)
    expected = np.exp(VALUES) / np.exp(VALUES).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(x.get(), expected, rtol=1e-5)


def scan() -> None:
    sums = Tensor(np.zeros(128, np.float32))
    add_running_sums[(64,)](Tensor(VALUES), sums, WIDTH=128)
    np.testing.assert_allclose(sums.get(), VALUES.cumsum(axis=1).sum(axis=0), atol=1e-3)


def matrix_product(given: str, result: str) -> None:
    """Small integers, whose products are exact in each type."""
    a = np.round(VALUES * 4)
    b = a[::-1].T.copy()
    c = Tensor(np.zeros((64, 64), result))
    product[(1,)](Tensor(a.astype(given)), Tensor(b.astype(given)), c, 128, SIDE=64, STEP=32)
    np.testing.assert_array_equal(c.get(), a @ b)


CASES: dict[str, harness.Case] = {
    "elementwise": elementwise,
    "softmax": softmax,
    "scan": scan,
    "float16 product": partial(matrix_product, "float16", "float32"),
    "tf32 product": partial(matrix_product, "float32", "float32"),
    "int8 product": partial(matrix_product, "int8", "int32"),
}
harness.main(CASES, small=["*"])
