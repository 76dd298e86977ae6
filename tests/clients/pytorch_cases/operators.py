"""PyTorch's own database of operators, on "cuda" against "cpu".

A case is an operator and a type that both devices have. It runs a few of the database's samples.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

from .compare import BF16, F16, F32, TF32, difference, tensors

TYPES = {"f32": (torch.float32, F32), "f16": (torch.float16, F16), "bf16": (torch.bfloat16, BF16)}
SAMPLES = 4
# Of the operators that have gradients, each of this many gets a backward case in the 16-bit types.
BACKWARD_STRIDE = 4
# Sums that cancel leave errors that are large beside their results, but not beside their terms.
FLOOR = 1.0

# Their values are random, or those of fresh memory. Shapes and types are compared.
UNSPECIFIED = {
    *"bernoulli cauchy empty empty_like empty_permuted empty_strided exponential geometric".split(),
    *"log_normal multinomial new_empty new_empty_strided normal rand_like randint".split(),
    *"randint_like randn randn_like resize_ resize_as_ uniform pca_lowrank svd_lowrank".split(),
    *(f"nn.functional.{it}" for it in "alpha_dropout dropout dropout2d dropout3d rrelu".split()),
    "nn.functional.feature_alpha_dropout",
    "nn.functional.fractional_max_pool2d",
    "nn.functional.fractional_max_pool3d",
}


# The database claims both devices for these, but only one has them.
ON_ONE_DEVICE = ("jiterator", "sparse.mm.reduce")


def values_only(result: Any) -> Any:
    """Without indices, which differ among equal elements, or statistics, whose type differs."""
    return result[0] if isinstance(result, tuple) else result


def singular_values(result: Any) -> Any:
    return result[1]


def sorted_spectrum(result: Any) -> Any:
    values = values_only(result)
    return [part.sort().values for part in (values.real, values.imag)]


# The part of a result that is unique.
UNIQUE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys("kthvalue median nanmedian mode sort topk linalg.eigh".split(), values_only),
    **dict.fromkeys(("linalg.lstsq", "native_layer_norm", "native_batch_norm"), values_only),
    **dict.fromkeys(("_native_batch_norm_legit", "_batch_norm_with_update"), values_only),
    **dict.fromkeys(("svd", "linalg.svd"), singular_values),
    **dict.fromkeys(("linalg.eig", "linalg.eigvals"), sorted_spectrum),
}


def moved(value: Any, device: str, wide: bool) -> Any:
    """A copy with the same strides and storage, on which operators such as `as_strided` depend."""
    if isinstance(value, torch.Tensor):
        dtype = torch.float32 if wide and is_narrow(value.dtype) else value.dtype
        source = value.detach()
        if source.layout != torch.strided or source.is_conj() or source.is_neg():
            return source.to(device, dtype, copy=True).requires_grad_(value.requires_grad)
        whole = source.new_empty(0).set_(source.untyped_storage()).to(device, dtype, copy=True)
        view = whole.as_strided(source.shape, source.stride(), source.storage_offset())
        return view.detach().requires_grad_(value.requires_grad)
    if isinstance(value, torch.dtype):
        return torch.float32 if wide and is_narrow(value) else value
    return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def is_narrow(dtype: Any) -> bool:
    return dtype in (torch.float16, torch.bfloat16)


def evaluate(op: Any, sample: Any, device: str, backward: bool, wide: bool = False) -> Any:
    inputs = (sample.input, sample.args, sample.kwargs)
    first, args, kwargs = inputs = tree_map(lambda it: moved(it, device, wide), inputs)
    if op.name == "tensor_split":
        args = tree_map(lambda it: moved(it, "cpu", False), args)
    # Dropout is random, and CUDA has one driver for least squares.
    fixed = {"dropout_p": 0.0, "driver": "gels"}
    kwargs.update({name: value for name, value in fixed.items() if name in kwargs})
    if op.name == "nn.functional.multi_head_attention_forward":
        kwargs["training"] = False
    result = op(first, *args, **kwargs)
    result = UNIQUE.get(op.name, lambda it: it)(result)
    if not backward:
        return result
    outputs, leaves = (
        [it for it in tree_leaves(tree) if isinstance(it, torch.Tensor) and it.requires_grad]
        for tree in (result, inputs)
    )
    if not outputs:
        return []
    # Multiples of 1/8, which every type holds exactly.
    random = torch.Generator().manual_seed(2)
    weights = [(torch.randint(-8, 9, it.shape, generator=random) / 8).to(it) for it in outputs]
    return torch.autograd.grad(outputs, leaves, weights, allow_unused=True)


def samples(op: Any, dtype: Any, backward: bool) -> list[Any]:
    """Spread evenly, with the last among them."""
    torch.manual_seed(1)
    every = list(op.sample_inputs("cpu", dtype, requires_grad=backward))
    return every[:: -max(1, -(-len(every) // SAMPLES))]


def check(op: Any, dtype: Any, tolerance: float, backward: bool) -> None:
    if "conv" in op.name:
        tolerance = max(tolerance, TF32)
    chosen = samples(op, dtype, backward)
    assert chosen, "it has no samples"
    for sample in chosen:
        expected, found = (evaluate(op, sample, it, backward) for it in ("cpu", "cuda"))
        if op.name in UNSPECIFIED:
            expected, found = ([it.zero_() for it in tensors(side)] for side in (expected, found))
        why = difference(expected, found, tolerance, FLOOR)
        if why and is_narrow(dtype):
            # The CPU's own 16-bit result may be the less accurate one.
            exact = tensors(evaluate(op, sample, "cpu", backward, wide=True))
            exact = [a.to(b.dtype) for a, b in zip(exact, tensors(expected), strict=True)]
            why = why if difference(exact, found, tolerance, FLOOR) else None
        assert why is None, f"{why}, for {sample.summary()}"


def cases() -> Iterator[tuple[str, Callable[[], None]]]:
    warnings.simplefilter("ignore")
    for number, op in enumerate(op_db):
        name = ".".join(filter(None, [op.name, op.variant_test_name]))
        for label, (dtype, tolerance) in TYPES.items():
            is_on_both = all(dtype in op.supported_dtypes(it) for it in ("cpu", "cuda"))
            if not is_on_both or name.startswith(ON_ONE_DEVICE):
                continue
            yield f"op/{name}/{label}", partial(check, op, dtype, tolerance, False)
            is_sampled = dtype == torch.float32 or number % BACKWARD_STRIDE == 0
            has_gradient = all(dtype in op.supported_backward_dtypes(it) for it in ("cpu", "cuda"))
            if is_sampled and has_gradient and op.supports_autograd and op.name not in UNSPECIFIED:
                yield f"op/{name}/{label}/backward", partial(check, op, dtype, tolerance, True)


def main(part: int, parts: int) -> None:
    """Lists the failures, to tell those of PyTorch itself from ours."""
    for name, case in list(cases())[part::parts]:
        try:
            case()
        except Exception as error:
            print(f"FAIL\t{name}\t{' '.join(str(error).split())[:200]}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:] or ["0", "1"]))
