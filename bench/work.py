#!/usr/bin/env python3
"""Everyday GPU work, timed through us and in the best native way on the same device.

Each job runs in a process of its own and checks its result on the host. This Python needs NumPy,
SciPy, CuPy, JAX, Triton and PyTorch, or those of them that the chosen jobs use.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

PASSES, LEAST_SECONDS = 5, 0.1
# How a job runs: on the CUDA driver that it finds, with Triton's PTX for our capability there, or
# on the host with no CUDA.
CUDA, SAME_PTX, HOST = "cuda", "same-ptx", "host"
OUR_CAPABILITY = (8, 6)


class Bench:
    """What a job's process works with. On the host, `arrays` is NumPy."""

    def __init__(self, way: str) -> None:
        import numpy

        self.way, self.np, self.rng = way, numpy, numpy.random.default_rng(1)

    @property
    def arrays(self) -> Any:
        if self.way == HOST:
            return self.np
        import cupy

        return cupy

    def put(self, array: Any) -> Any:
        return self.arrays.array(array)

    def get(self, array: Any) -> Any:
        return array if self.way == HOST else array.get()

    def normal(self, *shape: int) -> Any:
        return self.rng.standard_normal(shape, "float32")

    def expect(self, found: Any, wanted: Any, atol: float = 0, rtol: float = 1e-7) -> None:
        self.np.testing.assert_allclose(found, wanted, atol=atol, rtol=rtol)

    def time(self, work: Callable[[], object], wait: Callable[[], object] | None = None) -> int:
        """Tells the parent the times, and is timed only when that says so. Gives the runs made."""
        wait = wait or (int if self.way == HOST else self.arrays.cuda.Device().synchronize)

        def once() -> float:
            start = time.perf_counter()
            work()
            wait()
            return time.perf_counter() - start

        def tell(seconds: float) -> None:
            print(f"time {seconds}", flush=True)
            sys.stdin.readline()

        tell(once())
        times: list[float] = []
        while len(times) < PASSES or sum(times) < LEAST_SECONDS:
            times.append(once())
        tell(min(times))
        return 1 + len(times)


def product(bench: Bench, dtype: str, n: int, rows: int = 0) -> None:
    a, b = (bench.normal(size, n).astype(dtype) for size in (rows or n, n))
    # The host's tuned library has no halves.
    held = "float32" if dtype == "float16" and bench.way == HOST else dtype
    x, y = bench.put(a.astype(held)), bench.put(b.astype(held))
    bench.time(lambda: x @ y)
    wanted = a[:1].astype("float64") @ b.astype("float64")
    bench.expect(bench.get((x @ y)[:1]), wanted, 0.3 if dtype == "float16" else 1e-2)


def on_array(
    f: Callable[[Any, Any], Any], n: int = 1 << 26, dtype: str = "float32", rtol: float = 1e-3
) -> Callable[[Bench], None]:
    """The job of a function that takes NumPy or CuPy, and an array."""

    def job(bench: Bench) -> None:
        a = bench.rng.random(n).astype(dtype)
        x, arrays = bench.put(a), bench.arrays
        bench.time(lambda: f(arrays, x))
        bench.expect(bench.get(f(arrays, x)), f(bench.np, a), 1e-3, rtol)

    return job


def solve(m: Any, a: Any) -> Any:
    return m.linalg.solve(a.reshape(2048, 2048) + 99 * m.eye(2048), a[:2048])


def spmv(bench: Bench) -> None:
    import scipy.sparse

    n, rng = 1 << 20, bench.rng
    parts = rng.random(16 * n, "float32"), rng.integers(0, n, 16 * n), bench.np.arange(n + 1) * 16
    x = a = scipy.sparse.csr_matrix(parts, (n, n))
    if bench.way != HOST:
        import cupyx.scipy.sparse

        x = cupyx.scipy.sparse.csr_matrix(a)
    v = rng.random(n, "float32")
    y = bench.put(v)
    bench.time(lambda: x @ y)
    bench.expect(bench.get(x @ y), a @ v, rtol=1e-3)


