"""The predictive distribution of some rows: an equal mixture over posterior draws.

Arrays have a row for each draw and a column for each table row. A value is on the program's scale, before
the outcome decodes and snaps it. Moments are in the user's units.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

Moments = tuple[np.ndarray, np.ndarray]


def overall(means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mixture's mean and sd, or 0 and 1 where it has none."""
    spread = np.sqrt(means.var(axis=0) + variances.mean(axis=0))
    return np.nan_to_num(means.mean(axis=0), posinf=0, neginf=0), np.nan_to_num(spread, nan=1, posinf=1)


class Mixture(ABC):
    @property
    def is_whole(self) -> bool:
        """Whether the program's values are whole numbers even before they are snapped."""
        return False

    @abstractmethod
    def moments(self) -> Moments:
        """Each draw's mean and variance of y."""

    @abstractmethod
    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each draw's P(v <= value) in each of `rows`, which may repeat."""

    def cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.draw_cdf(values, rows).mean(axis=0)

    @cached_property
    def _centre_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        """Roughly, on the program's scale."""
        return overall(*self.moments())

    def quantile(self, probability: float) -> np.ndarray:
        """The smallest value whose CDF reaches the probability: a bracket, then secants on normal scores."""
        from scipy.special import ndtri

        (centre, spread), wanted, gap = self._centre_and_spread, ndtri(probability), int(self.is_whole)
        answer, rows, guess = np.empty(len(centre)), np.arange(len(centre)), centre + wanted * spread
        lower, upper = np.full((2, len(rows)), [[-np.inf], [np.inf]])
        lower_score, upper_score = np.zeros((2, len(rows)))
        for turn in range(300):
            guess = np.round(guess).clip(lower + 1, upper - 1) if gap else guess
            cdf = self.cdf(guess, rows)
            score, is_short = ndtri(cdf.clip(1e-12, 1 - 1e-12)), cdf < probability
            lower, lower_score = np.where(is_short, [guess, score], [lower, lower_score])
            upper, upper_score = np.where(is_short, [upper, upper_score], [guess, score])
            is_hit = (gap == 0) & (np.abs(score - wanted) < 1e-6)
            answer[rows] = np.where(is_hit, guess, upper)
            keep = ~is_hit & (upper - lower > np.maximum(gap, 1e-12 * (np.abs(guess) + spread[rows])))
            if not keep.any():
                break
            rows, guess, score, lower, upper, lower_score, upper_score = (
                each[keep] for each in (rows, guess, score, lower, upper, lower_score, upper_score)
            )
            outward = guess + (wanted - score) * spread[rows].clip(1e-300) * 2.0**turn
            with np.errstate(all="ignore"):
                # Every third step halves the bracket, in case secants creep.
                share = 0.5 if turn % 3 == 2 else (wanted - lower_score) / (upper_score - lower_score)
                inward = lower + (upper - lower) * share
            guess = np.where(np.isfinite(inward), inward, outward)
        return answer
