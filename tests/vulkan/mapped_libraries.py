"""Runs a kernel, then lists the files that the process has mapped."""

import ctypes
import sys
from pathlib import Path

PTX = b".version 7.0\n.target sm_80\n.address_size 64\n.entry empty() { ret; }"

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()


def call(name: str, *arguments: object) -> None:
    if error := driver[name](*arguments):
        sys.exit(f"{name} returned {error}")


call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)
call("cuModuleGetFunction", ctypes.byref(kernel), module, b"empty")
call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
call("cuCtxSynchronize")
rows = (line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines())
print(*sorted({row[5] for row in rows if len(row) == 6}), sep="\n")
