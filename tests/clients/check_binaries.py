"""`zluda check` on the kernels that CuPy, Warp and cuRAND ship."""

import json
import os
import subprocess
from collections import Counter
from functools import partial

import harness

MARK = 0.99
FILES = {
    "CuPy 14.2.0": "cupy*/**/*.so",
    "Warp 1.20.1": "warp/bin/warp.so",
    "cuRAND 10.4.0": "nvidia/cu13/lib/libcurand.so.*",
}


def check(pattern: str) -> str:
    files = [it for it in harness.site_packages().glob(pattern) if b".nv_fatbin" in it.read_bytes()]
    command = [os.environ["ZLUDA_COMMAND"], "check", "--json", *map(str, files)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    errors = [kernel["error"] for file in report["files"] for kernel in file["kernels"]]
    for error, count in Counter(filter(None, errors)).most_common(20):
        print(count, error)
    unread = [error for file in report["files"] for error in file["errors"]]
    assert not unread, unread
    figure = f"{errors.count(None)} of {len(errors)} kernels would compile"
    assert errors.count(None) >= MARK * len(errors) > 0, figure
    return figure


harness.main({name: partial(check, pattern) for name, pattern in FILES.items()}, small=["*"])
