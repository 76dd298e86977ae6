"""The cases of `check_jax.py`, for JAX's build with CUDA 13."""

import runpy

runpy.run_module("check_jax", run_name="__main__")
