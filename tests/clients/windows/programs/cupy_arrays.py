"""A product, a sort and a Fourier transform, against NumPy."""

import sys

import cupy as cp
import numpy as np

assert sys.prefix != sys.base_prefix, "this is no virtual environment"
host = np.random.default_rng(0).normal(size=(48, 48)).astype("f4")
device = cp.asarray(host)
np.testing.assert_allclose((device @ device + 1).get(), host @ host + 1, atol=1e-4)
np.testing.assert_array_equal(cp.sort(device.ravel()).get(), np.sort(host.ravel()))
np.testing.assert_allclose(cp.fft.fft2(device).get(), np.fft.fft2(host), atol=1e-3)
