"""llama.cpp's CUDA build against its own CPU back end, on SmolLM2-135M."""

import json
import os
import re
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
from llama_tools import LLAMA, OURS, PROMPT, THEIRS, complete, infer, llama, model

FORMATS = ["Q8_0", "Q4_0", "F16"]
TEXT = Path(__file__).parents[2] / "LICENSE-APACHE"


def first_tokens(name: str, *arguments: str) -> str:
    ours, theirs = (complete(name, device, 3, *arguments) for device in (OURS, THEIRS))
    assert ours == theirs and ours.startswith(PROMPT + " "), (ours, theirs)
    return ours


def perplexity(name: str, attention: str) -> str:
    def measure(device: list[str]) -> float:
        options = ["-f", str(TEXT), "-c", "256", "-b", "256", "--chunks", "2", "-fa", attention]
        found = re.search(r"PPL = ([\d.]+)", "".join(infer("perplexity", name, device, *options)))
        assert found, "there is no estimate"
        return float(found[1])

    # Generation uses other kernels than a long text does.
    first_tokens(name, "-fa", attention)
    ours, theirs = measure(OURS), measure(THEIRS)
    figure = f"perplexity {ours:.3f}, against {theirs:.3f} on its CPU back end"
    assert abs(ours / theirs - 1) <= 0.01, figure
    return figure


def speed(name: str) -> str:
    def rate(device: list[str]) -> float:
        threads = str(len(os.sched_getaffinity(0)))
        options = ["-m", str(model(name)), "-p", "0", "-n", "32", "-r", "3", "-t", threads]
        # Logging each launch would take longer than the launch.
        output, _ = llama("bench", *options, *device, "-o", "json", ZLUDA_LOG="")
        return float(max(json.loads(output)[0]["samples_ts"]))

    first_tokens(name)
    ours, theirs = rate(OURS), rate(THEIRS)
    figure = f"{ours:.1f} tokens/s, against {theirs:.1f} on its CPU back end, {harness.machine()}"
    assert ours >= theirs / 4, figure
    return figure


def assemble_for(seconds: float) -> tuple[float, int, int]:
    """Runs ptxas on the library's modules until it has used this much processor time."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        extract = [f"{LLAMA}/bin/cuobjdump", "-xptx", "all", f"{LLAMA}/lib/libggml-cuda.so"]
        subprocess.run(extract, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        modules, start, done = sorted(Path(folder).glob("*.sm_80.ptx")), used(), 0
        while done < len(modules) and used() - start < seconds:
            command = [f"{LLAMA}/bin/ptxas", "-arch=sm_86", str(modules[done])]
            subprocess.run(command, cwd=folder, check=True)
            done += 1
        return used() - start, done, len(modules)


def cold_start() -> str:
    def run(cache: str, log: Path) -> tuple[float, int]:
        start = time.monotonic()
        complete("Q8_0", OURS, 1, ZLUDA_CACHE_DIR=cache, ZLUDA_LOG="info", ZLUDA_LOG_FILE=str(log))
        return time.monotonic() - start, log.read_text().count("compiled `")

    first_tokens("Q8_0")
    with tempfile.TemporaryDirectory() as folder:
        (cold, compiled), (warm, again) = (run(folder, Path(folder, it)) for it in ("1", "2"))
    assert compiled > 0 and again == 0, f"it compiled {compiled} kernels, and then {again}"
    seconds, done, modules = assemble_for(5 * cold)
    figure = (
        f"{cold:.1f} s to the first token with {compiled} kernels to compile, then {warm:.1f} s "
        f"with none; ptxas takes {seconds:.0f} s for {done} of its {modules} modules, "
        + harness.machine()
    )
    assert seconds > 5 * cold, figure
    return figure


CASES: dict[str, harness.Case] = {
    "first tokens": partial(first_tokens, "Q8_0"),
    **{
        f"{name} with flash attention {attention}": partial(perplexity, name, attention)
        for name in FORMATS
        for attention in ("on", "off")
    },
    **{f"speed of {name}": partial(speed, name) for name in FORMATS},
    "cold start": cold_start,
}
harness.main(CASES, small=["first tokens"])
