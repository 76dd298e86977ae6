"""CuPy against NumPy and SciPy."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["CUPY_CACHE_DIR"] = "cache"

import cupy as cp
import cupyx.scipy.fft
import harness
import numpy as np
import scipy.fft

random = np.random.default_rng(1)
FLOATS = random.standard_normal((60, 70)).astype(np.float32)
INTEGERS = random.integers(-1000, 1000, 20_011)

# Each takes NumPy or CuPy, a matrix of floats and a vector of integers.
Expression = Callable[[Any, Any, Any], Any]
EXPRESSIONS: dict[str, Expression] = {
    "arithmetic": lambda xp, x, n: (x * 2 + x[0]) / (abs(x.T[:, :1].T[:, :70]) + 1),
    "functions": lambda xp, x, n: xp.sin(x) + xp.exp(x) * xp.log1p(abs(x)) + xp.tanh(x),
    "doubles": lambda xp, x, n: xp.arctan2(n, 7.5) + xp.power(abs(n), 0.3),
    "integers": lambda xp, x, n: (n // 7) ^ (n % 13 << 3),
    "halves": lambda xp, x, n: x.astype("f2") * x.astype("f2"),
    "complex numbers": lambda xp, x, n: xp.exp(x * 1j) / (x + 2j),
    "sum": lambda xp, x, n: n.sum(),
    "sum of an axis": lambda xp, x, n: x.sum(axis=0),
    "maximum of rows": lambda xp, x, n: x.max(axis=1),
    "argmin": lambda xp, x, n: x.argmin(),
    "variance": lambda xp, x, n: x.var(axis=1),
    "histogram": lambda xp, x, n: xp.bincount(abs(n)),
    "sort": lambda xp, x, n: xp.sort(n),
    "sort of rows": lambda xp, x, n: xp.sort(x, axis=1),
    "argsort": lambda xp, x, n: xp.argsort(x.ravel()),
    "unique": lambda xp, x, n: xp.unique(n),
    "median": lambda xp, x, n: xp.median(x),
    "cumsum": lambda xp, x, n: xp.cumsum(n),
    "cumprod of an axis": lambda xp, x, n: xp.cumprod(x[:9], axis=0),
    "take": lambda xp, x, n: x[n[:50] % 60, ::-3],
    "mask": lambda xp, x, n: n[n > 0],
    "nonzero": lambda xp, x, n: xp.nonzero(x > 1)[1],
    "concatenate": lambda xp, x, n: xp.concatenate([x.T, xp.roll(x, 3).T]),
    "matmul": lambda xp, x, n: x / 8 @ x.T,
    "matmul of doubles": lambda xp, x, n: x.astype("f8").T @ x[:, 3:],
    "matmul of complex numbers": lambda xp, x, n: (x + 1j * x[::-1]) / 16 @ (x * 1j).conj().T,
    "matmul of halves": lambda xp, x, n: (
        (n[:600] % 5).astype("f2").reshape(20, 30) @ xp.eye(30, 9, 2, "f2")
    ),
    "matmul of stacks": lambda xp, x, n: x.reshape(6, 10, 70) / 8 @ x.reshape(6, 70, 10),
    "matmul with broadcasting": lambda xp, x, n: x.reshape(3, 1, 20, 70) / 8 @ x.reshape(2, 70, 30),
    "matmul by a vector": lambda xp, x, n: x / 8 @ x[0],
}


def compare(expression: Expression) -> None:
    ours = expression(cp, cp.asarray(FLOATS), cp.asarray(INTEGERS)).get()
    expected = expression(np, FLOATS, INTEGERS)
    if ours.dtype.kind in "fc":
        np.testing.assert_allclose(ours, expected, rtol=2e-5, atol=2e-5)
    else:
        np.testing.assert_array_equal(ours, expected)


def scatter() -> None:
    ours, expected = cp.zeros(17, "i4"), np.zeros(17, "i4")
    cp.add.at(ours, cp.asarray(INTEGERS % 17), 1)
    np.add.at(expected, INTEGERS % 17, 1)
    np.testing.assert_array_equal(ours.get(), expected)


def distribution(draw: Callable[[Any, int], Any]) -> None:
    """The generators differ, so the samples' deciles are compared."""
    deciles = np.arange(1, 10) / 10
    ours = draw(cp.random, 200_000).get()
    np.testing.assert_array_equal(ours, draw(cp.random, 200_000).get())
    expected = np.quantile(draw(np.random, 200_000), deciles)
    np.testing.assert_allclose(np.quantile(ours, deciles), expected, atol=0.03)


