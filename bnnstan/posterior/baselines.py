"""What a constant and a linear model would predict. They are yardsticks, and no part of the model."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, special, stats
from sklearn.linear_model import LogisticRegression, Ridge

from bnnstan.data.encoder import Encoder
from bnnstan.data.inputs import Observations
from bnnstan.posterior.held_out import HeldOut

_PENALTIES = (0.1, 3.0, 100.0)
_FEWEST_TO_TUNE, _IMPUTATIONS = 30, 10


def _features(encoder: Encoder, train: np.ndarray, test: np.ndarray) -> tuple[Any, Any]:
    codes, blocks = np.vstack([train, test]), []
    for column, own in zip(encoder.columns, codes.T, strict=True):
        if column.kind == "category" and not column.is_passed:
            known = np.flatnonzero(own >= 0)
            cells = (np.ones(len(known)), (known, own[known].astype(int)))
            blocks.append(sparse.csr_matrix(cells, (len(codes), len(column.levels) + 1)))
        elif not column.is_passed:
            values = np.array(column.features(own), dtype=float).T
            seen = values[: len(train)]
            spread = np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), np.inf)
            blocks.append(sparse.csr_matrix((values - seen.mean(axis=0)) / spread))
    matrix = sparse.hstack([sparse.csr_matrix((len(codes), 1)), *blocks], format="csr")
    return matrix[: len(train)], matrix[len(train) :]


def _linear(X: Any, y: np.ndarray, weights: np.ndarray, new: Any, classes: int, penalty: float) -> np.ndarray:
    if not classes:
        return Ridge(penalty, solver="lsqr", tol=1e-6).fit(X, y, weights).predict(new)
    probabilities = np.zeros((new.shape[0], classes))
    if np.ptp(y) == 0:
        return probabilities + np.eye(classes)[int(y[0])]
    model = LogisticRegression(C=1 / penalty).fit(X, y.astype(int), weights)
    probabilities[:, model.classes_] = model.predict_proba(new)
    return probabilities


def _best_penalty(X: Any, y: np.ndarray, weights: np.ndarray, classes: int) -> float:
    if len(y) < _FEWEST_TO_TUNE:
        return _PENALTIES[0]
    tried = np.arange(len(y)) % 4 == 0

    def loss(penalty: float) -> float:
        said = _linear(X[~tried], y[~tried], weights[~tried], X[tried], classes, penalty)
        if classes:
            return -weights[tried] @ np.log(1e-6 + said[np.arange(len(said)), y[tried].astype(int)])
        return weights[tried] @ (said - y[tried]) ** 2

    return min(_PENALTIES, key=loss)


def _uncensored(X: Any, train: Observations, weights: np.ndarray) -> np.ndarray:
    """Normal scores, with each censored one moved to its expectation under a linear model."""
    assert train.censoring is not None
    filled = scores = special.ndtri(stats.rankdata(train.y) / (len(train.y) + 1))
    for _ in range(_IMPUTATIONS):
        mean = _linear(X, filled, weights, X, 0, _PENALTIES[1])
        sd = max(0.1, float(np.std(filled - mean)))
        distance = train.censoring * (scores - mean) / sd
        hazard = np.exp(stats.norm.logpdf(distance) - special.log_ndtr(-distance))
        filled = np.where(train.censoring, mean + train.censoring * sd * hazard, scores)
    return filled


def _exposure(encoder: Encoder, observed: Observations, name: str | None) -> np.ndarray:
    names = [column.name for column in encoder.columns]
    return observed.codes[:, names.index(name)] if name else np.ones(len(observed.y))


def with_baselines(
    rows: HeldOut,
    encoder: Encoder,
    train: Observations,
    test: Observations,
    exposure: str | None = None,
    fits_linear: bool = True,
) -> HeldOut:
    """`rows` are the model's predictions of `test`. With an exposure, the baselines are of the rate."""
    classes = rows.prediction.shape[1] if rows.is_classes else 0
    before, after = (_exposure(encoder, each, exposure) for each in (train, test))
    y, weights = train.y / before, train.weights * before / np.mean(train.weights * before)
    if classes:
        after = after[:, None]
        constant = after * np.bincount(y.astype(int), weights, classes) / weights.sum()
    else:
        constant = after * np.average(y, weights=weights)
    # Censored rows are scored by their order alone, and the normal scores keep no more than that.
    is_censored = train.censoring is not None and train.censoring.any()
    if not fits_linear or (is_censored and not rows.censoring.any()):
        return replace(rows, constant=constant)
    X, new = _features(encoder, train.codes, test.codes)
    with warnings.catch_warnings(action="ignore"):
        y = _uncensored(X, train, weights) if is_censored else y
        linear = _linear(X, y, weights, new, classes, _best_penalty(X, y, weights, classes))
    return replace(rows, constant=constant, linear=after * linear)
