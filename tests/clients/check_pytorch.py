"""conda-forge's CUDA build of PyTorch, against its own CPU back end."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
from pytorch_cases import jobs, models, speed

LEAST_SPEED = 0.5
MOST_COMPILE_SECONDS = 5


def run(module: str, argument: str, **settings: str) -> str:
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    # As in an activated environment, where Triton finds ptxas.
    settings["PATH"] = os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)])
    done = subprocess.run(
        [sys.executable, "-m", f"pytorch_cases.{module}", argument],
        env={**os.environ, "PYTHONPATH": path, **settings},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-380:]
    assert not harness.warnings(done.stderr), harness.warnings(done.stderr)
    return done.stdout


def job(name: str) -> None:
    run("jobs", name, **jobs.ENVIRONMENTS.get(name, {}))


def first_run() -> str:
    def seconds(cache: str) -> float:
        start = time.monotonic()
        run("jobs", "mlp", ZLUDA_CACHE_DIR=cache)
        return time.monotonic() - start

    with tempfile.TemporaryDirectory() as folder:
        first, second = seconds(folder), seconds(folder)
    figure = (
        f"`mlp` takes {first:.1f} s with an empty cache, then {second:.1f} s, {harness.machine()}"
    )
    assert first - second <= MOST_COMPILE_SECONDS, figure
    return figure


def timed(name: str) -> str:
    ours, theirs = map(float, run("speed", name).split())
    figure = (
        f"{theirs / ours:.2f} of its CPU back end ({ours * 1e3:.0f} ms against "
        f"{theirs * 1e3:.0f}), {harness.machine()}"
    )
    assert theirs / ours >= LEAST_SPEED, figure
    return figure


def work(worker: harness.Worker) -> None:
    programs: dict[str, harness.Case] = {
        **{f"job/{name}": partial(job, name) for name in jobs.JOBS},
        **{f"model/{name}": case for name, case in models.CASES.items()},
        **{f"speed of {name}": partial(timed, name) for name in speed.JOBS},
        "first run": first_run,
    }
    worker.run({name: harness.launching(case) for name, case in programs.items()})
    if worker.may_want("op/"):
        from pytorch_cases import operators

        worker.run(dict(operators.cases()))


harness.supervise(work, small=[f"job/{it}" for it in ("mlp", "resnet", "rnn", "attention_f16")])