def raw_kernel() -> None:
    source = """extern "C" __global__ void row_sums(const float* x, float* sums, int width) {
        float sum = 0;
        for (int i = threadIdx.x; i < width; i += 32) sum += x[blockIdx.x * width + i];
        for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    }"""
    sums = cp.empty(60, "f4")
    cp.RawKernel(source, "row_sums")((60,), (32,), (cp.asarray(FLOATS), sums, np.int32(70)))
    np.testing.assert_allclose(sums.get(), FLOATS.sum(axis=1), atol=1e-4)


def fourier_calls(name: str) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    """What follows the array: padding and cutting, odd and prime lengths, and every axis."""
    if name.endswith("shift"):
        return [((), {})]
    if name.endswith("fht"):
        return [((0.1, 0.5), {})]
    if name.endswith(("2", "n")):
        return [((), {}), ((), {"s": (5, 37), "axes": (0, 1), "norm": "ortho"})]
    return [((), {}), ((), {"n": 37, "axis": 1, "norm": "ortho"}), ((), {"n": 5, "axis": 0})]


def fourier(ours: Callable[..., Any], theirs: Callable[..., Any]) -> None:
    name = theirs.__name__
    takes_complex = name.startswith(("fft", "ifft", "irfft", "hfft"))
    for kind, tolerance in [("f4", 1e-5), ("f8", 1e-13)]:
        x = FLOATS.astype(kind).reshape(6, 10, 70)
        x = x + 1j * x[::-1] if takes_complex else x
        for rest, options in fourier_calls(name):
            # Doubling launches a kernel also where the transform is host work.
            found = ours(cp.asarray(x) * 2, *rest, **options).get()
            wanted = theirs(x * 2, *rest, **options)
            assert found.dtype == wanted.dtype or name.endswith("fht"), (found.dtype, wanted.dtype)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * abs(wanted).max())


def fourier_cases(prefix: str, ours: Any, theirs: Any) -> dict[str, harness.Case]:
    """Each function of arrays that both modules have."""
    parts = ("fft", "dct", "dst", "fht")
    names = [name for name in theirs.__all__ if any(part in name for part in parts)]
    names = [
        name for name in names if hasattr(ours, name) and not name.endswith(("freq", "offset"))
    ]
    return {
        f"{prefix}.{name}": partial(fourier, getattr(ours, name), getattr(theirs, name))
        for name in names
    }


def frequencies() -> None:
    for name in "fftfreq", "rfftfreq":
        np.testing.assert_allclose(
            getattr(cp.fft, name)(9, 0.1).get(), getattr(np.fft, name)(9, 0.1)
        )


def fourier_plans() -> None:
    """A plan that is kept and runs in place, and one in half precision."""
    x = FLOATS + 1j * FLOATS[::-1]
    on_device = cp.asarray(x) * 2
    with cupyx.scipy.fft.get_fft_plan(on_device):
        found = cupyx.scipy.fft.fftn(on_device, overwrite_x=True).get()
    np.testing.assert_allclose(found, np.fft.fftn(x * 2), atol=1e-3)
    halves = FLOATS[:, :64].astype("f2")
    out, layout = cp.empty(halves.shape, "f2"), ((32,), 1, 32, "E")
    plan = cp.cuda.cufft.XtPlanNd(
        (32,), *layout, *layout, 60, "E", order="C", last_axis=-1, last_size=None
    )
    plan.fft(cp.asarray(halves), out, cp.cuda.cufft.CUFFT_FORWARD)
    wanted = np.fft.fft(halves.astype("f4").view("c8"))
    np.testing.assert_allclose(out.get().astype("f4").view("c8"), wanted, atol=0.03)


DRAWS: dict[str, Callable[[Any, int], Any]] = {
    "uniform": lambda module, count: module.RandomState(1).rand(count),
    "normal": lambda module, count: module.RandomState(2).standard_normal(count),
    "gamma": lambda module, count: module.RandomState(3).gamma(0.8, 0.5, count),
    "generator": lambda module, count: module.default_rng(4).standard_normal(count),
}
CASES: dict[str, harness.Case] = {
    **{name: partial(compare, expression) for name, expression in EXPRESSIONS.items()},
    **{f"random {name}": partial(distribution, draw) for name, draw in DRAWS.items()},
    **fourier_cases("fft", cp.fft, np.fft),
    **fourier_cases("scipy.fft", cupyx.scipy.fft, scipy.fft),
    "fft frequencies": frequencies,
    "fft plans": fourier_plans,
    "scatter": scatter,
    "RawKernel": raw_kernel,
}
harness.main(
    CASES, small=["arithmetic", "sum", "sort of rows", "cumsum", "take", "RawKernel", "fft.rfft2"]
)
