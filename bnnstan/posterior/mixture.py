"""The predictive distribution of some rows: an equal mixture over posterior draws.

Arrays have a row for each draw and a column for each table row. No noise family is assumed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The noise's CDF is tabulated at even steps of u = z / (_KNEE + |z|), which maps the line onto (-1, 1).
# Linear interpolation is then good to about 1e-5.
_KNEE, _HALF = 2.0, 256
_U = np.arange(1 - _HALF, _HALF) / _HALF
NOISE_GRID = _KNEE * _U / (1 - np.abs(_U))

_QUANTILE_TOLERANCE = 1e-6
_CRPS_NODES, _CRPS_WEIGHTS = np.polynomial.legendre.leggauss(48)
_CRPS_REACH = 9.0
_MOMENT_STRIDE = 8

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Noise:
    """The standardised noise of each draw."""

    mean: np.ndarray
    variance: np.ndarray
    grid_cdf: np.ndarray

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """The CDF at each cell's left edge, and its rise over the cell."""
        closed = np.pad(self.grid_cdf, [(0, 0), (1, 1)], constant_values=[(0, 0), (0, 1)])
        return closed[:, :-1].ravel(), np.diff(closed).ravel()

    def cdf_and_density(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = z.clip(-1e12, 1e12)
        shrink = 1 / (_KNEE + np.abs(z))
        place = (z * shrink + 1) * _HALF
        cell = place.astype(np.intp)
        place -= cell
        cell += 2 * _HALF * np.arange(len(z))[:, None]
        left, rise = (column.take(cell) for column in self._table)
        return left + place * rise, rise * shrink * shrink * (_KNEE * _HALF)

    def quantile(self, probability: float) -> np.ndarray:
        """A column with each draw's quantile."""
        right = np.sum(self.grid_cdf < probability, axis=1, keepdims=True).clip(1, len(_U) - 1)
        low, high = (np.take_along_axis(self.grid_cdf, index, axis=1) for index in (right - 1, right))
        share = ((probability - low) / np.maximum(high - low, 1e-300)).clip(0, 1)
        u = _U[right - 1] + share / _HALF
        return _KNEE * u / (1 - np.abs(u))

    @cached_property
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes, and each draw's probability at each, by the trapezoid rule on the tabulated density."""
        rise = self._table[1].reshape(len(self.mean), -1)
        cells = np.arange(_MOMENT_STRIDE, 2 * _HALF, _MOMENT_STRIDE)
        mass = rise[:, cells - 1] + rise[:, cells]
        return NOISE_GRID[cells - 1], mass / mass.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class LocationScaleMixture:
    location: np.ndarray
    scale: np.ndarray
    noise: Noise

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self.noise.cdf_and_density((y - self.location) / self.scale)[0].mean(axis=0)

    def quantile(self, probability: float) -> np.ndarray:
        """Newton's method, kept inside a bracket. Each row stops on its own."""
        own = self.location + self.scale * self.noise.quantile(probability)
        lower, upper, guess = (
            own.min(axis=0),
            own.max(axis=0),
            np.quantile(own, (probability + 0.5) / 2, axis=0),
        )
        tolerance = _QUANTILE_TOLERANCE * min(probability, 1 - probability)
        location, precision, open_rows = self.location, 1 / self.scale, np.arange(len(guess))
        answer = guess.copy()
        for _ in range(100):
            cdf, density = self.noise.cdf_and_density((guess - location) * precision)
            excess, slope = cdf.mean(axis=0) - probability, (density * precision).mean(axis=0)
            lower, upper = np.where(excess < 0, guess, lower), np.where(excess > 0, guess, upper)
            newton = guess - excess / np.maximum(slope, 1e-200)
            is_inside = (lower <= newton) & (newton <= upper)
            guess = np.where(is_inside, newton, (lower + upper) / 2)
            answer[open_rows] = guess
            # The error left by a Newton step is about the square of the error before it.
            is_close = is_inside & (excess**2 < tolerance * min(probability, 1 - probability))
            keep = ~is_close & (upper - lower > 1e-13 * np.abs(guess))
            if not keep.any():
                break
            if not keep.all():
                location, precision = location[:, keep], precision[:, keep]
                lower, upper, guess, open_rows = lower[keep], upper[keep], guess[keep], open_rows[keep]
        return answer

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's mean and variance."""
        return self.location + self.scale * self.noise.mean[:, None], self.scale**2 * self.noise.variance[
            :, None
        ]

    def transformed_moments(self, transform: Transform, highest: float) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's mean and variance of transform(y).

        Under heavy tails exp(y) has no mean, so y is capped at `highest` or six scales above its
        location, whichever is larger. That leaves Gaussian noise as it is.
        """
        cap = np.maximum(highest, self.location + 6 * self.scale)
        reference = transform(self.location)
        first, second = np.zeros_like(cap), np.zeros_like(cap)
        nodes, masses = self.noise.quadrature
        for node, mass in zip(nodes, masses.T, strict=True):
            offset = transform(np.minimum(self.location + self.scale * node, cap)) - reference
            first += mass[:, None] * offset
            second += mass[:, None] * offset**2
        return reference + first, np.maximum(second - first**2, 0)

    def crps(self, y: np.ndarray, encode: Transform, decode: Transform) -> np.ndarray:
        """The integral over t of (F(t) - [t >= y])², with y and t in the units that `decode` gives."""
        low, middle, high = (decode(self.quantile(probability)) for probability in (0.25, 0.5, 0.75))
        unit = (high - low) / 2
        at_y = np.arcsinh((y - middle) / unit)
        reach = np.maximum(_CRPS_REACH, np.abs(at_y))
        total = np.zeros_like(y)
        # In asinh units, and split at y where the integrand jumps.
        for start, stop, indicator in ((-reach, at_y, 0), (at_y, reach, 1)):
            half = (stop - start) / 2
            for node, weight in zip(_CRPS_NODES, _CRPS_WEIGHTS, strict=True):
                u = start + half * (1 + node)
                total += (
                    weight
                    * half
                    * np.cosh(u)
                    * (self.cdf(encode(middle + unit * np.sinh(u))) - indicator) ** 2
                )
        return total * unit


@dataclass(frozen=True)
class SampledMixture:
    """For a likelihood that is not location-scale: several random values of y from each draw."""

    values: np.ndarray
    """By repeat, draw and row."""

    @cached_property
    def _pooled(self) -> np.ndarray:
        return np.sort(self.values.reshape(-1, self.values.shape[-1]), axis=0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return (self._pooled <= y).mean(axis=0)

    def quantile(self, probability: float) -> np.ndarray:
        return np.quantile(self._pooled, probability, axis=0, method="inverted_cdf")

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        means, variances = self.values.mean(axis=0), self.values.var(axis=0, ddof=1)
        # A mean of few values carries their noise, which must not count as uncertainty about the mean.
        spread, overall = means.var(axis=0), means.mean(axis=0)
        signal = np.maximum(spread - variances.mean(axis=0) / len(self.values), 0)
        return overall + (means - overall) * np.sqrt(signal / np.maximum(spread, 1e-300)), variances

    def transformed_moments(self, transform: Transform, highest: float) -> tuple[np.ndarray, np.ndarray]:
        return SampledMixture(transform(self.values)).moments()

    def crps(self, y: np.ndarray, encode: Transform, decode: Transform) -> np.ndarray:
        """E|X - y| - E|X - X'| / 2, from the sorted values."""
        values, count = decode(self._pooled), len(self._pooled)
        return np.abs(values - y).mean(axis=0) - (2 * np.arange(count) + 1 - count) @ values / count**2


Mixture = LocationScaleMixture | SampledMixture
