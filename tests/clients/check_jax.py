"""JAX from PyPI, against its own CPU device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import harness
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(64, 64)).astype("f4")
# Products and convolutions use TF32 by default.
TOLERANCE = 1e-2


def convolve(x: Any) -> Any:
    images, filters = x.reshape(2, 8, 16, 16), x.ravel()[: 4 * 8 * 9].reshape(4, 8, 3, 3)
    return lax.conv(images, filters, (1, 1), "SAME")


def train(x: Any) -> Any:
    def loss(weights: Any) -> Any:
        return ((jnp.tanh(x @ weights[0]) @ weights[1] - x[:, :8]) ** 2).mean()

    def step(weights: Any, _: None) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights)
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients), value

    return lax.scan(step, (x[:, :32] / 8, x[:32, :8] / 8), length=10)


def attend(x: Any) -> Any:
    heads = x.reshape(1, 64, 2, 32)
    return jax.nn.dot_product_attention(heads, heads, heads, is_causal=True)


def solve(x: Any) -> Any:
    definite = jnp.matmul(x, x.T, precision="highest") / 64 + jnp.eye(64)
    return jnp.linalg.solve(definite, x), jnp.linalg.cholesky(definite)


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "jit": lambda x: jnp.sin(x) * x + jax.nn.softmax(x),
    "grad": jax.grad(lambda x: jnp.tanh(x).sum() ** 2),
    "product": lambda x: x @ x,
    "product in bf16": lambda x: (x.astype("bfloat16") @ x.T.astype("bfloat16")).astype("f4"),
    "convolution": convolve,
    "gradient of a convolution": jax.grad(lambda x: (convolve(x) ** 2).sum()),
    "sort": lambda x: (jnp.sort(x.ravel()), jnp.argsort(x), lax.top_k(x, 5)),
    "fft": lambda x: (jnp.fft.fft(x), jnp.fft.rfft2(x)),
    "random numbers": lambda x: x + jax.random.normal(jax.random.key(1), x.shape),
    "scatter and scan": lambda x: x.at[jnp.arange(64) % 7].add(x).cumsum(1),
    "training": train,
    "attention": attend,
    "solvers": solve,
}


def check(function: Callable[[Any], Any]) -> None:
    def on(platform: str) -> Any:
        return jax.tree.leaves(jax.jit(function)(jax.device_put(MATRIX, jax.devices(platform)[0])))

    for found, expected in zip(on("gpu"), on("cpu"), strict=True):
        limit = TOLERANCE * np.abs(expected).max() if expected.dtype.kind in "fc" else 0
        np.testing.assert_allclose(found, expected, rtol=0, atol=limit)


harness.main({name: partial(check, it) for name, it in FUNCTIONS.items()}, small=["jit", "grad"])
