"""Our NCCL on its own, under PyTorch, and llama.cpp on two devices."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
import llama_tools
from nccl_cases import jobs

MOST_COLD_SECONDS, MOST_WARM_SECONDS = 60, 5
LEAST_SPEED = 0.7
# PyTorch's own store listens on every interface, so `torchrun` gets a network of its own.
PRIVATE = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec"]
PRIVATE += [
    'mount -t sysfs none /sys; PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@"',
    "sh",
]


def output_of(command: list[str], devices: int) -> str:
    done = subprocess.run(
        command, env=jobs.environment(devices), capture_output=True, text=True, errors="replace"
    )
    sys.stderr.write(done.stderr)
    assert done.returncode == 0, done.stderr[-380:]
    assert not harness.warnings(done.stderr), harness.warnings(done.stderr)
    return done.stdout.strip()


def torchrun(name: str) -> str:
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", "-m", "nccl_cases.training"]
    return output_of([*PRIVATE, sys.executable, "-m", "torch.distributed.run", *options, name], 2)


def single_rank() -> None:
    output_of([sys.executable, "-m", "pytorch_cases.jobs", "nccl"], 1)


def speed() -> str:
    ours, gloo = map(float, torchrun("speed").split()[-2:])
    figure = (
        f"{gloo / ours:.2f} of Gloo's speed ({ours * 1e3:.0f} ms against {gloo * 1e3:.0f}), "
        + harness.machine()
    )
    assert gloo / ours >= LEAST_SPEED, figure
    return figure


def start() -> str:
    def seconds(cache: str) -> float:
        begun = time.monotonic()
        jobs.in_processes("start", 2, ZLUDA_CACHE_DIR=cache)
        return time.monotonic() - begun

    with tempfile.TemporaryDirectory() as folder:
        cold, warm = seconds(folder), seconds(folder)
    figure = (
        f"two processes start, run each collective and end in {cold:.1f} s with an empty cache, "
        f"then {warm:.1f} s, {harness.machine()}"
    )
    assert cold <= MOST_COLD_SECONDS and warm <= MOST_WARM_SECONDS, figure
    return figure


def killed_rank() -> None:
    """Without `torchrun`, which would end the other rank itself."""
    with tempfile.TemporaryDirectory() as folder:
        command = jobs.module("training", "death", Path(folder, "store").as_uri())
        commands = [["env", f"RANK={rank}", *command] for rank in range(2)]
        survivor, killed = jobs.run_all(commands, jobs.environment(2, WORLD_SIZE="2"))
    assert killed == -signal.SIGKILL and survivor in (1, -signal.SIGABRT), (survivor, killed)


def split_model(mode: str) -> str:
    """A simulator is slow. For a few tokens, llama.cpp's own CPU back end gives the same text."""
    is_simulated = "ZLUDA_SIM_TARGET" in os.environ
    tokens, one_device = (3, llama_tools.THEIRS) if is_simulated else (16, llama_tools.OURS)
    options = llama_tools.completion(tokens) + ["--split-mode", mode, "--tensor-split", "1,1"]
    ours, log = llama_tools.infer(
        "completion", "Q8_0", llama_tools.OURS, *options, **jobs.environment(2)
    )
    suffix = "_Split" if mode == "row" else ""
    assert all(re.search(rf"CUDA{it}{suffix} model buffer size", log) for it in (0, 1)), log
    alone = llama_tools.complete("Q8_0", one_device, tokens)
    assert ours.strip() == alone, (ours, alone)
    return f"{tokens} tokens as on one device"


PROGRAMS: dict[str, harness.Case] = {
    "PyTorch with one rank": single_rank,
    **{
        name: partial(torchrun, name)
        for name in ("DistributedDataParallel", "FullyShardedDataParallel", "fully_shard")
    },
    **{f"llama.cpp split by {mode}": partial(split_model, mode) for mode in ("layer", "row")},
}
CASES: dict[str, harness.Case] = {
    **{name: job for name, job in jobs.JOBS.items() if "sample" not in name},
    **{name: harness.launching(case) for name, case in PROGRAMS.items()},
    "PyTorch with a killed rank": killed_rank,
    "start": start,
    "all-reduce of 64 MiB": speed,
}
harness.main(CASES, small=["2 ranks in *process*", "llama.cpp *"])
