"""numba-cuda's own tests, under pytest."""

from typing import Any

import harness
import pytest

PACKAGES = ["numba.cuda.tests.cudapy", "numba.cuda.tests.cudadrv"]


class Plugin:
    def __init__(self, worker: harness.Worker) -> None:
        self.worker = worker
        self.reports: list[Any] = []

    @pytest.fixture(scope="class")  # type: ignore[untyped-decorator]
    def initialize_from_pytest_config(self, request: Any) -> None:
        """The tests ask for this, and the wheel lacks the file that defines it."""
        request.cls._dump_failed_filechecks = False

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.worker.wants(name_of(item.nodeid))]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.reports.clear()
        self.worker.start(name_of(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        failed = [report.longreprtext for report in self.reports if report.failed]
        ran = any(report.passed and report.when == "call" for report in self.reports)
        if failed:
            print(failed[0])
            errors = [line[1:] for line in failed[0].splitlines() if line.startswith("E ")]
            self.worker.end("FAIL", name_of(nodeid), " ".join(errors))
        else:
            self.worker.end("ok" if ran else "skip", name_of(nodeid))


def name_of(nodeid: str) -> str:
    return nodeid.rpartition("tests/")[2].replace(".py::", "::")


def work(worker: harness.Worker) -> None:
    root = harness.site_packages() / "numba_cuda/numba/cuda"
    options = ["--import-mode=importlib", "--capture=sys", "--tb=short", "-qq", "--no-summary"]
    options += ["-p", "no:cacheprovider", "-p", "no:faulthandler", f"--rootdir={root}"]
    # Spawned processes import a test's module by the name that pytest gave it.
    options += ["-o", "consider_namespace_packages=true"]
    status = pytest.main([*options, "--pyargs", *PACKAGES], plugins=[Plugin(worker)])
    codes = pytest.ExitCode
    assert status in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED), status


# Some tests spawn processes, which import this file.
if __name__ == "__main__":
    harness.supervise(work, small=["cudapy/test_sync::*", "cudapy/test_warp_ops::*"])
