"""The noise of a program, known only by the CDF that Stan tabulates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# A CDF is tabulated at even steps of u = z / (KNEE + |z|), which maps the line onto (-1, 1).
KNEE = 2.0
_MOMENT_STRIDE = 8


def _grid(half: int) -> np.ndarray:
    u = np.arange(1 - half, half) / half
    return KNEE * u / (1 - np.abs(u))


NOISE_GRID = _grid(256)
"""Linear interpolation is good to about 1e-5."""
FINE_GRID = _grid(1024)
"""For noise that passes through a link, which can make much of its tails."""


@dataclass(frozen=True)
class Noise:
    """The standardised noise of each draw."""

    grid_cdf: np.ndarray
    """By draw, part and grid point. A single draw stands for all."""
    mean: np.ndarray | None = None
    variance: np.ndarray | None = None
    """By draw, where the program states them."""

    @cached_property
    def grid(self) -> np.ndarray:
        return _grid((self.grid_cdf.shape[-1] + 1) // 2)

    @cached_property
    def table(self) -> np.ndarray:
        """The CDF, closed with 0 and 1."""
        return np.ascontiguousarray(
            np.pad(self.grid_cdf, [(0, 0), (0, 0), (1, 1)], constant_values=[(0, 0), (0, 0), (0, 1)])
        )

    @cached_property
    def cubics(self) -> np.ndarray:
        """By draw and part, for each cell of the grid in turn, four coefficients of a cubic in z.

        It is E(Z - z)+² above 0, and -E(z - Z)+² below. Its derivatives give the tail's mean excess, its
        probability and the density. All are exact for the interpolated CDF, so their differences are too.
        """
        middle = len(self.grid) // 2
        z, step = self.grid[middle:-1], np.diff(self.grid[middle:])
        beyond = np.stack([self.grid_cdf[..., middle::-1], 1 - self.grid_cdf[..., middle:]]).clip(0)
        inner, outer = beyond[..., :-1], beyond[..., 1:]
        first = np.cumsum((step * (inner + outer) / 2)[..., ::-1], axis=-1)[..., ::-1]
        second = np.cumsum((step * (2 * first - step * (2 * inner + outer) / 3))[..., ::-1], axis=-1)[
            ..., ::-1
        ]
        cube = (outer - inner) / step / 3
        about_zero = [
            second + z * (2 * first + z * (inner - z * cube)),
            -2 * first - z * (2 * inner - 3 * z * cube),
            inner - 3 * z * cube,
            cube,
        ]
        lower, upper = np.pad(np.stack(about_zero, axis=-1), [(0, 0), (0, 0), (0, 0), (0, 1), (0, 0)])
        both = np.concatenate([lower[:, :, ::-1] * [-1, 1, -1, 1], upper], axis=2)
        return both.reshape(*both.shape[:2], -1)

    @cached_property
    def reach(self) -> np.ndarray:
        """For each part, a distance beyond which its tails are spent."""
        matters = np.minimum(self.grid_cdf, 1 - self.grid_cdf).max(axis=0) > 1e-12
        return np.where(matters, np.abs(self.grid), 0).max(axis=1)

    def tabulated_moments(self, beyond: float = 0) -> tuple[float, float]:
        """E Z and E Z² of the first draw's first part, from its tails `beyond` a distance."""
        masses, middles = np.diff(self.grid_cdf[0, 0]), (self.grid[1:] + self.grid[:-1]) / 2
        masses = masses * (np.abs(middles) > beyond)
        return masses @ middles, masses @ middles**2

    def rough_quantile(self, probability: float) -> np.ndarray:
        """For each part, in the first draw."""
        return np.array([np.interp(probability, cdf, self.grid) for cdf in self.grid_cdf[0]])

    @cached_property
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes, and each draw's probability at each, by the trapezoid rule on the first part's density."""
        rise = np.diff(self.table[:, 0])
        cells = np.arange(_MOMENT_STRIDE, rise.shape[1], _MOMENT_STRIDE)
        mass = rise[:, cells - 1] + rise[:, cells]
        return self.grid[cells - 1], mass / mass.sum(axis=1, keepdims=True)
