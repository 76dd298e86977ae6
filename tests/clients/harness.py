"""Runs a client's cases for `cargo xtask clients`, and writes their results to the journal.

The cases run in a worker process. When one crashes, hangs or spoils the context, it fails alone,
and a new worker goes on with the next.
"""

import argparse
import contextlib
import ctypes
import faulthandler
import fnmatch
import os
import re
import signal
import subprocess
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# A case raises if it fails, and may return a figure for the compatibility page.
Case = Callable[[], str | None]

# The driver logs its launches to the same file.
JOURNAL = Path(os.environ["ZLUDA_LOG_FILE"])
# The limit on processor time is the usual one, since it doesn't depend on the machine's load.
CPU_SECONDS = 240
WALL_SECONDS = 900
CUDA_ERROR_ILLEGAL_ADDRESS = 700
RESTART = 75


def note(*fields: str) -> None:
    line = "\t".join(" ".join(field.split())[:400] for field in fields)
    with JOURNAL.open("a") as journal:
        journal.write(line + "\n")
    if fields[0] in ("ok", "FAIL", "skip"):
        print(line, file=sys.__stdout__, flush=True)


def entries() -> list[list[str]]:
    with JOURNAL.open(errors="replace") as journal:
        lines = [line.rstrip("\n").split("\t") for line in journal if not line.startswith("[")]
    return [line for line in lines if line[0] in ("run", "start", "ok", "FAIL", "skip")]


class Worker:
    """Says which cases are still to run, and records how they end."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self.verdicts: dict[str, str] = {}
        for kind, name, *_ in entries():
            if kind == "run":
                self.verdicts = {k: v for k, v in self.verdicts.items() if v != "FAIL"}
            elif kind != "start":
                self.verdicts[name] = kind

    def wants(self, name: str) -> bool:
        matches = any(fnmatch.fnmatchcase(name, pattern) for pattern in self.patterns)
        return matches and " ".join(name.split()) not in self.verdicts

    def may_want(self, prefix: str) -> bool:
        """Whether a name that starts so could match, which spares loading the others."""
        starts = (re.split(r"[*?\[]", pattern)[0] for pattern in self.patterns)
        return any(prefix.startswith(start) or start.startswith(prefix) for start in starts)

    def start(self, name: str) -> None:
        note("start", name)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        faulthandler.dump_traceback_later(WALL_SECONDS, exit=True, file=2)

    def end(self, verdict: str, name: str, remark: str = "") -> None:
        note(verdict, name, remark)
        # Errors from here on stay with the context, and would fail every later case.
        if ctypes.CDLL("libcuda.so.1").cuCtxSynchronize() >= CUDA_ERROR_ILLEGAL_ADDRESS:
            os._exit(RESTART)

    def run(self, cases: Mapping[str, Case]) -> None:
        for name in filter(self.wants, cases):
            self.start(name)
            try:
                figure = cases[name]()
            except Exception as error:
                traceback.print_exc()
                self.end("FAIL", name, f"{type(error).__name__}: {error}")
            else:
                self.end("ok", name, figure or "")


def run_worker() -> int:
    """Gives its status, and leaves none of its children behind."""
    worker = subprocess.Popen([sys.executable, *sys.argv, "--worker"], process_group=0)
    try:
        return worker.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)


def supervise(work: Callable[[Worker], None], small: Sequence[str]) -> None:
    """The `small` cases are those for a simulated device."""
    parser = argparse.ArgumentParser()
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--worker", action="store_true")
    arguments = parser.parse_args()
    if arguments.worker:
        work(Worker(arguments.patterns or (small if arguments.small else ["*"])))
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    note("run", time.ctime())
    while status := run_worker():
        kind, name, *_ = entries()[-1]
        ending = signal.Signals(-status).name if status < 0 else f"status {status}"
        if kind == "start":
            timed_out = status == -signal.SIGPROF
            note("FAIL", name, "it ran out of time" if timed_out else f"it ended with {ending}")
        elif status != RESTART:
            sys.exit(f"the worker ended with {ending} outside any case")


def main(cases: Sequence[Case] | Mapping[str, Case], small: Sequence[str]) -> None:
    named = cases if isinstance(cases, Mapping) else {case.__name__: case for case in cases}
    supervise(lambda worker: worker.run(named), small)


def launching(case: Case) -> Case:
    """The case, failing if it launches no kernel. A suite's own cases need not."""

    def checked() -> str | None:
        with JOURNAL.open(errors="replace") as journal:
            journal.seek(0, os.SEEK_END)
            figure = case()
            has_launched = any(line.startswith("[TRACE launch]") for line in journal)
        assert has_launched, "it launched no kernel on our device"
        return figure

    return checked


def every_kernel(verb: str, target: str, file: str) -> str:
    """Runs `zluda` on a file, which fails unless every kernel passes. Gives its summary."""
    command = [os.environ["ZLUDA_COMMAND"], verb, "--target", target, file]
    summary = subprocess.check_output(command, text=True).splitlines()[0]
    return summary.removeprefix(f"{file}: ").partition(";")[0]


def warnings(stderr: str) -> list[str]:
    """What the driver said, but for the notice of a first run."""
    return re.findall(r"zluda: (?!compiling the program's).*", stderr)


def machine() -> str:
    """For a figure of speed."""
    return f"on {len(os.sched_getaffinity(0))} cores at a load average of {os.getloadavg()[0]:.1f}"


def site_packages() -> Path:
    return Path(sysconfig.get_path("purelib"))


def with_libraries(*folders: Path) -> dict[str, str]:
    """The environment, with more folders after the driver's on the search path."""
    path = ":".join([os.environ["LD_LIBRARY_PATH"], *map(str, folders)])
    return {**os.environ, "LD_LIBRARY_PATH": path}


def nvrtc_folders() -> list[Path]:
    """Where a program finds the wheel's NVRTC, also by the name without a version."""
    library = next(site_packages().glob("nvidia/*/lib/libnvrtc.so.*"))
    link = Path("nvrtc/libnvrtc.so").absolute()
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(library)
    return [link.parent, library.parent]
