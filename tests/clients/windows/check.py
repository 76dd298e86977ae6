"""Checks the Windows package. It runs on Windows, or under Wine.

`cargo xtask clients windows` fills the folder that it is given. The other arguments are patterns
for the cases to run.
"""

import fnmatch
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

import kit_cases
import launcher_cases
import program_cases

from bench import Bench


def main() -> int:
    folder, *patterns = sys.argv[1:]
    verdicts = []
    with tempfile.TemporaryDirectory(prefix="zluda ", ignore_cleanup_errors=True) as scratch:
        bench = Bench(Path(folder).absolute(), Path(scratch))
        cases = launcher_cases.CASES | kit_cases.cases(bench) | program_cases.CASES
        for name, case in cases.items():
            if not any(fnmatch.fnmatchcase(name, it) for it in patterns or ["*"]):
                continue
            start = time.monotonic()
            os.chdir(tempfile.mkdtemp(dir=scratch))
            try:
                case(bench)
                verdicts.append("ok  ")
            except Exception:
                traceback.print_exc(limit=-2, file=sys.stdout)
                verdicts.append("FAIL")
            print(verdicts[-1], name, f"({time.monotonic() - start:.1f} s)", flush=True)
        os.chdir(bench.folder)
    print(f"passed {verdicts.count('ok  ')} of {len(verdicts)}")
    return 0 if verdicts and "FAIL" not in verdicts else 1


sys.exit(main())
