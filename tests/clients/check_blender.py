"""Blender's Cycles on CUDA, against its own CPU path."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np

MOST_COLD_SECONDS = 600
MOST_WARM_SECONDS = 30


def render(device: str, folder: str) -> tuple[float, np.ndarray]:
    script, picture = Path(__file__).with_name("blender_scene.py"), Path(folder, "picture.npy")
    start = time.monotonic()
    done = subprocess.run(
        [sys.executable, str(script), device, str(picture)],
        env={**os.environ, "ZLUDA_CACHE_DIR": folder},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and not harness.warnings(done.stderr), done.stderr[-380:]
    return time.monotonic() - start, np.load(picture)


def scene() -> str:
    with tempfile.TemporaryDirectory() as folder:
        (theirs, expected), *ours = (render(it, folder) for it in ("CPU", "GPU", "GPU"))
    assert expected.std() > 0.05, "the picture is blank"
    for _, found in ours:
        # A path that rounding sends elsewhere changes a few pixels by much.
        error = np.abs(found - expected).mean() / expected.mean()
        assert error < 0.005, f"the pixels are off by {error:.2%} on average"
    (cold, _), (warm, _) = ours
    figure = (
        f"{cold:.0f} s with an empty cache, then {warm:.1f} s, against {theirs:.1f} s on its CPU "
        f"path, {harness.machine()}"
    )
    assert cold < MOST_COLD_SECONDS and warm < MOST_WARM_SECONDS, figure
    return figure


harness.main([scene], small=[])
