"""Compares the nvidia-smi on PATH with NVML, while this process holds memory on the last device."""

import ctypes
import os
import re
import subprocess

import pynvml as nvml  # type: ignore[import-not-found]
from agreement import MEBIBYTE, holders, number

TABLE_WIDTH = 91


def smi(arguments: str) -> list[str]:
    return subprocess.check_output(["nvidia-smi", *arguments.split()], text=True).splitlines()


def main() -> None:
    nvml.nvmlInit()
    last = nvml.nvmlDeviceGetCount() - 1
    device = nvml.nvmlDeviceGetHandleByIndex(last)
    name, uuid = nvml.nvmlDeviceGetName(device), nvml.nvmlDeviceGetUUID(device)
    total = nvml.nvmlDeviceGetMemoryInfo(device).total // MEBIBYTE
    release = nvml.nvmlSystemGetDriverVersion()
    assert smi("--query-compute-apps=pid,name") == ["pid, process_name"]

    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    number(cuda.cuCtxCreate_v2, 0, last)
    number(cuda.cuMemAlloc_v2, ctypes.c_size_t(64 * MEBIBYTE))
    held = holders(device)[os.getpid()] // MEBIBYTE

    assert smi("-L")[last:] == [f"GPU {last}: {name} (UUID: {uuid})"]
    assert f"DRIVER version      : {release}" in smi("--version")
    for identity in (last, uuid, nvml.nvmlDeviceGetPciInfo(device).busId):
        assert smi(
            f"-i {identity} --query-gpu=index,gpu_name,memory.total,serial --format=csv"
        ) == [
            "index, name, memory.total [MiB], serial",
            f"{last}, {name}, {total} MiB, [N/A]",
        ]
    bare = "--format=csv,noheader,nounits"
    used, free = map(int, smi(f"--query-gpu=memory.used,memory.free {bare}")[last].split(", "))
    assert used >= 64 and used + free == total
    processes = smi(f"--query-compute-apps=pid,gpu_uuid,used_memory {bare}")
    assert processes == [f"{os.getpid()}, {uuid}, {held}"]

    table = smi("")
    assert {len(line) for line in table[1:]} == {0, TABLE_WIDTH}, table
    assert re.search(rf"Driver Version: {release} +CUDA Version: \d+\.\d ", table[2])
    assert re.search(rf" {last} +N/A +N/A +{os.getpid()} +C +\S*python +{held}MiB", table[-2])

    loop = ["nvidia-smi", "-i", "0", "--query-gpu=index", "-lms", "10"]
    with subprocess.Popen(loop, stdout=subprocess.PIPE, text=True) as running:
        assert running.stdout
        assert [running.stdout.readline() for _ in range(3)] == ["index\n", "0\n", "0\n"]
        running.terminate()


if __name__ == "__main__":
    main()
