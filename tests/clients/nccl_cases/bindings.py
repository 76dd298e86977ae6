"""NCCL and the driver through ctypes."""

import contextlib
import ctypes
import struct
from collections.abc import Callable, Iterator
from ctypes import byref, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any

CUDA, NCCL = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnccl.so.2")
INVALID_ARGUMENT, INVALID_USAGE, REMOTE_ERROR, IN_PROGRESS = 4, 5, 6, 7
SUM, PRODUCT, GREATEST, LEAST, AVERAGE = range(5)


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_ubyte * 128)]


def cu(name: str, *arguments: object) -> None:
    status = getattr(CUDA, f"cu{name}")(*arguments)
    assert status == 0, f"cu{name} gave {status}"


def nccl(name: str, *arguments: object, gives: int = 0) -> None:
    status = getattr(NCCL, f"nccl{name}")(*arguments)
    assert status == gives, f"nccl{name} gave {status}"


def made(name: str, *arguments: object) -> c_void_p:
    """What a function of the driver writes to its first argument."""
    handle = c_void_p()
    cu(name, byref(handle), *arguments)
    return handle


@contextlib.contextmanager
def group() -> Iterator[None]:
    nccl("GroupStart")
    yield
    nccl("GroupEnd")


def e4m3(value: float) -> bytes:
    """For a value that the format holds exactly."""
    (bits,) = struct.unpack("H", struct.pack("e", value / 256))
    return bytes([bits >> 8 & 0x80 | bits >> 7 & 0x7F])


@dataclass(frozen=True)
class Type:
    number: int
    name: str
    encode: Callable[[Any], bytes]

    @property
    def size(self) -> int:
        return len(self.encode(0))

    @property
    def is_float(self) -> bool:
        return "f" in self.name


PLAIN = zip("i8 u8 i32 u32 i64 u64 f16 f32 f64".split(), "bBiIqQefd", strict=True)
ENCODERS: dict[str, Callable[[Any], bytes]] = {
    **{name: partial(struct.pack, letter) for name, letter in PLAIN},
    "bf16": lambda value: struct.pack("f", value)[2:],
    "f8e4m3": e4m3,
    "f8e5m2": lambda value: struct.pack("e", value)[1:],
}
TYPES = {name: Type(index, name, ENCODERS[name]) for index, name in enumerate(ENCODERS)}


class Rank:
    """A device with a stream, a communicator, and buffers that last until the next `reset`."""

    def __init__(self, device: int) -> None:
        cu("Init", 0)
        self.context = made("DevicePrimaryCtxRetain", device)
        self.enter()
        self.stream, self.communicator = made("StreamCreate", 1), c_void_p()
        self.buffers: list[c_void_p] = []

    def enter(self) -> None:
        cu("CtxSetCurrent", self.context)

    def ask(self, name: str) -> int:
        answer = c_int()
        nccl(f"Comm{name}", self.communicator, byref(answer))
        return answer.value

    def call(self, name: str, *arguments: object, gives: int = 0) -> None:
        nccl(name, *arguments, self.communicator, self.stream, gives=gives)

    def upload(self, data: bytes) -> c_void_p:
        self.enter()
        self.buffers.append(buffer := made("MemAlloc_v2", c_size_t(len(data))))
        cu("MemcpyHtoDAsync_v2", buffer, data, c_size_t(len(data)), self.stream)
        return buffer

    def download(self, buffer: c_void_p, size: int) -> bytes:
        self.enter()
        data = ctypes.create_string_buffer(size)
        cu("MemcpyDtoHAsync_v2", data, buffer, c_size_t(size), self.stream)
        cu("StreamSynchronize", self.stream)
        return data.raw

    def reset(self) -> None:
        self.enter()
        while self.buffers:
            cu("MemFree_v2", self.buffers.pop())
