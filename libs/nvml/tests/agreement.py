"""Compares NVML, through nvidia-ml-py, with the driver. Takes the number of devices."""

import ctypes
import os
import sys
import uuid
from collections.abc import Callable

import pynvml as nvml  # type: ignore[import-not-found]

MEBIBYTE = 1 << 20


def refuses(error: int, function: Callable[..., object], *arguments: object) -> None:
    try:
        function(*arguments)
    except nvml.NVMLError as raised:
        assert raised.value == error, raised
    else:
        raise AssertionError(f"{function} succeeded")


def number(function: Callable[..., int], *arguments: object) -> int:
    answer = ctypes.c_uint64()
    assert function(ctypes.byref(answer), *arguments) == 0
    return answer.value


def text(function: Callable[..., int], *arguments: object) -> bytes:
    answer = ctypes.create_string_buffer(256)
    assert function(answer, *arguments) == 0
    return answer.raw


def holders(device: object) -> dict[int, int]:
    return {it.pid: it.usedGpuMemory for it in nvml.nvmlDeviceGetComputeRunningProcesses(device)}


def compare_device(cuda: ctypes.CDLL, index: int) -> None:
    device = nvml.nvmlDeviceGetHandleByIndex(index)
    name = text(cuda.cuDeviceGetName, 256, index).rstrip(b"\0").decode()
    assert nvml.nvmlDeviceGetName(device) == name
    capability = tuple(number(cuda.cuDeviceGetAttribute, part, index) for part in (75, 76))
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == capability

    identity = f"GPU-{uuid.UUID(bytes=text(cuda.cuDeviceGetUuid, index)[:16])}"
    assert nvml.nvmlDeviceGetUUID(device) == identity
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByUUID(identity)) == index
    address = text(cuda.cuDeviceGetPCIBusId, 256, index).rstrip(b"\0")
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByPciBusId(address)) == index
    assert nvml.nvmlDeviceGetPciInfo(device).busId.lower().endswith(address.decode().lower())

    before = nvml.nvmlDeviceGetMemoryInfo(device)
    assert before.total == number(cuda.cuDeviceTotalMem_v2, index) == before.free + before.used
    assert holders(device) == {}
    number(cuda.cuCtxCreate_v2, 0, index)
    memory = number(cuda.cuMemAlloc_v2, ctypes.c_size_t(256 * MEBIBYTE))
    after = nvml.nvmlDeviceGetMemoryInfo(device, nvml.nvmlMemory_v2)
    assert after.free == number(cuda.cuMemGetInfo_v2, ctypes.byref(ctypes.c_size_t()))
    assert after.used >= before.used + 200 * MEBIBYTE
    ((process, held),) = holders(device).items()
    assert process == os.getpid() and 256 * MEBIBYTE <= held < 400 * MEBIBYTE
    assert cuda.cuMemFree_v2(ctypes.c_uint64(memory)) == 0
    assert holders(device).get(process, 0) <= held - 256 * MEBIBYTE
    if os.environ.get("ZLUDA_BACKEND") == "cpu":
        assert 0 <= nvml.nvmlDeviceGetUtilizationRates(device).gpu <= 100

    (field,) = nvml.nvmlDeviceGetFieldValues(device, [nvml.NVML_FI_DEV_NVLINK_LINK_COUNT])
    assert field.nvmlReturn == nvml.NVML_ERROR_NOT_SUPPORTED
    refuses(nvml.NVML_ERROR_NOT_SUPPORTED, nvml.nvmlDeviceGetMigMode, device)


def compare(count: int) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    assert number(cuda.cuDeviceGetCount) == count
    assert nvml.nvmlSystemGetCudaDriverVersion_v2() == number(cuda.cuDriverGetVersion)
    for index in range(count):
        compare_device(cuda, index)


def main() -> None:
    count = int(sys.argv[1])
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    nvml.nvmlInit()
    del os.environ["CUDA_VISIBLE_DEVICES"]
    assert nvml.nvmlDeviceGetCount() == count
    # One device is the CPU, and two are GPUs, whose virtual memory can't be on the host.
    is_cpu = os.environ.get("ZLUDA_BACKEND") == "cpu"
    assert nvml.nvmlSystemGetDriverVersion().startswith("580." if is_cpu else "550.")
    refuses(nvml.NVML_ERROR_INVALID_ARGUMENT, nvml.nvmlDeviceGetHandleByIndex, count)
    refuses(nvml.NVML_ERROR_INVALID_ARGUMENT, nvml.nvmlDeviceGetName, ctypes.c_void_p(1))
    refuses(nvml.NVML_ERROR_NOT_FOUND, nvml.nvmlDeviceGetHandleByUUID, "GPU-0")

    # NVML has not started CUDA, so a forked child can.
    if (child := os.fork()) == 0:
        compare(count)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    assert holders(nvml.nvmlDeviceGetHandleByIndex(0)) == {}

    nvml.nvmlShutdown()
    refuses(nvml.NVML_ERROR_UNINITIALIZED, nvml.nvmlDeviceGetCount)


if __name__ == "__main__":
    main()
