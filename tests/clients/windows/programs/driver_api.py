"""Runs kernels through the driver API. As a program, it loads them from the file that is named."""

import ctypes
import sys
from ctypes import byref, c_uint32, c_uint64, c_void_p
from pathlib import Path

PTX = """.version 7.0
.target sm_80
.address_size 64
.entry answer(.param .u64 place) {
  .reg .b64 p;
  ld.param.u64 p, [place]; st.global.u32 [p], 42; ret;
}"""
DRIVER = ctypes.CDLL("nvcuda.dll")


def call(name: str, *arguments: object, library: ctypes.CDLL = DRIVER) -> None:
    status = getattr(library, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def check_answer(loader: str, image: object) -> None:
    """The module's kernel `answer` must store 42."""
    context, module, kernel = c_void_p(), c_void_p(), c_void_p()
    place, found = c_uint64(), c_uint32()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call(loader, byref(module), image)
    call("cuModuleGetFunction", byref(kernel), module, b"answer")
    call("cuMemAlloc_v2", byref(place), c_uint64(4))
    arguments = (c_void_p * 1)(ctypes.addressof(place))
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", byref(found), place, c_uint64(4))
    assert found.value == 42


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(PTX)
    check_answer("cuModuleLoad", sys.argv[1].removeprefix("\\\\?\\").encode())
