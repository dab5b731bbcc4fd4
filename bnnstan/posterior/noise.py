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
    def tails(self) -> np.ndarray:
        """By draw, part, side (lower, upper) and distance z from 0: z, P(Z > z), the density, E(Z - z)+
        and E(Z - z)+². The integrals are exact for the interpolated CDF, so their differences are too."""
        middle = len(self.grid) // 2
        z = self.grid[middle:]
        beyond = np.stack([self.grid_cdf[..., middle::-1], 1 - self.grid_cdf[..., middle:]], axis=2).clip(0)
        step, inner, outer = np.diff(z), beyond[..., :-1], beyond[..., 1:]

        def outward_sum(cells: np.ndarray) -> np.ndarray:
            return np.cumsum(closed(cells)[..., ::-1], axis=-1)[..., ::-1]

        def closed(cells: np.ndarray) -> np.ndarray:
            return np.concatenate([cells, np.zeros_like(cells[..., :1])], axis=-1)

        first = outward_sum(step * (inner + outer) / 2)
        second = outward_sum(step * (2 * first[..., 1:] + step * (inner + 2 * outer) / 3))
        columns = np.broadcast_arrays(z, beyond, closed((inner - outer) / step), first, second)
        return np.ascontiguousarray(np.stack(columns, axis=-1))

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
