"""FAISS's indexes on CUDA, against the same index on the CPU."""

from functools import partial

import faiss
import harness
import numpy as np

POINTS = np.random.default_rng(0).normal(size=(1000, 16)).astype("f4")


def compare(kind: str) -> None:
    index = faiss.index_factory(POINTS.shape[1], kind)
    index.train(POINTS)
    index.add(POINTS)
    resources = faiss.StandardGpuResources()
    copy = faiss.index_cpu_to_gpu(resources, 0, index)
    found, expected = (it.search(POINTS[:20], 5) for it in (copy, index))
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-3, atol=1e-3)
    # Neighbours at the same distance may come in any order.
    assert (found[1] == expected[1]).mean() >= 0.95


KINDS = ("Flat", "IVF8,Flat", "IVF8,PQ4np", "IVF8,SQ8")
harness.main({it: partial(compare, it) for it in KINDS}, small=["Flat"])
