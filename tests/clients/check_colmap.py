"""COLMAP's SIFT features and matches on CUDA, against its own CPU code."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import harness
import numpy as np
import pycolmap
from PIL import Image

TABLES = ("keypoints", "matches", "two_view_geometries")


def counts(images: Path, device: str) -> list[float]:
    database = images.with_name(f"{device}.db")
    pycolmap.extract_features(database, images, device=getattr(pycolmap.Device, device))
    pycolmap.match_exhaustive(database, device=getattr(pycolmap.Device, device))
    with contextlib.closing(sqlite3.connect(database)) as rows:
        return [rows.execute(f"select total(rows) from {it}").fetchone()[0] for it in TABLES]


def shifted_pictures() -> None:
    """The two find their features in different ways, so only the counts can agree."""
    noise = np.random.default_rng(0).integers(0, 255, (40, 40), "u1")
    picture = Image.fromarray(noise).resize((280, 280), Image.Resampling.BICUBIC)
    with tempfile.TemporaryDirectory() as folder:
        images = Path(folder, "images")
        images.mkdir()
        for shift in 0, 16:
            picture.crop((shift, 0, shift + 256, 256)).save(images / f"{shift}.png")
        found, expected = counts(images, "cuda"), counts(images, "cpu")
    assert min(expected) > 100, expected
    np.testing.assert_allclose(found, expected, rtol=0.3)


harness.main([shifted_pictures], small=[])
