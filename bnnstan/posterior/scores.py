"""How well a predictive distribution fits observed values."""

from typing import Any

import numpy as np

from bnnstan.data.inputs import as_weights
from bnnstan.posterior.predictive import ClassPredictive, Predictive, tails_of

LEVELS = (50, 60, 70, 80, 90, 95)
HEADLINE = ["rmse", "nll", "crps", "coverage_95", "width_95"]
CLASS_HEADLINE = ["log_loss", "brier", "accuracy"]

# A range of the CDF that is narrower than this is rounding, and no mass.
_POINT = 1e-9


def _average(values: np.ndarray, weights: np.ndarray) -> float:
    counted = weights > 0
    return float(np.average(values[counted], weights=weights[counted])) if counted.any() else np.nan


def covered_share(cdf_range: np.ndarray, start: Any, stop: Any) -> np.ndarray:
    """How much of each row's range of the CDF lies between two probabilities (Czado et al. 2009).
    If the model is right this averages stop - start, even for discrete or censored rows."""
    below, through = cdf_range
    overlap = (np.minimum(through, stop) - np.maximum(below, start)).clip(0)
    is_inside = (start <= through) & (through <= stop)
    return np.where(through - below > _POINT, overlap / (through - below).clip(_POINT), is_inside)


def score(
    predictive: Predictive | ClassPredictive, y: Any, sample_weight: Any = None, censoring: Any = None
) -> dict[str, float]:
    """MSE, RMSE, NLL, CRPS, and the coverage and mean width of central intervals, in y's own units.
    For classes: the log loss, the Brier score and the accuracy.

    The squared errors leave censored rows out. An interval that ends on a mass holds more than its level,
    so coverage counts only the part of that mass which the level calls for, and `inside_95` all of it.
    """
    weights = as_weights(sample_weight, len(predictive))
    if isinstance(predictive, ClassPredictive):
        return {name: _average(values, weights) for name, values in _class_scores(predictive, y).items()}
    y, cdf_range = predictive.values(y), predictive.cdf_range(y, censoring)
    is_exact = np.ones(len(y), bool) if censoring is None else np.asarray(censoring) == 0
    per_row = {"nll": -predictive.logpdf(y, censoring), "crps": predictive.crps(y, censoring)}
    for level in LEVELS:
        lower, upper = predictive.interval(level / 100)
        inside = (lower <= y) & (y <= upper)
        if not is_exact.all():
            ends = np.nan_to_num([lower, upper], posinf=1e300, neginf=-1e300)
            chance = covered_share(cdf_range, predictive.cdf_range(ends[0])[0], predictive.cdf(ends[1]))
            inside = np.where(is_exact, inside, chance)
        covered = inside if predictive.is_conformal else covered_share(cdf_range, *tails_of(level / 100))
        per_row |= {f"coverage_{level}": covered, f"width_{level}": upper - lower}
    if np.any(is_exact & (np.diff(cdf_range, axis=0)[0] > _POINT)):
        per_row["inside_95"] = inside
    mse = _average((predictive.mean - y) ** 2, weights * is_exact)
    return {"rmse": mse**0.5, "mse": mse} | {name: _average(each, weights) for name, each in per_row.items()}


def _class_scores(predictive: ClassPredictive, y: Any) -> dict[str, np.ndarray]:
    chances, truth = predictive.probabilities, predictive.positions(y)
    own = chances[np.arange(len(truth)), truth]
    # As in scikit-learn, two classes count the error once.
    brier = (np.sum(chances**2, axis=1) - 2 * own + 1) / (2 if chances.shape[1] == 2 else 1)
    return {
        "log_loss": -np.log(own.clip(1e-300)),
        "brier": brier,
        "accuracy": chances.argmax(axis=1) == truth,
    }
