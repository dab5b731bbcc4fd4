"""Exact mixtures for programs whose values are counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bnnstan.posterior.kernels import added_masses
from bnnstan.posterior.mixture import Mixture, Moments

LogMass = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From values and their rows to each draw's log probability."""

# Up to this count, adding masses is quicker than the incomplete beta function, and none underflows.
_ADDED = 400


@dataclass(frozen=True)
class NegativeBinomials(Mixture):
    """Poisson or negative binomial draws, which their two moments determine. This is only a shortcut to the
    sums of a program's own masses, and is used where it has been seen to give the same."""

    means: np.ndarray
    variances: np.ndarray

    @property
    def is_whole(self) -> bool:
        return True

    @cached_property
    def _excess(self) -> np.ndarray:
        """The variance over the mean, less 1. Poisson is the limit at 0."""
        return (self.variances / self.means.clip(1e-300) - 1).clip(1e-12)

    @cached_property
    def _recursion(self) -> list[np.ndarray]:
        """p(0), and the a and b of p(k + 1) = p(k) (a + b k) / (k + 1), by row and draw."""
        means, excess = self.means, self._excess
        terms = np.exp(-means * np.log1p(excess) / excess), means / (1 + excess), excess / (1 + excess)
        return [np.ascontiguousarray(each.T) for each in terms]

    def moments(self) -> Moments:
        return self.means, self.variances

    def log_mass(self, values: np.ndarray) -> np.ndarray:
        size = self.means.clip(1e-300) / self._excess
        ways = -special.betaln(size, values + 1) - np.log(size + values)
        return ways + values * np.log(self._excess) - (size + values) * np.log1p(self._excess)

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        counts = np.floor(values).clip(-1, 1e300)
        is_large, (at_zero, start, growth) = ~(counts <= _ADDED), self._recursion
        cdf = added_masses(at_zero, start, growth, rows, np.where(is_large, -1, counts).astype(np.intp)).T
        if is_large.any():
            means, excess = self.means[:, rows[is_large]].clip(1e-300), self._excess[:, rows[is_large]]
            cdf[:, is_large] = 1 - special.betainc(
                counts[is_large] + 1, means / excess, excess / (1 + excess)
            )
        return cdf.clip(0, 1)


@dataclass(frozen=True)
class AddedMasses(Mixture):
    """Any family of small counts, from the program's probability of each value in turn."""

    log_mass: LogMass
    lowest: int
    cumulative: np.ndarray
    """The mixture's CDF, by row and value, with a 0 before the lowest."""
    ends: np.ndarray
    """For each row, the value at which no probability was left."""
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def add_up(
        cls, log_mass: LogMass, count: int, lowest: int, most: int
    ) -> tuple["AddedMasses", np.ndarray]:
        """From `most` values at most. Also gives the rows in which every draw's masses came to 1."""
        rows, ends, pooled = np.arange(count), np.zeros(count), [np.zeros(count)]
        sums = np.zeros((3, 1, 1))
        for step in range(most):
            masses = np.exp(log_mass(np.full(len(rows), float(lowest + step)), rows).clip(max=1))
            sums = sums if step else np.zeros((3, *masses.shape))
            sums[:, :, rows] += masses * np.array([1, step, step**2])[:, None, None]
            ends[rows] = lowest + step
            pooled.append(sums[0].mean(axis=0))
            # A program may reject a value beyond its last, so a row stops as soon as it is complete.
            if not len(rows := rows[(sums[0][:, rows] < 1 - 1e-9).any(axis=0)]):
                break
        total, first, second = sums
        cumulative = np.transpose(pooled) / pooled[-1].clip(1e-300)[:, None]
        mixture = cls(log_mass, lowest, cumulative, ends, lowest + first, (second - first**2).clip(0))
        return mixture, np.abs(total - 1).max(axis=0) < 1e-6

    @property
    def is_whole(self) -> bool:
        return True

    def moments(self) -> Moments:
        return self.means, self.variances

    def cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        places = (np.floor(values) - self.lowest + 1).clip(0, self.cumulative.shape[1] - 1)
        return self.cumulative[rows, places.astype(int)]

    def quantile(self, probability: float) -> np.ndarray:
        return self.lowest + np.sum(self.cumulative[:, 1:] < probability, axis=1, dtype=float)

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        is_past = values >= self.ends[rows]
        cdf = np.zeros((len(self.means), len(rows))) + is_past
        for value in range(self.lowest, int(self.ends.max())):
            if (wanted := (value <= values) & ~is_past).any():
                cdf[:, wanted] += np.exp(self.log_mass(np.full(wanted.sum(), float(value)), rows[wanted]))
        return cdf
