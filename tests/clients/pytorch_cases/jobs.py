"""Small jobs that PyTorch's users really do, on "cuda" against "cpu".

A job has a process of its own, and one or more parts. A part is a function of the device, which is
called for both with the same seed. Its data is made on the host.
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from .compare import BF16, EXACT, F16, F32, TF32, on_both

Work = Callable[[str], Any]
JOBS: dict[str, list[tuple[str, float, Work]]] = {}
ENVIRONMENTS = {"expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}}


def part(job: str, name: str, tolerance: float, function: Work) -> None:
    JOBS.setdefault(job, []).append((name, tolerance, function))


def job(name: str, tolerance: float = F32) -> Callable[[Work], Work]:
    def register(function: Work) -> Work:
        part(name, function.__name__, tolerance, function)
        return function

    return register


def rand(device: str, *shape: int, grad: bool = False) -> Any:
    return torch.randn(*shape).to(device).requires_grad_(grad)


def ints(device: str, high: int, *shape: int) -> Any:
    return torch.randint(high, shape).to(device)


def backward(output: Any, *leaves: Any) -> Any:
    """The output, and the leaves' gradients for a random cotangent."""
    (output.float() * rand(output.device, *output.shape)).sum().backward()
    return [output, *(leaf.grad for leaf in leaves)]


def through(module: Any, x: Any) -> Any:
    module.to(x.device)
    output = module(x)
    return backward(output[0] if isinstance(output, tuple) else output, x, *module.parameters())


def mlp(device: str) -> Any:
    return nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 8)).to(device)


def train(model: Any, optimiser: Any, device: str, steps: int = 5) -> Any:
    x, y = rand(device, 64, 32), ints(device, 8, 64)
    losses = []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.detach())
    return [torch.stack(losses), model(x)]


@job("mlp", 1e-3)
def adam(device: str) -> Any:
    model = mlp(device)
    return train(model, torch.optim.Adam(model.parameters(), 1e-2), device)


@job("mlp", 1e-3)
def fused_adamw(device: str) -> Any:
    model = mlp(device)
    return train(model, torch.optim.AdamW(model.parameters(), 1e-2, fused=True), device)


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Any) -> Any:
        return F.relu(x + self.body(x))


