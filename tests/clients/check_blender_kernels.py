"""All of the kernels of Blender's Cycles, for GPUs."""

from functools import partial
from pathlib import Path

import harness
import zstandard


def compile_for(target: str) -> str:
    packed = next(harness.site_packages().glob("bpy/**/kernel_compute_*.ptx.zst"))
    with zstandard.open(packed) as text:
        Path("cycles.ptx").write_bytes(text.read())
    return harness.every_kernel("precompile", target, "cycles.ptx")


harness.WALL_SECONDS = 3600
harness.main({f"compile for {it}": partial(compile_for, it) for it in ("gfx1100", "vulkan")}, ["*"])
