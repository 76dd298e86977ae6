"""The CUDA cases of a sample of Warp's own test modules. `WARP_STRIDE=1` runs all modules."""

import importlib
import os
import unittest
from collections.abc import Iterator

os.environ["WARP_CACHE_PATH"] = os.path.abspath("cache")

import harness

STRIDE = int(os.environ.get("WARP_STRIDE", "20"))
# The cases of this folder are all for CUDA. Elsewhere their names say so.
CUDA_FOLDER = "cuda."


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def modules(stride: int) -> list[str]:
    root = harness.site_packages() / "warp/tests"
    paths = (file.relative_to(root).with_suffix("") for file in root.rglob("test_*.py"))
    return sorted(".".join(path.parts) for path in paths)[::stride]


def run(worker: harness.Worker, name: str, case: unittest.TestCase) -> None:
    worker.start(name)
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    if troubles := result.errors + result.failures:
        print(troubles[0][1])
        worker.end("FAIL", name, troubles[0][1][-400:])
    else:
        worker.end("skip" if result.skipped or result.expectedFailures else "ok", name)


def work(worker: harness.Worker) -> None:
    stride = STRIDE if worker.patterns == ["*"] else 1
    for module in filter(worker.may_want, modules(stride)):
        loaded = importlib.import_module(f"warp.tests.{module}")
        for case in list(cases(unittest.defaultTestLoader.loadTestsFromModule(loaded))):
            name = case.id().removeprefix("warp.tests.")
            in_folder = module.startswith(CUDA_FOLDER) and not name.endswith("_cpu")
            if (in_folder or "cuda" in name.rpartition(".")[2]) and worker.wants(name):
                run(worker, name, case)


# Some tests spawn processes, which import this file.
if __name__ == "__main__":
    # Warp's own compiler takes minutes for some tiled products.
    harness.CPU_SECONDS = 800
    harness.supervise(work, small=["test_atomic_cas.*"])
