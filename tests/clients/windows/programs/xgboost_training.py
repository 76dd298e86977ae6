"""XGBoost trains on the CPU and on CUDA."""

import json

import numpy as np
import xgboost as xgb

x = np.random.default_rng(0).normal(size=(2000, 8)).astype("f4")
y = x[:, 0] * x[:, 1] + np.sin(x[:, 2])
errors = {}
for device in "cpu", "cuda":
    model = xgb.train({"device": device}, xgb.DMatrix(x, y), 10)
    # It falls back on the CPU in silence.
    assert json.loads(model.save_config())["learner"]["generic_param"]["device"].startswith(device)
    errors[device] = np.sqrt(np.mean((model.predict(xgb.DMatrix(x)) - y) ** 2))
assert abs(errors["cuda"] / errors["cpu"] - 1) < 0.1, errors
