"""Starts the processes of a job, and checks how they end: `jobs NAME...`."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

SECONDS = 300
EVERYTHING = "collectives,children,streams,mistakes"
# Two namespaces with a cable between them, inside a third that keeps their names from the machine.
NETWORK = """
mount -t tmpfs none /run
ip netns add host0 && ip netns add host1
ip link add cable netns host0 type veth peer name cable netns host1
for host in 0 1; do
  ip -n host$host address add 192.0.2.1$host/24 dev cable
  ip -n host$host link set cable up && ip -n host$host link set lo up
done
for host in 0 1; do
  for try in $(seq 100); do
    ip -n host$host link show cable | grep -q "state UP" && break || sleep 0.1
  done
done
exec "$@"
"""


def environment(devices: int, **settings: str) -> dict[str, str]:
    return {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "ZLUDA_CPU_DEVICES": str(devices),
        "ZLUDA_SIM_GPUS": str(devices),
        "NCCL_SOCKET_IFNAME": "lo",
        "GLOO_SOCKET_IFNAME": "lo",
        **settings,
    }


def module(name: str, *arguments: object) -> list[str]:
    loader = os.environ.get("ZLUDA_TEST_LOADER", "").splitlines()
    return [*loader, sys.executable, "-m", f"nccl_cases.{name}", *map(str, arguments)]


def run_all(commands: Sequence[Sequence[str]], settings: Mapping[str, str]) -> list[int]:
    processes = [subprocess.Popen(command, env=settings) for command in commands]
    try:
        return [process.wait(SECONDS) for process in processes]
    finally:
        for process in processes:
            process.kill()


def in_one_process(scenarios: str, size: int) -> None:
    assert run_all([module("ranks", scenarios, size)], environment(size)) == [0]


def in_processes(scenarios: str, size: int, hosts: bool = False, **settings: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = [
            ["ip", "netns", "exec", f"host{rank % 2}"] * hosts
            + module("ranks", scenarios, size, rank, folder)
            for rank in range(size)
        ]
        statuses = run_all(commands, environment(size, **settings))
    assert statuses == [0] * (size - 1) + [-signal.SIGKILL * ("death" in scenarios)], statuses


def in_namespaces(scenarios: str, size: int) -> None:
    private = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", NETWORK, "sh"]
    settings = environment(size, NCCL_SHM_DISABLE="1")
    settings["PATH"] += ":/usr/sbin:/sbin"
    assert run_all([private + module("jobs", "--on-hosts", scenarios, size)], settings) == [0]


PLACES: dict[str, Callable[[str, int], None]] = {
    "one process": in_one_process,
    "processes": in_processes,
    "namespaces": in_namespaces,
}
JOBS: dict[str, Callable[[], None]] = {
    "1 rank": partial(in_processes, "collectives,streams", 1),
    **{
        f"{size} ranks in {place}": partial(run, EVERYTHING, size)
        for size in (2, 4)
        for place, run in PLACES.items()
    },
    "2 ranks, briefly": partial(in_one_process, "start,streams", 2),
    "a sample in one process": partial(in_one_process, "sample,streams,children", 2),
    "a sample in processes": partial(in_processes, "sample,death", 2),
    "3 ranks over TCP": partial(in_processes, EVERYTHING, 3, NCCL_SHM_DISABLE="1"),
    "a killed rank": partial(in_processes, "death", 4),
    "a killed rank in a namespace": partial(in_namespaces, "death", 4),
    "a killed rank, unnoticed": partial(in_processes, "unnoticed_death", 2),
    "unequal counts": partial(in_processes, "mismatch", 2),
}

if __name__ == "__main__":
    if sys.argv[1] == "--on-hosts":
        in_processes(sys.argv[2], int(sys.argv[3]), hosts=True, NCCL_SOCKET_IFNAME="cable")
    else:
        for job in sys.argv[1:]:
            JOBS[job]()
