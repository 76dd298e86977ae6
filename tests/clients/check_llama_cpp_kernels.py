"""All of llama.cpp's kernels, also those that our model doesn't use."""

import os
import subprocess

import harness

LIBRARY = os.environ["LLAMA"] + "/lib/libggml-cuda.so"


def zluda(*arguments: str) -> str:
    """It fails unless every kernel passes."""
    command = [os.environ["ZLUDA_COMMAND"], *arguments, LIBRARY]
    summary = subprocess.check_output(command, text=True).splitlines()[0]
    return summary.removeprefix(f"{LIBRARY}: ").partition(";")[0]


CASES: dict[str, harness.Case] = {
    "check for the CPU": lambda: zluda("check", "--target", "cpu"),
    "compile for gfx1100": lambda: zluda("precompile", "--target", "gfx1100"),
}
# Two cores compile them in a quarter of an hour.
harness.WALL_SECONDS = 3 * 3600
harness.main(CASES, small=["*"])