def random(bench: Bench) -> None:
    source = bench.rng if bench.way == HOST else bench.arrays.random
    bench.time(lambda: source.standard_normal(1 << 26, dtype="float32"))
    bench.expect(bench.get(source.standard_normal(1 << 20)).std(), 1, 0.01)


def upload(bench: Bench) -> None:
    a = bench.rng.random(1 << 26, "float32")
    x = bench.arrays.empty_like(a)
    bench.time(partial(bench.np.copyto, x, a) if bench.way == HOST else partial(x.set, a))
    assert (bench.get(x) == a).all()


def download(bench: Bench) -> None:
    a = bench.rng.random(1 << 26, "float32")
    x, out = bench.put(a), bench.np.zeros_like(a)
    bench.time(partial(bench.np.copyto, out, x) if bench.way == HOST else partial(x.get, out=out))
    assert (out == a).all()


def small_steps(bench: Bench) -> None:
    x = bench.arrays.ones(1000)

    def work() -> None:
        for _ in range(1000):
            assert float((x + 1).sum()) == 2000

    bench.time(work)


def graph(bench: Bench) -> None:
    arrays = bench.arrays
    x = arrays.zeros(4096, "float32")

    def steps() -> None:
        for _ in range(1000):
            arrays.add(x, 1, out=x)

    steps()
    if bench.way == HOST:
        runs = bench.time(steps)
    else:
        arrays.cuda.Device().synchronize()
        with arrays.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            steps()
            runs = bench.time(partial(stream.end_capture().launch, stream), stream.synchronize)
    assert float(x[7]) == 1000 * (1 + runs)


class Tensor:
    """What Triton needs of a tensor of 16-bit floats. `values` are its own, as f32 on the host."""

    def __init__(self, bench: Bench, dtype: str, *shape: int) -> None:
        import torch

        self.bench, self.dtype = bench, getattr(torch, dtype)
        rounded = torch.from_numpy(bench.normal(*shape)).to(self.dtype)
        self.values = rounded.float().numpy()
        self.bits = bench.put(rounded.view(torch.int16).numpy())

    def data_ptr(self) -> int:
        return int(self.bits.data.ptr)

    def get(self, index: object) -> Any:
        import torch

        return torch.from_numpy(self.bits[index].get()).view(self.dtype).float().numpy()


def triton_kernels(way: str) -> Any:
    import triton
    import work_triton

    if way == SAME_PTX:
        from triton.backends.nvidia.compiler import CUDABackend

        triton.runtime.driver.active.get_device_capability = lambda *_: OUR_CAPABILITY
        # The driver loads PTX wherever it loads a cubin.
        CUDABackend.make_cubin = lambda _, ptx, *__: ptx.encode() + b"\0"
    return work_triton