@job("resnet", 3e-2)
def forward_backward(device: str) -> Any:
    model = nn.Sequential(
        nn.Conv2d(3, 16, 7, 2, 3, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        Residual(16),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    )
    return through(model, rand(device, 4, 3, 32, 32, grad=True)) + [model[1].running_var]


def layer(job: str, name: str, tolerance: float, make: Callable[[], Any], *shape: int) -> None:
    part(job, name, tolerance, lambda device: through(make(), rand(device, *shape, grad=True)))


layer("convs", "depthwise", TF32, lambda: nn.Conv2d(8, 8, 3, padding=1, groups=8), 2, 8, 12, 12)
layer("convs", "grouped", TF32, lambda: nn.Conv2d(8, 16, 3, groups=2), 2, 8, 12, 12)
layer("convs", "transposed", TF32, lambda: nn.ConvTranspose2d(8, 4, 4, 2, 1), 2, 8, 6, 6)
layer("convs", "dilated_1d", TF32, lambda: nn.Conv1d(8, 8, 3, dilation=2), 2, 8, 40)
layer("convs", "three_d", TF32, lambda: nn.Conv3d(2, 4, 3), 2, 2, 6, 6, 6)
layer("vision", "group_norm", F32, lambda: nn.GroupNorm(2, 8), 2, 8, 9, 9)
layer("vision", "batch_norm", F32, lambda: nn.BatchNorm2d(8), 4, 8, 9, 9)
layer("vision", "upsample", F32, lambda: nn.Upsample(scale_factor=2, mode="bilinear"), 2, 3, 9, 9)
part(
    "vision",
    "grid_sample",
    F32,
    lambda d: F.grid_sample(rand(d, 2, 3, 9, 9), rand(d, 2, 5, 5, 2), align_corners=True),
)
layer("rnn", "lstm", TF32, lambda: nn.LSTM(16, 32, 2, bidirectional=True), 6, 4, 16)
layer("rnn", "gru", TF32, lambda: nn.GRU(16, 32), 6, 4, 16)


@job("conv_again", TF32)
def alternating_shapes(device: str) -> Any:
    """cuDNN's plan for a shape is remembered, and the second call has no other to fall back on."""
    shapes = [(64, 3, 28), (256, 1, 14), (64, 3, 28)]
    return [
        F.conv2d(rand(device, 2, c, n, n), rand(device, 64, c, k, k), padding=k // 2)
        for c, k, n in shapes
    ]


class Block(nn.Module):  # type: ignore[misc]
    """A decoder block in the style of Llama: no biases, so that attention is what is tested."""

    def __init__(self, width: int = 64, heads: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.RMSNorm(width, 1e-5), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 2 * width, False), nn.Linear(2 * width, width, False)

    def forward(self, x: Any, cache: list[Any] | None = None) -> Any:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if cache:
            k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
        if cache is not None:
            cache[:] = k, v
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.silu(self.up(self.norm2(x))))


def attention(name: str, dtype: Any, tolerance: float) -> None:
    def infer(device: str) -> Any:
        with torch.no_grad():
            return Block().to(device, dtype)(rand(device, 2, 24, 64).to(dtype))

    def learn(device: str) -> Any:
        return through(Block().to(dtype), rand(device, 2, 24, 64).to(dtype).requires_grad_())

    part(name, "forward", tolerance, infer)
    part(name, "backward", tolerance, learn)


attention("attention_f32", torch.float32, F32)
attention("attention_f16", torch.float16, F16)
attention("attention_bf16", torch.bfloat16, BF16)


@job("autocast", 2e-2)
def scaled_f16(device: str) -> Any:
    model, x, y = mlp(device), rand(device, 64, 32), ints(device, 8, 64)
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    scaler = torch.amp.GradScaler(device, init_scale=1024.0)
    for _ in range(4):
        optimiser.zero_grad()
        with torch.autocast(device, torch.float16):
            loss = F.cross_entropy(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
    return [loss, *model.parameters()]


@job("decode")
@torch.no_grad()  # type: ignore[untyped-decorator]
def kv_cache(device: str) -> Any:
    embed, block, cache = nn.Embedding(500, 64).to(device), Block().to(device), list[Any]()
    tokens, results = ints(device, 500, 1, 8), []
    for _ in range(6):
        logits = block(embed(tokens), cache)[:, -1] @ embed.weight.T
        best = logits.topk(5)
        tokens = best.indices[:, 1:2]
        results += [best.values, best.indices]
    return results


@job("decode", 0.06)
def multinomial(device: str) -> Any:
    chances = torch.tensor([0.5, 0.25, 0.0, 0.15, 0.1]).to(device)
    draws = [
        torch.multinomial(chances, 20000, True),
        torch.multinomial(chances.expand(20000, 5), 1),
    ]
    return [torch.bincount(draw.flatten(), minlength=5) / 20000 for draw in draws]


@job("random", 0.03)
def moments(device: str) -> Any:
    normal, kept = (
        torch.randn(100000, device=device),
        F.dropout(torch.ones(100000, device=device), 0.25),
    )
    order = torch.randperm(1000, device=device).cpu().sort().values
    return [torch.stack([normal.mean(), normal.std(), kept.mean(), kept.std()]), order]


@job("embedding")
def dense(device: str) -> Any:
    table = nn.Embedding(300, 32, padding_idx=0).to(device)
    return [backward(table(ints(device, 300, n)), table.weight) for n in (50, 4000)]


@job("embedding")
def bag(device: str) -> Any:
    table = nn.EmbeddingBag(300, 32).to(device)
    return backward(table(ints(device, 300, 16, 7)), table.weight)


part(
    "indexing",
    "sort",
    EXACT,
    lambda d: [rand(d, 8, 100).sort(stable=True), rand(d, 20000).sort(stable=True)],
)
part(
    "indexing",
    "unique",
    EXACT,
    lambda d: ints(d, 50, 3000).unique(return_inverse=True, return_counts=True),
)
part(
    "indexing",
    "scatter",
    F32,
    lambda d: rand(d, 40).scatter_add(0, ints(d, 40, 3000), rand(d, 3000)),
)
part("indexing", "mask", EXACT, lambda d: rand(d, 3000)[rand(d, 3000) > 0])
part("indexing", "cumsum", F32, lambda d: rand(d, 20000).cumsum(0))
part(
    "special",
    "jiterator",
    F32,
    lambda d: [rand(d, 99).abs().lgamma(), rand(d, 99).tanh().erfinv(), rand(d, 9).prod()],
)
part("fft", "rfft", F32, lambda d: torch.fft.rfft(rand(d, 4, 400)))
part("fft", "fft2", F32, lambda d: torch.fft.ifft2(rand(d, 2, 16, 24)))
part(
    "fft",
    "stft",
    F32,
    lambda d: rand(d, 2000).stft(256, window=torch.hann_window(256).to(d), return_complex=True),
)


def definite(device: str, *batch: int) -> Any:
    a = torch.randn(*batch, 24, 24)
    return (a @ a.mT / 24 + torch.eye(24)).to(device)


def factors(device: str, factorise: Any, multiply: Any) -> Any:
    """Factors are unique only up to signs, so compare their product, which is made on the host."""
    return multiply(*(factor.cpu() for factor in factorise(definite(device))))


part("linalg", "solve", F32, lambda d: torch.linalg.solve(definite(d), rand(d, 24, 3)))
part("linalg", "inv", F32, lambda d: torch.linalg.inv(definite(d)))
part("linalg", "inv_batched", F32, lambda d: torch.linalg.inv(definite(d, 16)))
part("linalg", "cholesky", F32, lambda d: torch.linalg.cholesky(definite(d)))
part(
    "linalg",
    "triangular",
    F32,
    lambda d: torch.linalg.solve_triangular(definite(d), rand(d, 24, 3), upper=True),
)
part("linalg", "qr", F32, lambda d: factors(d, torch.linalg.qr, lambda q, r: [q @ r, r.abs()]))
part("linalg", "svd", F32, lambda d: factors(d, torch.linalg.svd, lambda u, s, v: [u * s @ v, s]))
part("linalg", "eigh", F32, lambda d: factors(d, torch.linalg.eigh, lambda w, v: [v * w @ v.T, w]))
part(
    "sparse",
    "coo",
    F32,
    lambda d: torch.sparse.mm((rand(d, 60, 50) - 1).relu().to_sparse(), rand(d, 50, 8)),
)
part("sparse", "csr", F32, lambda d: (rand(d, 60, 50) - 1).relu().to_sparse_csr() @ rand(d, 50, 8))


@job("int8", EXACT)
def int_mm(device: str) -> Any:
    a, b = (torch.randint(-64, 64, (32, 64), dtype=torch.int8).to(device) for _ in range(2))
    return torch._int_mm(a, b.T)


@job("graphs")
def replay(device: str) -> Any:
    weight, x, inputs = (
        rand(device, 32, 32),
        rand(device, 8, 32),
        [rand(device, 8, 32) for _ in range(3)],
    )

    def step(x: Any) -> Any:
        return (x @ weight).softmax(1)

    if device == "cpu":
        return [step(each) for each in inputs]
    step(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = step(x)
    results = []
    for each in inputs:
        x.copy_(each)
        graph.replay()
        results.append(y.clone())
    return results


@job("loader")
def pinned_streams(device: str) -> Any:
    data, cuda = torch.utils.data.TensorDataset(torch.randn(256, 64)), device == "cuda"
    total, side = torch.zeros(64, device=device), torch.cuda.Stream() if cuda else None
    for (batch,) in torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=cuda):
        if side:
            assert batch.is_pinned()
            with torch.cuda.stream(side):
                batch = batch.to(device, non_blocking=True)
            torch.cuda.current_stream().wait_event(side.record_event())
            batch.record_stream(torch.cuda.current_stream())
        total += (batch * batch).sum(0)
    return total


@job("compile")
def inductor(device: str) -> Any:
    def function(x: Any, weight: Any) -> Any:
        return F.layer_norm(F.gelu(x @ weight), (48,)).softmax(1)

    x, weight = rand(device, 16, 32, grad=True), rand(device, 32, 48, grad=True)
    return backward(
        (torch.compile(function) if device == "cuda" else function)(x, weight), x, weight
    )


@job("profiler")
def kernel_times(device: str) -> Any:
    x, kind = rand(device, 64, 64), getattr(torch.autograd.DeviceType, device.upper())
    with (
        torch.profiler.profile()
        if device == "cuda"
        else torch.autograd.profiler.profile() as profile
    ):
        y = (x @ x).relu().cpu()
    events = profile.events() if device == "cuda" else profile.function_events
    assert any(event.device_type == kind for event in events), (
        "the profile holds no work of the device"
    )
    return y


@job("save_load", EXACT)
def checkpoint(device: str) -> Any:
    model, other, file = mlp(device), mlp(device), io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    other.load_state_dict(torch.load(file, map_location=device))
    return list(other.half().parameters())


@job("oom")
def recovery(device: str) -> Any:
    x = rand(device, 1000)
    if device == "cuda":
        try:
            torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device=device)
        except torch.OutOfMemoryError:
            torch.cuda.empty_cache()
        else:
            raise AssertionError("twice the device's memory was granted")
    return x + x


@job("expandable")
def grow_and_shrink(device: str) -> Any:
    sums = []
    for millions in (1, 12, 3, 24):
        sums.append(torch.full((millions << 20,), 0.5, device=device).sum())
        if device == "cuda":
            assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
            torch.cuda.empty_cache()
    return sums


@job("nccl")
def data_parallel(device: str) -> Any:
    os.environ.update(NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    with tempfile.TemporaryDirectory() as folder:
        backend = "nccl" if device == "cuda" else "gloo"
        torch.distributed.init_process_group(
            backend, f"file://{folder}/store", rank=0, world_size=1
        )
        x = rand(device, 8, 32, grad=True)
        torch.distributed.all_reduce(x.detach())
        found = through(nn.parallel.DistributedDataParallel(nn.Linear(32, 8, False).to(device)), x)
        torch.distributed.destroy_process_group()
    return found


def main(name: str) -> None:
    for label, tolerance, function in JOBS[name]:
        print(f"{name}: {label}", file=sys.stderr)
        on_both(function, tolerance)


if __name__ == "__main__":
    main(sys.argv[1])
