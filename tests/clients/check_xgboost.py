"""XGBoost on CUDA, against its own CPU path."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import harness
import numpy as np
import xgboost as xgb

MOST_COLD_SECONDS = 60
FEATURES = np.random.default_rng(0).normal(size=(2000, 8)).astype("f4")
TARGET = FEATURES[:, 0] * FEATURES[:, 1] + np.sin(FEATURES[:, 2])


def train(device: str, labels: Any, **options: Any) -> tuple[Any, float]:
    data = xgb.DMatrix(FEATURES, labels)
    model = xgb.train({"device": device, **options}, data, 10)
    # It falls back on the CPU in silence.
    assert json.loads(model.save_config())["learner"]["generic_param"]["device"].startswith(device)
    return model, float(model.eval(data).rpartition(":")[2])


def compare(labels: Any, **options: Any) -> None:
    """The devices build different trees. One model must predict alike on both."""
    (model, ours), (_, theirs) = (train(it, labels, **options) for it in ("cuda", "cpu"))
    assert abs(ours / theirs - 1) < 0.1, (ours, theirs)
    found = model.predict(xgb.DMatrix(FEATURES))
    model.set_param({"device": "cpu"})
    np.testing.assert_allclose(found, model.predict(xgb.DMatrix(FEATURES)), atol=1e-5)


def first_training() -> str:
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        command = [sys.executable, __file__, "--train"]
        subprocess.run(command, env={**os.environ, "ZLUDA_CACHE_DIR": cache}, check=True)
    seconds = time.monotonic() - start
    figure = f"{seconds:.0f} s with an empty cache, {harness.machine()}"
    assert seconds < MOST_COLD_SECONDS, figure
    return figure


CASES: dict[str, harness.Case] = {
    "regression": partial(compare, TARGET),
    "classes": partial(
        compare, np.digitize(TARGET, [-1, 1]), objective="multi:softprob", num_class=3
    ),
    "first training": first_training,
}
if sys.argv[1:] == ["--train"]:
    train("cuda", TARGET)
else:
    harness.main(CASES, small=["regression"])