def triton_matmul(
    bench: Bench, dtype: str, tile: tuple[int, int, int], warps: int, stages: int
) -> None:
    n = 4096
    if bench.way == HOST:
        return product(bench, "float32", n)
    a, b, c = (Tensor(bench, dtype, n, n) for _ in "abc")
    kernel = triton_kernels(bench.way).matmul[n // tile[0], n // tile[1]]
    bench.time(lambda: kernel(a, b, c, n, *tile, num_warps=warps, num_stages=stages))
    rows = slice(None, None, 67)
    bench.expect(c.get(rows), a.values[rows] @ b.values, 0.05, 1e-3 if dtype == "float16" else 8e-3)


def triton_attention(bench: Bench, dtype: str, tile: tuple[int, int], warps: int) -> None:
    n, heads, np = 2048, 32, bench.np

    def on_host(q: Any, k: Any, v: Any) -> Any:
        weights = np.exp(q @ k.T / 8)
        return weights @ v / weights.sum(1, keepdims=True)

    if bench.way == HOST:
        inputs = bench.normal(heads, 3, n, 64)
        bench.time(lambda: [on_host(*head) for head in inputs])
        return
    q, k, v, out = (Tensor(bench, dtype, heads, n, 64) for _ in "qkvo")
    kernel = triton_kernels(bench.way).attention[n // tile[0], heads]
    bench.time(lambda: kernel(q, k, v, out, n, *tile, num_warps=warps, num_stages=2))
    bench.expect(out.get(5), on_host(q.values[5], k.values[5], v.values[5]), 0.01)


def on_jax(f: Callable[..., Any], *shapes: tuple[int, ...]) -> Callable[[Bench], None]:
    """The job of a function that takes JAX, and arrays of these shapes."""

    def job(bench: Bench) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if bench.way == HOST:
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax

        host = [bench.normal(*shape) / 8 for shape in shapes]
        on_cpu, on_device = (
            jax.device_put(host, jax.devices(kind)[0])
            for kind in ("cpu", "cpu" if bench.way == HOST else "gpu")
        )
        compiled = jax.jit(partial(f, jax))
        bench.time(lambda: compiled(*on_device).block_until_ready(), int)
        bench.expect(compiled(*on_device), compiled(*on_cpu), 0.02, 0.02)

    return job


JOBS: dict[str, Callable[[Bench], None]] = {
    "gemm_f32": lambda it: product(it, "float32", 4096),
    "gemm_f16": lambda it: product(it, "float16", 4096),
    "gemm_f64": lambda it: product(it, "float64", 4096),
    "gemv_f16": lambda it: product(it, "float16", 16384, 1),
    "elementwise": on_array(lambda m, a: m.tanh(a) * m.exp(-a * a) + 1),
    "total": on_array(lambda m, a: a.sum(), 1 << 28),
    "row_sums": on_array(lambda m, a: a.reshape(-1, 1024).sum(1)),
    "cumsum": on_array(lambda m, a: m.cumsum(a), dtype="float64"),
    "sort": on_array(lambda m, a: m.sort(a), 1 << 24),
    "select": on_array(lambda m, a: a[a > 0.5]),
    "histogram": on_array(lambda m, a: m.bincount((a * 200).astype("int32"))),
    "fft": on_array(lambda m, a: m.fft.fft(a.reshape(-1, 4096)), 1 << 24, "complex64", 1e-2),
    "solve": on_array(solve, 1 << 22, "float64"),
    "spmv": spmv,
    "random": random,
    "upload": upload,
    "download": download,
    "small_steps": small_steps,
    "graph": graph,
    "triton_matmul": lambda it: triton_matmul(it, "float16", (128, 128, 32), 8, 2),
    "triton_matmul_bf16": lambda it: triton_matmul(it, "bfloat16", (128, 128, 32), 8, 2),
    "triton_matmul_64x128": lambda it: triton_matmul(it, "float16", (64, 128, 64), 4, 3),
    "triton_attention": lambda it: triton_attention(it, "float16", (64, 64), 4),
    "triton_attention_bf16": lambda it: triton_attention(it, "bfloat16", (64, 64), 4),
    "triton_attention_128x32": lambda it: triton_attention(it, "float16", (128, 32), 8),
    "jax_softmax": on_jax(lambda jax, x: jax.nn.softmax(x), (16384, 4096)),
    "jax_mlp": on_jax(
        lambda jax, x, a, b: jax.nn.gelu(x @ a) @ b, (4096, 1024), (1024, 4096), (4096, 1024)
    ),
    "jax_conv": on_jax(
        lambda jax, x, w: jax.lax.conv(x, w, (1, 1), "SAME"), (32, 64, 56, 56), (64, 64, 3, 3)
    ),
}


@dataclass
class Result:
    first_s: float = 0
    best_ms: float = 0
    failure: str = ""


class Process:
    """A job's process, with caches of its own. It stops before and after its timed passes."""

    def __init__(self, command: list[str], settings: dict[str, str], timeout: float) -> None:
        self.folder, self.timeout, self.result = tempfile.TemporaryDirectory(), timeout, Result()
        caches = ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "ZLUDA_CACHE_DIR", "CUDA_CACHE_PATH")
        environment = os.environ | settings | dict.fromkeys(caches, self.folder.name)
        self.log, pipe = Path(self.folder.name, "log"), subprocess.PIPE
        with self.log.open("w") as log:
            self.child = subprocess.Popen(
                command, env=environment, stdin=pipe, stdout=pipe, stderr=log, bufsize=0
            )

    def resume(self) -> None:
        assert self.child.stdin
        try:
            self.child.stdin.write(b"\n")
        except BrokenPipeError:
            pass

    def next_time(self) -> float:
        """Gives 0 once the process has ended."""

        def give_up() -> None:
            self.result.failure = f"no result in {self.timeout:g} s"
            self.child.kill()

        alarm = threading.Timer(self.timeout, give_up)
        alarm.start()
        try:
            for line in self.child.stdout or []:
                if line.startswith(b"time "):
                    return float(line.split()[1])
            self.child.wait()
            return 0
        finally:
            alarm.cancel()

    def finish(self) -> None:
        self.next_time()
        if self.child.returncode and not self.result.failure:
            lines = self.log.read_text(errors="replace").strip().splitlines()
            telling = [line for line in lines[:-2] if "zluda" in line][:2] + lines[-2:]
            words = " | ".join(line[:220] for line in telling)
            self.result.failure = f"exit {self.child.returncode}: {words}"
        self.folder.cleanup()


def measure(names: list[str], options: argparse.Namespace) -> dict[str, dict[str, Result]]:
    """The processes set up and check side by side, but each is timed alone."""
    processes = []
    for name in names:
        ours = dict(it.split("=", 1) for it in options.set) | {"ZLUDA_BACKEND": options.device}
        sides: list[tuple[str, list[str], str, dict[str, str]]] = [
            ("native", [], HOST if options.device == "cpu" else CUDA, {}),
            ("ours", [options.zluda, "run", "--"], CUDA, ours),
        ]
        if name.startswith("triton") and options.device != "cpu":
            sides.append((SAME_PTX, [], SAME_PTX, {}))
        for side, launcher, way, settings in sides:
            command = [*launcher, sys.executable, __file__, "--one", way, name]
            processes.append((name, side, Process(command, settings, options.timeout)))
    for *_, process in processes:
        process.result.first_s = process.next_time()
    for *_, process in processes:
        process.resume()
        process.result.best_ms = process.next_time() * 1e3
    for *_, process in processes:
        process.resume()
    results: dict[str, dict[str, Result]] = {name: {} for name in names}
    for name, side, process in processes:
        process.finish()
        results[name][side] = process.result
    return results


def describe(sides: dict[str, Result]) -> str:
    if failures := [f"{side}: {it.failure}" for side, it in sides.items() if it.failure]:
        return f"FAILED {'; '.join(failures)}"
    native, ours = sides["native"], sides["ours"]
    text = f"{native.best_ms:.3f} ms against our {ours.best_ms:.3f}"
    text += f", speed {native.best_ms / ours.best_ms:.3f}"
    if same := sides.get(SAME_PTX):
        text += f"; the same PTX {same.best_ms:.3f} ms, speed {same.best_ms / ours.best_ms:.3f}"
    return f"{text}; first call {native.first_s:.1f} s against our {ours.first_s:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("zluda", help="the path of the `zluda` command")
    add("names", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)} (default: all)")
    add("--device", choices=["vulkan", "cpu"], default="vulkan", help="an NVIDIA GPU, or the CPU")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a variable for our side")
    add("--together", type=int, default=max(1, (os.cpu_count() or 1) // 3), metavar="N")
    add("--timeout", type=float, default=120, metavar="S", help="seconds for each stage of a job")
    add("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in JOBS]:
        parser.error(f"no such job: {', '.join(unknown)}")
    if options.together < 1 or not all("=" in it for it in options.set):
        parser.error("--together takes a positive number, and --set takes NAME=VALUE")
    names, results = options.names or list(JOBS), {}
    for start in range(0, len(names), options.together):
        for name, sides in measure(names[start : start + options.together], options).items():
            print(f"{name}: {describe(sides)}", flush=True)
            results[name] = sides
    if options.json:
        options.json.write_text(json.dumps(results, default=asdict, indent=1) + "\n")
    ran = [it for it in results.values() if not any(side.failure for side in it.values())]
    speeds = [it["native"].best_ms / it["ours"].best_ms for it in ran]
    mean = statistics.geometric_mean(speeds) if speeds else 0
    print(f"{len(ran)} of {len(results)} ran; geometric mean {mean:.3f}")
    return int(len(ran) < len(results))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        JOBS[sys.argv[3]](Bench(sys.argv[2]))
    else:
        sys.exit(main())
