"""Taichi, whose PTX comes from its own LLVM, against NumPy."""

# Taichi reads a kernel's annotations, and takes none for its result.
# mypy: disable-error-code="no-untyped-def,no-untyped-call,untyped-decorator"
# ruff: noqa: ANN202

import os

os.environ["TI_SKIP_VERSION_CHECK"] = "ON"

import harness
import numpy as np
import taichi as ti

VALUES = np.random.default_rng(1).standard_normal((48, 48)).astype(np.float32)


def start() -> None:
    ti.init(ti.cuda, enable_fallback=False, offline_cache_file_path="cache", device_memory_GB=0.25)


def stencil() -> None:
    start()
    x, y = ti.field(ti.f32, VALUES.shape), ti.field(ti.f32, (46, 46))
    x.from_numpy(VALUES)

    @ti.kernel
    def laplace():
        for i, j in y:
            around = x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]
            y[i, j] = around - 4 * x[i + 1, j + 1]

    laplace()
    v = VALUES
    expected = v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:] - 4 * v[1:-1, 1:-1]
    np.testing.assert_allclose(y.to_numpy(), expected, atol=1e-5)


def reduction() -> None:
    start()

    @ti.kernel
    def norm(x: ti.types.ndarray()) -> ti.f32:  # type: ignore[valid-type]
        total = 0.0
        for i, j in x:
            total += x[i, j] ** 2
        return ti.sqrt(total)

    np.testing.assert_allclose(norm(VALUES), np.linalg.norm(VALUES), rtol=1e-5)


def singular_values() -> None:
    start()
    matrices = VALUES.reshape(-1, 3, 3)
    x, y = ti.Matrix.field(3, 3, ti.f32, len(matrices)), ti.field(ti.f32, len(matrices))
    x.from_numpy(matrices)

    @ti.kernel
    def largest():
        for i in x:
            _, sigma, _ = ti.svd(x[i])
            y[i] = sigma[0, 0]

    largest()
    np.testing.assert_allclose(y.to_numpy(), np.linalg.svd(matrices)[1][:, 0], rtol=1e-3)


def sparse_field() -> None:
    start()
    x = ti.field(ti.i32)
    blocks = ti.root.pointer(ti.i, 64)
    blocks.bitmasked(ti.i, 16).place(x)

    @ti.kernel
    def fill():
        for i in range(100):
            x[i * 7] = i

    @ti.kernel
    def count() -> ti.i32:
        total = 0
        for i in x:
            total += x[i] + 1000
        return total

    fill()
    assert count() == sum(range(100)) + 100 * 1000
    blocks.deactivate_all()
    assert count() == 0


def gradient() -> None:
    start()
    x = ti.field(ti.f32, VALUES.shape, needs_grad=True)
    loss = ti.field(ti.f32, (), needs_grad=True)
    x.from_numpy(VALUES)

    @ti.kernel
    def forward():
        for i, j in x:
            loss[None] += ti.sin(x[i, j]) * x[i, j]

    with ti.ad.Tape(loss):
        forward()
    expected = np.cos(VALUES) * VALUES + np.sin(VALUES)
    np.testing.assert_allclose(x.grad.to_numpy(), expected, atol=1e-4)


harness.main([stencil, reduction, singular_values, sparse_field, gradient], small=["stencil"])
