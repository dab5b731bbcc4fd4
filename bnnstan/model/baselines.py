"""The overall level of a count or of each class, so a network need only learn how rows depart from it."""

from typing import Any

import numpy as np

from bnnstan.model.outcome import Outcome


def baselines(target: Outcome, rows: dict[str, np.ndarray]) -> dict[str, Any]:
    """Stan data, from the per-row data of all training rows. Half a count is added, so none is infinite."""
    y, weights = rows.get("y_raw", rows.get("y")), rows["case_weight"]
    assert y is not None
    if target.kind == "class":
        counts = np.bincount(y.astype(int), weights, len(target.levels)) + 0.5
        return {"log_share": np.log(counts / counts.sum()).tolist()}
    exposure = weights @ rows.get("exposure", np.ones(len(y)))
    return {"log_rate": float(np.log((weights @ np.abs(y) + 0.5) / exposure))}
