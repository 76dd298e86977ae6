"""Element-wise work, reductions, indexing, a scan and a raw kernel of CuPy, against NumPy."""

import cupy as cp
import numpy as np

SAXPY = """extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""

random = np.random.default_rng(1)
x, n = random.standard_normal((300, 500)).astype(np.float32), random.integers(-999, 999, 100_003)
gpu_x, gpu_n = cp.asarray(x), cp.asarray(n)
y = cp.ones_like(gpu_x)
cp.RawKernel(SAXPY, "saxpy")((x.size // 256 + 1,), (256,), (cp.float32(3), gpu_x, y, x.size))
pairs = [
    (y, 1 + 3 * x),
    (cp.sin(gpu_x) + cp.exp(gpu_x) / (gpu_x * gpu_x + 1), np.sin(x) + np.exp(x) / (x * x + 1)),
    (gpu_x.sum(axis=0), x.sum(axis=0)),
    (gpu_x.argmax(axis=1), x.argmax(axis=1)),
    (gpu_x.T[gpu_n[:50] % 500], x.T[n[:50] % 500]),
    (cp.sqrt(abs(gpu_n) + 0.5), np.sqrt(abs(n) + 0.5)),
    (gpu_n.sum(), n.sum()),
    (cp.cumsum(gpu_n), np.cumsum(n)),
]
for ours, expected in pairs:
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(ours.get(), expected, rtol=tolerance, atol=tolerance)
print(f"CuPy {cp.__version__} agrees with NumPy in {len(pairs)} results")
