"""Predictions of rows that the model had not seen: what a verdict is made from."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnstan.data.inputs import Observations
from bnnstan.posterior.diagnostics import convergence, pareto_limit, psis_weights, relative_ess
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import predictive_of
from bnnstan.posterior.scores import covered_share

# Leave-one-out stands in for refits only if next to no row pulls on the fit, and the chains agree.
_UNRELIABLE_SHARE, _RHAT_LIMIT, _PARAMETERS_PER_ROW = 0.03, 1.1, 0.1
_FEWEST_DRAWS, _TRIAL_ROWS = 100, 200


@dataclass(frozen=True)
class HeldOut:
    """Each field has an entry for each row."""

    y: np.ndarray
    """For classes, the position of the label."""
    weights: np.ndarray
    censoring: np.ndarray
    prediction: np.ndarray
    """The mean or, by row and class, the probability."""
    below: np.ndarray | None = None
    up_to: np.ndarray | None = None
    """P(Y < y) and P(Y <= y). They differ for a discrete or a censored y. Classes have none."""
    constant: np.ndarray | None = None
    linear: np.ndarray | None = None
    """What the baselines predict."""
    clusters: np.ndarray | None = None
    """Rows of one group or period err together, and so count as one."""
    interval: np.ndarray | None = None
    """The ends of the 95% interval, if a plot is to show them."""

    @property
    def is_classes(self) -> bool:
        return self.prediction.ndim == 2

    @property
    def effective_rows(self) -> float:
        """Kish's: as many rows of equal weight would say as much."""
        return float(self.weights.sum() ** 2 / np.sum(self.cluster_totals(1.0) ** 2))

    def cluster_totals(self, values: np.ndarray | float) -> np.ndarray:
        weighted = self.weights * values
        return weighted if self.clusters is None else np.bincount(self.clusters, weighted)

    def take(self, index: np.ndarray) -> "HeldOut":
        return HeldOut(*(None if each is None else each[index] for each in vars(self).values()))  # type: ignore[arg-type]

    def average(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def share_between(self, low: float, high: float) -> float:
        """Of rows between these predictive quantiles. A row known only to a range counts in proportion
        (Czado, Gneiting and Held 2009), so a right model gives `high - low` for any kind of outcome."""
        assert self.below is not None and self.up_to is not None
        return self.average(covered_share(np.array([self.below, self.up_to]), low, high))

    def coverage(self, level: float) -> float:
        return self.share_between((1 - level) / 2, (1 + level) / 2)

    def parts(self, count: int, by: np.ndarray | None = None) -> list["HeldOut"]:
        """In order of the prediction. Cutting by y would make a right model look wrong at both ends."""
        order = np.argsort(self.prediction if by is None else by, kind="stable")
        return [self.take(index) for index in np.array_split(order, min(count, len(order)))]


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return HeldOut(*(None if any(one is None for one in each) else np.concatenate(each) for each in fields))  # type: ignore[arg-type]


def _bare(
    y: np.ndarray, weights: np.ndarray | None, censoring: np.ndarray | None, prediction: np.ndarray
) -> HeldOut:
    weights = np.ones(len(y)) if weights is None else weights
    return HeldOut(y, weights, np.zeros(len(y), int) if censoring is None else censoring, prediction)


def from_predictive(
    predictive: Any, y: np.ndarray, weights: np.ndarray | None = None, censoring: np.ndarray | None = None
) -> HeldOut:
    if predictive.outcome.kind == "class":
        return _bare(y, weights, censoring, predictive.probabilities)
    rows = _bare(y, weights, censoring, predictive.mean)
    below, up_to = predictive.cdf_range(y, censoring)
    if predictive.is_conformal:
        # The place in the conformal intervals, which are the ones that the user gets.
        moved = 0.5 + np.sign(y - predictive.quantile(0.5)) * predictive.level_needed(y) / 2
        below, up_to = np.where(rows.censoring < 0, 0, moved), np.where(rows.censoring > 0, 1, moved)
    return replace(rows, below=below, up_to=up_to)


def predicted(fit: Fit, observed: Observations, workers: int = 1, keeps_interval: bool = False) -> HeldOut:
    """For rows that `fit` was not fitted to."""
    predictive: Any = predictive_of(fit, observed.codes, workers)
    rows = from_predictive(predictive, observed.y, observed.weights, observed.censoring)
    if keeps_interval and not rows.is_classes:
        return replace(rows, interval=np.transpose(predictive.interval(0.95)))
    return rows


def _leave_one_out_weights(fit: Fit, observed: Observations) -> np.ndarray | None:
    """By draw and row, or None if they cannot be trusted."""
    log_likelihood = fit.log_likelihood(observed.codes, observed.y, observed.censoring)
    # ArviZ refuses a tail that is too short to fit, or is all one repeated draw.
    with suppress(ValueError):
        log_weights, pareto_k = psis_weights(log_likelihood, relative_ess(fit))
        is_light = log_likelihood.var(axis=0).mean() < _PARAMETERS_PER_ROW
        if is_light and np.mean(~(pareto_k <= pareto_limit(len(log_weights)))) <= _UNRELIABLE_SHARE:
            return np.exp(log_weights)
    return None


def leave_one_out(fit: Fit, observed: Observations, workers: int = 1) -> HeldOut | None:
    """Training rows as if each had been left out (Vehtari, Gelman and Gabry 2017), or None if unreliable."""
    chains, draws = fit.chains_and_draws
    if not fit.is_markov or chains * draws < _FEWEST_DRAWS or draws < 8 or np.ptp(observed.weights) > 0:
        return None
    is_classes = fit.design.target.kind == "class"

    def response(predictive: Any) -> np.ndarray:
        return predictive.probability_draws() if is_classes else predictive.mean_draws()

    trial = response(predictive_of(fit, observed.codes[:_TRIAL_ROWS], workers))
    if not np.median(convergence(trial.reshape(chains, draws, -1))[0]) < _RHAT_LIMIT:
        return None
    if (weights := _leave_one_out_weights(fit, observed)) is None:
        return None
    predictive: Any = predictive_of(fit, observed.codes, workers)
    prediction = np.einsum("dr,dr...->r...", weights, response(predictive))
    rows = _bare(observed.y, observed.weights, observed.censoring, prediction)
    if is_classes:
        return rows
    below, up_to = np.sum(weights * predictive.cdf_range_draws(observed.y, observed.censoring), axis=1)
    return replace(rows, below=below, up_to=up_to)
