"""ASTRA's tomography on CUDA, against its own CPU algorithms."""

from functools import partial
from typing import Any

import astra
import harness
import numpy as np

VOLUME = astra.create_vol_geom(32, 32)
GEOMETRY = astra.create_proj_geom("parallel", 1.0, 48, np.linspace(0, np.pi, 30, endpoint=False))
ROWS, COLUMNS = np.mgrid[-16:16, -16:16]
PHANTOM = np.exp(-((ROWS - 3) ** 2 + COLUMNS**2) / 40).astype("f4")


def run(name: str, on_device: bool) -> Any:
    host, device = (astra.create_projector(it, GEOMETRY, VOLUME) for it in ("linear", "cuda"))
    projector = device if on_device else host
    if name == "FP":
        return astra.create_sino(PHANTOM, projector)[1]
    image = astra.data2d.create("-vol", VOLUME)
    configuration = {
        "type": f"{name}_CUDA" if on_device else name,
        "ProjectorId": projector,
        "ProjectionDataId": astra.create_sino(PHANTOM, host)[0],
        "ReconstructionDataId": image,
    }
    astra.algorithm.run(astra.algorithm.create(configuration), 10)
    return astra.data2d.get(image)


def compare(name: str) -> None:
    """The two interpolate differently."""
    found, expected = run(name, on_device=True), run(name, on_device=False)
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error < 0.05, error


harness.main({it: partial(compare, it) for it in ("FP", "BP", "SIRT", "FBP")}, small=["FP"])
