"""Runs llama.cpp's programs on SmolLM2-135M."""

import os
import re
import subprocess
from pathlib import Path

import harness

LLAMA, MODELS = Path(os.environ["LLAMA"]), Path(os.environ["MODELS"])
PROMPT = "The capital of France is"
OURS, THEIRS = ["-ngl", "99"], ["-ngl", "0", "--device", "none"]


def model(name: str) -> Path:
    """Quantising needs a driver, so it can't be part of the set-up."""
    original, file = MODELS / "F16.gguf", Path(f"{name}.gguf")
    if name != "F16" and not file.exists():
        llama("quantize", str(original), "partial.gguf", name)
        Path("partial.gguf").rename(file)
    return original if name == "F16" else file


def llama(tool: str, *arguments: str, **settings: str) -> tuple[str, str]:
    command = [str(LLAMA / f"bin/llama-{tool}"), *arguments]
    done = subprocess.run(
        command, env={**os.environ, **settings}, capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0, f"{command}: {done.stderr[-2000:]}"
    return done.stdout, done.stderr


def infer(
    tool: str, name: str, device: list[str], *arguments: str, **settings: str
) -> tuple[str, str]:
    options = ["-m", str(model(name)), "--no-warmup", "--fit", "off", *device, *arguments]
    output, log = llama(tool, *options, **settings)
    if device == OURS:
        # It would quietly use its own back end if ours failed to start.
        assert re.search(r"offloaded (\d+)/\1 layers to GPU", log), log
        assert "CUDA0 model buffer size" in log and not harness.warnings(log), log
    return output, log


def completion(tokens: int) -> list[str]:
    return ["-p", PROMPT, "-n", str(tokens), "-c", "256", "--temp", "0", "-no-cnv"]


def complete(name: str, device: list[str], tokens: int, *arguments: str, **settings: str) -> str:
    return infer("completion", name, device, *completion(tokens), *arguments, **settings)[0].strip()
