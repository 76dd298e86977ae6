"""PyCUDA, which has nvcc build cubins, against NumPy."""

import os

import harness
import numpy as np
import pycuda.autoprimaryctx  # noqa: F401
from pycuda import compiler, cumath, driver, gpuarray, scan

os.environ["PATH"] = f"{os.environ['CUDA_HOME']}/bin:{os.environ['PATH']}"
os.environ["PYCUDA_CACHE_DIR"] = "."

VALUES = np.random.default_rng(1).standard_normal(4096).astype(np.float32)
SOURCE = """
__constant__ float offset;
__global__ void reverse_blocks(float* out, const float* in) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[blockIdx.x * 64 + threadIdx.x];
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x] + offset;
}"""
REVERSED = VALUES.reshape(-1, 64)[:, ::-1].ravel()


def source_module() -> None:
    module, result = compiler.SourceModule(SOURCE), np.empty_like(VALUES)
    driver.memcpy_htod(module.get_global("offset")[0], np.float32(2))
    kernel = module.get_function("reverse_blocks")
    kernel(driver.Out(result), driver.In(VALUES), block=(64, 1, 1), grid=(64, 1))
    np.testing.assert_array_equal(result, REVERSED + 2)


def prepared_call() -> None:
    kernel = compiler.SourceModule(SOURCE).get_function("reverse_blocks").prepare("PP")
    values, result = gpuarray.to_gpu(VALUES), gpuarray.empty(4096, np.float32)
    stream = driver.Stream()
    kernel.prepared_async_call((64, 1), (64, 1, 1), stream, result.gpudata, values.gpudata)
    stream.synchronize()
    np.testing.assert_array_equal(result.get(), REVERSED)


def elementwise() -> None:
    result = cumath.sin(gpuarray.to_gpu(VALUES)) * 3
    np.testing.assert_allclose(result.get(), np.sin(VALUES) * 3, atol=1e-5)


def reduction() -> None:
    values = gpuarray.to_gpu(VALUES)
    np.testing.assert_allclose(gpuarray.dot(values, values).get(), VALUES @ VALUES, rtol=1e-5)


def prefix_sum() -> None:
    counts = (VALUES * 10).astype(np.int32)
    result = scan.InclusiveScanKernel(np.int32, "a+b")(gpuarray.to_gpu(counts))
    np.testing.assert_array_equal(result.get(), counts.cumsum())


CASES = [source_module, prepared_call, elementwise, reduction, prefix_sum]
harness.main(CASES, small=["source_module", "reduction"])
