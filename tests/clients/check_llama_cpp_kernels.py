"""All of llama.cpp's kernels, also those that our model doesn't use."""

import os

import harness

LIBRARY = os.environ["LLAMA"] + "/lib/libggml-cuda.so"

CASES: dict[str, harness.Case] = {
    "check for the CPU": lambda: harness.every_kernel("check", "cpu", LIBRARY),
    "compile for gfx1100": lambda: harness.every_kernel("precompile", "gfx1100", LIBRARY),
}
# Two cores compile them in a quarter of an hour.
harness.WALL_SECONDS = 3 * 3600
harness.main(CASES, small=["*"])
