"""The predictive distribution of new rows, in the user's units."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bnnstan.data.inputs import as_vector
from bnnstan.errors import InputError
from bnnstan.execution.threads import map_threads
from bnnstan.posterior import conformal
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.mixture import Mixture

# Draws times rows: a batch stays in the CPU's cache, and what is kept between calls stays near 100 MB.
_BATCH_CELLS = 60_000
_KEPT_CELLS = 6_000_000


def tails_of(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
    return (1 - level) / 2, (1 + level) / 2


class Predictive:
    """One distribution for each row. Work is done on demand, in batches, so memory stays bounded."""

    def __init__(self, fit: Fit, codes: np.ndarray, workers: int = 1, index: pd.Index | None = None) -> None:
        self._fit, self._codes, self._workers, self._index = fit, codes, workers, index
        self._target = fit.design.target
        self._draws = math.prod(fit.chains_and_draws)
        self._kept: dict[int, Mixture] = {}

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def mean(self) -> np.ndarray:
        return self._spread[0]

    @property
    def epistemic_std(self) -> np.ndarray:
        """Uncertainty about the mean. More data would shrink it."""
        return self._spread[1]

    @property
    def aleatoric_std(self) -> np.ndarray:
        """The noise around the mean."""
        return self._spread[2]

    @property
    def std(self) -> np.ndarray:
        return np.hypot(self.epistemic_std, self.aleatoric_std)

    @property
    def outside(self) -> np.ndarray:
        """True for a row with a value beyond its column's training range, an unseen category or a new gap."""
        return self._fit.design.encoder.outside(self._codes)

    def quantile(self, probability: float) -> np.ndarray:
        if not 0 < probability < 1:
            raise InputError(f"A quantile's probability must be between 0 and 1, not {probability}.")
        return self._map(lambda rows: self._quantiles(self._mixture(rows), probability))[0]

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central interval for a new observation. It is conformal if the model has been calibrated."""
        tails_of(level)
        lower, upper = self._map(lambda rows: self._interval(self._mixture(rows), level))
        return lower, upper

    def level_needed(self, y: Any) -> np.ndarray:
        """The level above which each row's interval holds its y. It is uniform if they are right."""
        if (scores := self._fit.conformal_scores) is None:
            return 2 * np.abs(self.cdf(y) - 0.5)
        return np.searchsorted(scores, self.scaled_residuals(y)) / (len(scores) + 1)

    def scaled_residuals(self, y: Any) -> np.ndarray:
        """The conformal score: each y's distance from the median, in halves of the central 68% interval."""
        centre, spread = self._map(lambda rows: conformal.centre_and_spread(self._mixture(rows)))
        return np.abs(self._target.encode(self._per_row(y)) - centre) / spread

    def mean_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central credible interval for the mean, without the noise."""
        tails = tails_of(level)
        lower, upper = self._map(
            lambda rows: np.quantile(self._moments(self._mixture(rows))[0], tails, axis=0)
        )
        return lower, upper

    def mean_draws(self) -> np.ndarray:
        """The mean of each row (a column) under each posterior draw (a row)."""
        return self._map(lambda rows: self._moments(self._mixture(rows))[0])

    def cdf(self, y: Any) -> np.ndarray:
        encoded = self._target.encode(self._per_row(y))
        return self._map(lambda rows: self._mixture(rows).cdf(encoded[rows]))

    def logpdf(self, y: Any) -> np.ndarray:
        y = self._per_row(y)
        total = self._map(
            lambda rows: logsumexp(self._fit.log_likelihood(self._codes[rows], y[rows]), axis=0)
        )
        return total - math.log(self._draws)

    def crps(self, y: Any) -> np.ndarray:
        """The continuous ranked probability score of each y. Lower is better."""
        y = self._per_row(y)
        return self._map(
            lambda rows: self._mixture(rows).crps(y[rows], self._target.encode, self._target.decode)
        )

    def sample(self, size: int = 1, random_state: Any = None) -> np.ndarray:
        """`size` simulated outcomes (rows) for all table rows (columns).

        Each comes from one posterior draw, so totals and contrasts over rows carry their uncertainty.
        """
        rng = np.random.default_rng(random_state)
        draws, entropy = np.resize(rng.permutation(self._draws), size), rng.integers(2**63)

        def simulate(rows: slice) -> np.ndarray:
            seeds = np.random.default_rng([entropy, rows.start]).integers(2**32, size=size)
            return self._target.decode(self._fit.replicate(self._codes[rows], draws, seeds))

        return self._map(simulate)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Every summary of every row, in one pass."""
        tails = tails_of(level)

        def summarise(rows: slice) -> np.ndarray:
            mixture = self._mixture(rows)
            means, variances = self._moments(mixture)
            mean, epistemic, aleatoric = _split_spread(means, variances)
            spread = [mean, np.hypot(epistemic, aleatoric), epistemic, aleatoric]
            return np.vstack([spread, self._interval(mixture, level), np.quantile(means, tails, axis=0)])

        names = ["mean", "sd", "epistemic_sd", "aleatoric_sd", "lower", "upper", "mean_lower", "mean_upper"]
        return pd.DataFrame(self._map(summarise).T, self._index, names).assign(outside=self.outside)

    @cached_property
    def _spread(self) -> np.ndarray:
        return self._map(lambda rows: _split_spread(*self._moments(self._mixture(rows))))

    def _quantiles(self, mixture: Mixture, *probabilities: float) -> np.ndarray:
        return self._target.decode(np.array([mixture.quantile(each) for each in probabilities]))

    def _interval(self, mixture: Mixture, level: float) -> np.ndarray:
        if (scores := self._fit.conformal_scores) is None:
            return self._quantiles(mixture, *tails_of(level))
        centre, spread = conformal.centre_and_spread(mixture)
        return self._target.decode(
            centre + np.array([[-1], [1]]) * conformal.threshold(scores, level) * spread
        )

    def _moments(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
        if self._target.is_log:
            return mixture.transformed_moments(self._target.decode, self._target.highest)
        means, variances = mixture.moments()
        return self._target.decode(means), variances * self._target.spread**2

    def _mixture(self, rows: slice) -> Mixture:
        mixture = self._kept.get(rows.start) or self._fit.mixture(self._codes[rows])
        if len(self) * self._draws <= _KEPT_CELLS and self._fit.noise is not None:
            self._kept[rows.start] = mixture
        return mixture

    def _per_row(self, y: Any) -> np.ndarray:
        return as_vector(np.full(len(self), y) if np.ndim(y) == 0 else y, len(self), "y")

    def _map(self, work: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Joins the batches' results along their last axis."""
        step = max(16, _BATCH_CELLS // self._draws)
        batches = [slice(start, start + step) for start in range(0, len(self), step)]
        # The first batch runs alone, since it fills the fit's caches.
        first = work(batches[0])
        others = map_threads(lambda rows, _: work(rows), batches[1:], self._workers)
        return np.concatenate([first, *others], axis=-1)


def _split_spread(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The mean, then the two parts of the law of total variance as standard deviations."""
    return np.array([means.mean(axis=0), means.std(axis=0), np.sqrt(variances.mean(axis=0))])
