"""The predictive distribution of new rows, in the user's units."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data.inputs import as_vector
from bnnstan.errors import InputError
from bnnstan.posterior import conformal
from bnnstan.posterior.batches import credible_interval, tails_of
from bnnstan.posterior.classes import ClassPredictive, Probabilities
from bnnstan.posterior.crps import crps
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.mixture import Mixture

__all__ = ["ClassPredictive", "Predictive", "predictive_of", "tails_of"]

# Draws times rows. What is kept between calls stays near 150 MB.
_KEPT_CELLS = 3_000_000
# Beyond this tail, the squared probabilities in a CRPS add nothing.
_CRPS_TAIL = 1e-4


def predictive_of(
    fit: Fit, codes: np.ndarray, workers: int = 1, index: pd.Index | None = None
) -> "Predictive | ClassPredictive":
    return (ClassPredictive if fit.design.target.kind == "class" else Predictive)(fit, codes, workers, index)


class Predictive(Probabilities):
    """One distribution for each row. That of a rating also has a probability for each level.

    Where a method takes `censoring`, it is 1 for a row whose truth is above its y, -1 for one whose truth
    is at most y, and 0 for an exact row.
    """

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
    def is_conformal(self) -> bool:
        return self._fit.conformal_scores is not None

    def quantile(self, probability: float) -> np.ndarray:
        """The smallest y whose CDF reaches the probability."""
        if not 0 < probability < 1:
            raise InputError(f"A quantile's probability must be between 0 and 1, not {probability}.")
        return self._map(lambda rows: self._quantiles(self._mixture(rows), probability))[0]

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central interval for a new observation. It is conformal if the model has been calibrated."""
        tails_of(level)
        lower, upper = self._map(lambda rows: self._interval(self._mixture(rows), level))
        return lower, upper

    def mean_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central credible interval for the mean, without the noise."""
        lower, upper = self._map(lambda rows: credible_interval(self._mixture(rows).moments()[0], level))
        return lower, upper

    def mean_draws(self) -> np.ndarray:
        """The mean of each row (a column) under each posterior draw (a row)."""
        return self._map(lambda rows: self._mixture(rows).moments()[0])

    def cdf(self, y: Any) -> np.ndarray:
        """P(Y <= y)."""
        y = self.values(y)
        return self._map(lambda rows: self._cdf(self._mixture(rows), y[rows], np.arange(len(y[rows]))))

    def cdf_range(self, y: Any, censoring: Any = None) -> np.ndarray:
        """P(Y < y) and P(Y <= y), as two rows. They differ by y's own mass. For a censored row they
        enclose all that its truth could be."""
        return self._cdf_range(y, censoring, by_draw=False)

    def cdf_range_draws(self, y: Any, censoring: Any = None) -> np.ndarray:
        """The same, by end, posterior draw and row."""
        return self._cdf_range(y, censoring, by_draw=True)

    def pit(self, y: Any, censoring: Any = None) -> np.ndarray:
        """Each y's place in its distribution, which is uniform if the model is right. Within the range that
        a mass or censoring leaves open, the place is random, with a fixed seed (Dunn and Smyth 1996)."""
        below, through = self.cdf_range(y, censoring)
        return below + np.random.default_rng(0).random(len(self)) * (through - below)

    def level_needed(self, y: Any, censoring: Any = None) -> np.ndarray:
        """The level above which each row's interval holds its y. It is uniform if they are right.
        As in `pit`, a y with a mass of its own counts as spread over that mass."""
        needed = 2 * np.abs(self.pit(y, censoring) - 0.5)
        if (scores := self._fit.conformal_scores) is None:
            return needed
        residuals = self.scaled_residuals(y)
        least, most = (np.searchsorted(scores, residuals, side) for side in ("left", "right"))
        ranks = least + np.random.default_rng(0).random(len(self)) * (most - least)
        return np.where(self._censoring(censoring) == 0, ranks / (len(scores) + 1), needed)

    def scaled_residuals(self, y: Any) -> np.ndarray:
        """The conformal score: each y's distance from the median, in halves of the central 68% interval."""
        y = self.values(y)
        return self._map(lambda rows: conformal.scaled_residuals(self._fit, self._mixture(rows), y[rows]))

    def logpdf(self, y: Any, censoring: Any = None) -> np.ndarray:
        """The log density or, where y is discrete, on a bound or censored, the log probability."""
        y, censoring = self.values(y), self._censoring(censoring)
        if not censoring.any() or self._target.knots:
            return self._log_density(y, censoring)
        below, through = self.cdf_range(y, censoring)
        with np.errstate(divide="ignore"):
            return np.where(censoring, np.log(through - below), self._log_density(y, 0 * censoring))

    def crps(self, y: Any, censoring: Any = None) -> np.ndarray:
        """The continuous ranked probability score of each y. Lower is better. A censored row is scored only
        on the side of y that its truth is known not to be on (Avati et al. 2020)."""
        y, censoring = self.values(y), self._censoring(censoring)
        return self._map(lambda rows: self._crps(self._mixture(rows), y[rows], censoring[rows]))

    def sample(self, size: int = 1, random_state: Any = None) -> np.ndarray:
        """`size` simulated outcomes (rows) for all table rows (columns).

        Each comes from one posterior draw, so totals and contrasts over rows carry their uncertainty.
        """
        return self._sample(size, random_state)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Every summary of every row, in one pass."""
        tails_of(level)

        def summarise(rows: slice) -> np.ndarray:
            mixture = self._mixture(rows)
            means, variances = mixture.moments()
            mean, epistemic, aleatoric = _split_spread(means, variances)
            spread = np.array([mean, np.hypot(epistemic, aleatoric), epistemic, aleatoric])
            columns = [spread, self._interval(mixture, level), credible_interval(means, level)]
            if self._target.levels:
                columns.append(self._level_chances(mixture, len(mean)))
            return np.vstack(columns)

        names = ["mean", "sd", "epistemic_sd", "aleatoric_sd", "lower", "upper", "mean_lower", "mean_upper"]
        names += self._label_names("probability")
        return pd.DataFrame(self._map(summarise).T, self._index, names).assign(outside=self.outside)

    def values(self, y: Any) -> np.ndarray:
        """A number for each row, from one value or many. A rating's names become their positions."""
        if self._target.labels and not pd.api.types.is_numeric_dtype(np.asarray(y)):
            return self.positions(y).astype(float)
        return as_vector(np.full(len(self), y) if np.ndim(y) == 0 else y, len(self), "y")

    @cached_property
    def _spread(self) -> np.ndarray:
        return self._map(lambda rows: _split_spread(*self._mixture(rows).moments()))

    @cached_property
    def _kept(self) -> dict[int, Mixture]:
        return {}

    def _mixture(self, rows: slice) -> Mixture:
        mixture = self._kept.get(rows.start) or self._fit.mixture(self._codes[rows])
        # Other families may come to hold many random values for each draw.
        if len(self) * self._draws * (1 if self._fit.noise else 10) <= _KEPT_CELLS:
            self._kept[rows.start] = mixture
        return mixture

    def _censoring(self, censoring: Any) -> np.ndarray:
        sides = np.zeros(len(self)) if censoring is None else as_vector(censoring, len(self), "censoring")
        if not np.isin(sides, (-1, 0, 1)).all():
            raise InputError("censoring must be 1 (right), -1 (left) or 0 (none) for each row.")
        return sides.astype(int)

    def _quantiles(self, mixture: Mixture, *probabilities: float) -> np.ndarray:
        values = np.array([mixture.quantile(each) for each in probabilities])
        return self._target.snap(self._target.decode(values))

    def _interval(self, mixture: Mixture, level: float) -> np.ndarray:
        if self.is_conformal:
            return conformal.interval(self._fit, mixture, level)
        return self._quantiles(mixture, *tails_of(level))

    def _cdf(self, mixture: Mixture, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return mixture.cdf(self._target.encode(self._target.cell(y)[1]), rows)

    def _cdf_range(self, y: Any, censoring: Any, by_draw: bool) -> np.ndarray:
        censoring = self._censoring(censoring)
        lower, upper = map(self._target.encode, self._target.cell(self.values(y), censoring))
        ends = np.where((censoring > 0) | np.isinf(lower), lower, np.nextafter(lower, -np.inf)), upper

        def evaluate(rows: slice) -> np.ndarray:
            mixture = self._mixture(rows)
            cdf = mixture.draw_cdf if by_draw else mixture.cdf
            return np.array([cdf(end[rows], np.arange(len(end[rows]))) for end in ends])

        return self._map(evaluate)

    def _level_chances(self, mixture: Mixture, count: int, by_draw: bool = False) -> np.ndarray:
        """By level and row, after the draw if `by_draw`."""
        cdf = mixture.draw_cdf if by_draw else mixture.cdf
        cuts = self._target.cell(np.array(self._target.levels[:-1]))[1]
        below = np.stack([cdf(np.full(count, cut), np.arange(count)) for cut in cuts], axis=-2)
        return np.diff(below, axis=-2, prepend=0, append=1).clip(0)

    def _chances(self, rows: slice) -> np.ndarray:
        if not self._target.levels:
            raise InputError("Only an ordinal target has a probability for each level. See cdf and logpdf.")
        return self._level_chances(self._mixture(rows), len(self._codes[rows]), by_draw=True)

    def _crps(self, mixture: Mixture, y: np.ndarray, censoring: np.ndarray) -> np.ndarray:
        if self._target.levels:
            edges = np.r_[-np.inf, self._target.levels, np.inf][:, None]
            cdf = np.vstack([0 * y, self._level_chances(mixture, len(y)).cumsum(axis=0)])
            below, above = np.diff(np.minimum(edges, y), axis=0), np.diff(np.maximum(edges, y), axis=0)
            return (censoring >= 0) * np.sum(below[1:] * cdf[1:] ** 2, axis=0) + (censoring <= 0) * np.sum(
                above[:-1] * (1 - cdf[:-1]) ** 2, axis=0
            )
        lowest, highest = self._quantiles(mixture, _CRPS_TAIL, 1 - _CRPS_TAIL)
        if self._target.is_log:
            # Under heavy tails, exp(v) has no finite score.
            highest = np.minimum(highest, 4000 * self._quantiles(mixture, 0.75)[0])
        return crps(
            lambda values, rows: self._cdf(mixture, values, rows),
            y,
            np.where(censoring < 0, y, lowest),
            np.where(censoring > 0, y, highest),
            int(self._target.kind == "count" or mixture.is_whole),
        )


def _split_spread(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The mean, then the two parts of the law of total variance as standard deviations."""
    return np.array([means.mean(axis=0), means.std(axis=0), np.sqrt(variances.mean(axis=0))])
