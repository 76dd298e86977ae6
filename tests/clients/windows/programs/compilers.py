"""NVRTC and nvJitLink are asked for machine code alone, which runs only if they kept its PTX."""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from driver_api import PTX, call, check_answer

SOURCE = b'extern "C" __global__ void answer(int* place) { *place = 42; }'
OPTIONS = (c_char_p * 1)(b"-arch=sm_86")
PTX_INPUT = 2


def load(pattern: str) -> ctypes.CDLL:
    file = next(Path(sys.argv[1]).glob(f"nvidia/*/bin/{pattern}"))
    os.environ["PATH"] += f";{file.parent}"
    return ctypes.CDLL(str(file))


def check_cubin(library: ctypes.CDLL, getter: str, handle: c_void_p) -> None:
    size = c_size_t()
    call(f"{getter}Size", handle, byref(size), library=library)
    cubin = ctypes.create_string_buffer(size.value)
    call(getter, handle, cubin, library=library)
    check_answer("cuModuleLoadData", cubin)


nvrtc, program = load("nvrtc64_120_0.dll"), c_void_p()
call("nvrtcCreateProgram", byref(program), SOURCE, b"answer.cu", 0, None, None, library=nvrtc)
call("nvrtcCompileProgram", program, 1, OPTIONS, library=nvrtc)
check_cubin(nvrtc, "nvrtcGetCUBIN", program)

linker, link, text = load("nvJitLink_120_0.dll"), c_void_p(), PTX.encode()
call("nvJitLinkCreate", byref(link), 1, OPTIONS, library=linker)
call("nvJitLinkAddData", link, PTX_INPUT, text, c_size_t(len(text)), b"answer", library=linker)
call("nvJitLinkComplete", link, library=linker)
check_cubin(linker, "nvJitLinkGetLinkedCubin", link)
