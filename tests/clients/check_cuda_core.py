"""Each way in which cuda.core builds and launches code."""

import ctypes
from functools import partial
from typing import Any

import harness
import numpy as np
from cuda import core

COUNT = 1000
SCALE = """
template <class T> __global__ void scale(T* x, T by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * by + 1;
}"""
CALLER = """
__device__ float affine(float x, float by);
extern "C" __global__ void scale(float* x, float by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = affine(x[i], by);
}"""
CALLED = "__device__ float affine(float x, float by) { return x * by + 1; }"
REVERSE = """
#include <cooperative_groups.h>
extern "C" __global__ void reverse(float* x, int n) {
    auto grid = cooperative_groups::this_grid();
    float mine = x[n - 1 - grid.thread_rank()];
    grid.sync();
    x[grid.thread_rank()] = mine;
}"""


def device() -> Any:
    found = core.Device()
    found.set_current()
    return found


def build(source: str, kind: str, names: tuple[str, ...] = (), **options: Any) -> Any:
    settings = core.ProgramOptions(arch=f"sm_{device().arch}", **options)
    return core.Program(source, "c++", settings).compile(kind, name_expressions=names)


def pinned(count: int) -> tuple[Any, Any]:
    buffer = core.LegacyPinnedMemoryResource().allocate(4 * count)
    values = np.ctypeslib.as_array((ctypes.c_float * count).from_address(int(buffer.handle)))
    values[:] = np.arange(count)
    return buffer, values


def launch_scale(stream: Any, kernel: Any, buffer: Any) -> None:
    config = core.LaunchConfig(grid=8, block=128)
    core.launch(stream, config, kernel, buffer, np.float32(3), np.int32(COUNT))


def check_scale(kernel: Any) -> None:
    stream = device().create_stream()
    host, values = pinned(COUNT)
    buffer = device().allocate(host.size, stream=stream)
    buffer.copy_from(host, stream=stream)
    launch_scale(stream, kernel, buffer)
    buffer.copy_to(host, stream=stream)
    stream.sync()
    np.testing.assert_array_equal(values, np.arange(COUNT) * 3 + 1)


def template(kind: str) -> Any:
    return build(SCALE, kind, ("scale<float>",)).get_kernel("scale<float>")


def linked(kind: str) -> None:
    option: dict[str, Any] = {"link_time_optimization": True} if kind == "ltoir" else {}
    units = [build(it, kind, relocatable_device_code=True, **option) for it in (CALLER, CALLED)]
    options = core.LinkerOptions(arch=f"sm_{device().arch}", **option)
    check_scale(core.Linker(*units, options=options).link("cubin").get_kernel("scale"))


def graph() -> None:
    kernel, stream = template("cubin"), device().create_stream()
    buffer, values = pinned(COUNT)
    builder = device().create_graph_builder().begin_building()
    launch_scale(builder, kernel, buffer)
    executable = builder.end_building().complete()
    for _ in range(2):
        executable.launch(stream)
    stream.sync()
    np.testing.assert_array_equal(values, np.arange(COUNT) * 9 + 4)


def cooperative() -> None:
    headers = harness.site_packages() / "nvidia/cu13/include"
    code = build(REVERSE, "cubin", std="c++17", include_path=[str(headers), str(headers / "cccl")])
    stream = device().create_stream()
    buffer, values = pinned(128)
    config = core.LaunchConfig(grid=2, block=64, is_cooperative=True)
    core.launch(stream, config, code.get_kernel("reverse"), buffer, np.int32(128))
    stream.sync()
    np.testing.assert_array_equal(values, np.arange(128)[::-1])


CASES: dict[str, harness.Case] = {
    "ptx": lambda: check_scale(template("ptx")),
    "cubin": lambda: check_scale(template("cubin")),
    **{f"link {kind}": partial(linked, kind) for kind in ("ptx", "cubin", "ltoir")},
    "graph": graph,
    "cooperative": cooperative,
}
harness.main(CASES, small=["*"])
