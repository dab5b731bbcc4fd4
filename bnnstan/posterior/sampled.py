"""The last resort: a mixture known by several random values from each draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, softmax

from bnnstan.model.outcome import Outcome
from bnnstan.posterior.counts import LogMass
from bnnstan.posterior.mixture import Mixture, Moments

_STRATA = ndtr(np.linspace(-3.3, 3.3, 31))


@dataclass(frozen=True)
class SampledMixture(Mixture):
    values: np.ndarray
    """By repeat, draw and row."""
    log_density: LogMass
    outcome: Outcome

    @property
    def is_whole(self) -> bool:
        return not np.any(self.values % 1)

    @cached_property
    def _pooled(self) -> np.ndarray:
        return np.sort(self.values.reshape(-1, self.values.shape[-1]).T)

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.mean(self.values[..., rows] <= values, axis=0)

    def cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ranks = [
            self._pooled[row].searchsorted(value, "right") for row, value in zip(rows, values, strict=True)
        ]
        return np.array(ranks) / self._pooled.shape[1]

    def quantile(self, probability: float) -> np.ndarray:
        return np.quantile(self._pooled, probability, axis=1, method="inverted_cdf")

    def moments(self) -> Moments:
        y = self.outcome.decode(self.values)
        means, variances = y.mean(axis=0), y.var(axis=0, ddof=1)
        # Where the draws are alike, the noise in a mean of few values would hide how they differ.
        are_alike = means.var(axis=0) < 25 * variances.mean(axis=0) / len(y)
        if len(rows := np.flatnonzero(are_alike)):
            reweighted, has_density = self._reweighted_moments(rows)
            means[:, rows], variances[:, rows] = np.where(
                has_density, reweighted, [means[:, rows], variances[:, rows]]
            )
        return means, variances

    def _reweighted_moments(self, rows: np.ndarray) -> tuple[Moments, np.ndarray]:
        """All draws share the pooled values, cut into strata, and each weights them by its own density.
        Also says which rows have one: in a row marked as censored, log_lik is a tail's probability."""
        pooled = self._pooled[rows]
        edges = np.unique(np.r_[0, _STRATA * pooled.shape[1], pooled.shape[1]].astype(int))
        y, sizes = self.outcome.decode(pooled), np.diff(edges)
        centre = y.mean(axis=1)
        first, second = (np.add.reduceat((y.T - centre) ** power, edges[:-1])[:, None] for power in (1, 2))
        middles = edges[:-1] + sizes // 2
        logs = np.array([self.log_density(values, rows) for values in pooled[:, middles].T])
        ratios = softmax(logs, axis=1)
        total = np.tensordot(sizes, ratios, 1).clip(1e-300)
        shift = (ratios * first).sum(axis=0) / total
        variances = ((ratios * second).sum(axis=0) / total - shift**2).clip(0)
        chances, below = np.exp(logs).mean(axis=1), middles[:, None] / pooled.shape[1]
        has_density = np.all(
            [np.abs(chances - tail).max(axis=0) > 0.03 for tail in (below, 1 - below)], axis=0
        )
        return (centre + shift - shift.mean(axis=0), variances), has_density
