"""How well a predictive distribution fits observed values."""

from typing import Any

import numpy as np

from bnnstan.data.inputs import as_vector, as_weights
from bnnstan.posterior.predictive import Predictive

LEVELS = (50, 60, 70, 80, 90, 95)
HEADLINE = ["rmse", "nll", "crps", "coverage_95", "width_95"]


def score(predictive: Predictive, y: Any, sample_weight: Any = None) -> dict[str, float]:
    """MSE, RMSE, NLL, CRPS, and the coverage and mean width of central intervals, in y's own units."""
    y = as_vector(y, len(predictive), "y")
    weights = as_weights(sample_weight, len(y))
    per_row = {"mse": (predictive.mean - y) ** 2, "nll": -predictive.logpdf(y), "crps": predictive.crps(y)}
    for level in LEVELS:
        lower, upper = predictive.interval(level / 100)
        per_row[f"coverage_{level}"] = (lower <= y) & (y <= upper)
        per_row[f"width_{level}"] = upper - lower
    counted = weights > 0
    scores = {
        name: float(np.average(values[counted], weights=weights[counted])) for name, values in per_row.items()
    }
    return {"rmse": scores["mse"] ** 0.5, **scores}
