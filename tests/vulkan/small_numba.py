"""A tiled product, a histogram and a warp's sum in numba-cuda, against NumPy."""

from typing import Any

import numpy as np
from numba import cuda, float32

TILE = 16


def product(a: Any, b: Any, c: Any) -> None:
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def count(values: Any, bins: Any, sums: Any) -> None:
    i = cuda.grid(1)
    value = values[i]
    cuda.atomic.add(bins, value, 1)
    for step in range(5):
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, 16 >> step)
    if cuda.laneid == 0:
        sums[i // 32] = value


random = np.random.default_rng(1)
a, b = random.standard_normal((2, 256, 256)).astype(np.float32)
c = cuda.device_array_like(a)
cuda.jit(product)[(16, 16), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
np.testing.assert_allclose(c.copy_to_host(), a @ b, rtol=1e-4, atol=1e-4)

values = random.integers(0, 100, 1 << 16)
bins, sums = cuda.to_device(np.zeros(100, np.int32)), cuda.device_array(values.size // 32, np.int64)
cuda.jit(count)[values.size // 256, 256](cuda.to_device(values), bins, sums)
np.testing.assert_array_equal(bins.copy_to_host(), np.bincount(values))
np.testing.assert_array_equal(sums.copy_to_host(), values.reshape(-1, 32).sum(axis=1))
print("numba-cuda agrees with NumPy in 3 results")
