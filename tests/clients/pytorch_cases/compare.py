"""Compares what PyTorch computes on "cuda" with what it computes on "cpu"."""

from collections.abc import Callable
from typing import Any

import torch

# Errors are relative to the largest magnitude in the reference. NVIDIA's convolutions and RNNs use
# TF32 by default, so they get more room than other f32 work.
EXACT, F32, TF32, F16, BF16 = 0.0, 2e-4, 1e-2, 1e-2, 6e-2


def tensors(value: Any) -> list[Any]:
    """Dense copies on the host of the tensors and numbers in a result."""
    if isinstance(value, torch.Tensor):
        copy = value.detach().cpu()
        return [copy.clone() if copy.layout == torch.strided else copy.to_dense()]
    if isinstance(value, int | float | complex):
        return [torch.tensor(value)]
    items = value if isinstance(value, list | tuple) else []
    return [tensor for item in items for tensor in tensors(item)]


def error_of(expected: Any, found: Any, floor: float) -> float:
    """Infinities and NaNs must be the same. Magnitudes count as at least `floor`."""
    a, b = (it.to(torch.complex128).resolve_conj() for it in (expected, found))
    a, b = torch.view_as_real(a), torch.view_as_real(b)
    is_same = (a == b) | (a.isnan() & b.isnan())
    if is_same.all():
        return 0.0
    scale = a.abs().nan_to_num(0, 0).max().clamp_min(floor)
    return float((a - b).abs()[~is_same].max() / scale)


def difference(expected: Any, found: Any, tolerance: float, floor: float = 1e-30) -> str | None:
    """What is wrong with the result found, if anything."""
    for index, (a, b) in enumerate(zip(tensors(expected), tensors(found), strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"result {index} is {b.dtype}{list(b.shape)}, not {a.dtype}{list(a.shape)}"
        limit = tolerance if a.is_floating_point() or a.is_complex() else EXACT
        if not (error := error_of(a, b, floor)) <= limit:
            return f"result {index} is off by {error:.2g}, where {limit:.2g} is allowed"
    return None


def on_both(function: Callable[[str], Any], tolerance: float) -> None:
    def on(device: str) -> list[Any]:
        torch.manual_seed(1)
        return tensors(function(device))

    expected = on("cpu")
    assert expected, "there is nothing to compare"
    assert all(it.isfinite().all() for it in expected), "the reference is not finite"
    why = difference(expected, on("cuda"), tolerance)
    assert why is None, why
