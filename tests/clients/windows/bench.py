"""What the cases share: the unpacked package, and ways to run it."""

import os
import subprocess
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

HERE = Path(__file__).absolute().parent
SECONDS = 900
# No one code page has all of these letters.
AWKWARD_NAME = "zluda für 日本 Ω"


class Bench:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.scratch = scratch
        with zipfile.ZipFile(folder / "package.zip") as package:
            package.extractall(scratch)
        self.package = next(scratch.iterdir()).rename(scratch / AWKWARD_NAME)
        self.zluda = self.package / "zluda.exe"
        self.probe = folder / "probe/probe.exe"
        os.environ.setdefault("ZLUDA_CACHE_DIR", str(folder / "kernel-cache"))
        os.environ.update(ZLUDA_BACKEND="cpu", PYTHONUSERBASE=str(folder))

    def run(self, *command: str | Path, env: Mapping[str, str] = {}, status: int = 0) -> str:
        return output_of([self.zluda, "run", "--", *command], env, status)

    def launching(self, *command: str | Path, env: Mapping[str, str] = {}) -> str:
        """Fails unless kernels ran, since some programs fall back on their own code in silence."""
        log = Path("launches.log").absolute()
        logging = {"ZLUDA_LOG": "warn,launch=trace", "ZLUDA_LOG_FILE": str(log)}
        output = self.run(*command, env={**logging, **env})
        assert b"[TRACE launch]" in log.read_bytes(), "it launched no kernel on our device"
        return output


Case = Callable[[Bench], None]


def output_of(command: str | list[str | Path], env: Mapping[str, str] = {}, status: int = 0) -> str:
    done = subprocess.run(
        command,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=SECONDS,
    )
    said = f"{done.stdout[-1000:]}\n{done.stderr[-2000:]}"
    assert done.returncode == status, f"status {done.returncode:#x}\n{said}"
    return done.stdout
