"""The conformance kit, as `build_kit.py` has built it."""

import difflib
import os
from functools import partial
from pathlib import Path

from bench import Bench, Case

# The starts of lines that are not compared.
UNLIKE_LINUX = {
    # It varies each argument of type `int64_t`. On Windows a stride, a `long long`, is one.
    "cublas_arguments": "SgemmStridedBatched -> ",
    "cublaslt_descriptors": 'cublasLtLoggerOpenFile("/dev/null")',
}


def check(program: Path, backend: str, bench: Bench) -> None:
    settings = {"ZLUDA_BACKEND": backend, "ZLUDA_DRAFTS": "never", "TMPDIR": "."}
    found = bench.run(program, env=settings).splitlines()
    expected = program.with_suffix(".expected").read_text().splitlines()
    if start := UNLIKE_LINUX.get(program.stem):
        found, expected = (
            [it for it in of if not it.startswith(start)] for of in (found, expected)
        )
    # cuBLASLt has that descriptor since CUDA 13.
    if program.parts[-3] == "cuda12":
        expected = [it for it in expected if "EmulationDesc" not in it]
    assert found == expected, "\n".join(list(difflib.unified_diff(expected, found, n=0))[2:14])


def cases(bench: Bench) -> dict[str, Case]:
    programs = {
        it.relative_to(bench.folder).with_suffix("").as_posix(): it
        for it in sorted(bench.folder.glob("cuda*/*/*.exe"))
    }
    found: dict[str, Case] = {name: partial(check, it, "cpu") for name, it in programs.items()}
    # A machine without a GPU has Vulkan only if it is given lavapipe. Wine hides `VK_*` from us.
    if "ZLUDA_VULKAN_LIBRARY" in os.environ:
        core = {name: it for name, it in programs.items() if "/core/" in name}
        found |= {f"{name} on vulkan": partial(check, it, "vulkan") for name, it in core.items()}
    return found
