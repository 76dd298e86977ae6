"""PyPI's Windows wheels, started as users start them."""

import sys
from pathlib import Path

from bench import HERE, Bench, Case, output_of

PROGRAMS = HERE / "programs"


def batch_file(script: str) -> Path:
    file = Path("start.bat").absolute()
    file.write_text(f'@echo off\n"{sys.executable}" "{PROGRAMS / script}"\n')
    return file


def ctranslate2(bench: Bench) -> None:
    bench.launching(batch_file("ctranslate2_model.py"))


def xgboost(bench: Bench) -> None:
    bench.launching(batch_file("xgboost_training.py"))


def cupy(bench: Bench) -> None:
    """An environment's `python.exe` only starts the real one."""
    output_of([sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "env"])
    python, cache = Path("env/Scripts/python.exe"), Path("cupy").absolute()
    bench.launching(python, PROGRAMS / "cupy_arrays.py", env={"CUPY_CACHE_DIR": str(cache)})


def compilers(bench: Bench) -> None:
    bench.launching(
        sys.executable, PROGRAMS / "compilers.py", bench.folder / "Python311/site-packages"
    )


def short_long(bench: Bench) -> None:
    printed = bench.run(sys.executable, PROGRAMS / "short_long.py")
    assert printed == f"-5 {2**32 - 1} {2**32}\n", printed


def trace(bench: Bench) -> None:
    output_of([bench.zluda, "trace", "-o", "trace", "--", batch_file("ctranslate2_model.py")])
    calls = "".join(it.read_text(encoding="utf-8") for it in Path("trace").glob("**/calls*.log"))
    assert "cuLaunchKernel(" in calls and any(Path("trace").glob("**/*.ptx"))


CASES: dict[str, Case] = {
    f"programs/{case.__name__}": case
    for case in [short_long, compilers, ctranslate2, trace, cupy, xgboost]
}
