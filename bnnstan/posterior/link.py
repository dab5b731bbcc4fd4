"""The increasing map from a program's value to the scale on which its noise is added."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnnstan.model.outcome import Outcome

# A run of steps with no end. Floats count exactly up to here.
_ENDLESS = 2.0**52


def polyline(at: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The line through the points, straight beyond its ends. `heights` may have a row for each draw."""
    segment = np.searchsorted(knots[1:-1], at)
    slopes = np.diff(heights) / np.diff(knots).clip(1e-300)
    return heights[..., segment] + slopes[..., segment] * (at - knots[segment])


@dataclass(frozen=True)
class Ramps:
    """y as a continuous polyline in the latent variable."""

    places: np.ndarray
    """By draw and vertex."""
    values: np.ndarray
    slopes: np.ndarray
    """By draw and segment, with one before the first vertex and one after the last."""


@dataclass(frozen=True)
class Stairs:
    """y as a step function of the latent variable, in runs of equal and evenly spaced steps."""

    places: np.ndarray
    """Of each run's first step, by draw and run."""
    spacings: np.ndarray
    counts: np.ndarray
    rises: np.ndarray
    values: np.ndarray
    """y before each run."""


@dataclass(frozen=True)
class Link:
    knots: np.ndarray
    heights: np.ndarray
    """By draw and knot."""

    @classmethod
    def identity(cls, draws: int) -> "Link":
        return cls(np.array([0.0, 1.0]), np.tile([0.0, 1.0], (draws, 1)))

    @cached_property
    def typical(self) -> np.ndarray:
        """The draws' mean heights: one latent scale for all of them."""
        return self.heights.mean(axis=0)

    @cached_property
    def relative_slopes(self) -> np.ndarray:
        """Of each draw's link against the typical one."""
        return np.diff(self.heights) / np.diff(self.typical).clip(1e-300)

    def to_latent(self, values: np.ndarray) -> np.ndarray:
        return polyline(values, self.knots, self.typical)

    def from_latent(self, latent: np.ndarray) -> np.ndarray:
        return polyline(latent, self.typical, self.knots)

    def inverse(self, outcome: Outcome) -> Ramps | Stairs:
        """Each draw's y, snapped, as a function of the latent variable."""
        if outcome.levels:
            levels = np.array(outcome.levels)
            places = self._at(outcome.cell(levels[:-1])[1])
            return Stairs(
                places, np.ones_like(places), np.ones(len(levels) - 1), np.diff(levels), levels[:-1]
            )
        if outcome.kind == "count":
            return self._count_stairs(outcome.lower, outcome.upper)
        bounds = [bound for bound in (outcome.lower, outcome.upper) if bound is not None]
        values = np.unique(np.r_[outcome.snap(self.knots), bounds])
        slopes = np.diff(self.knots) / np.diff(self.heights).clip(1e-300)
        segments = np.searchsorted(self.knots[1:-1], np.r_[-np.inf, values], "right")
        is_open = np.r_[outcome.lower is None, np.ones(len(values) - 1), outcome.upper is None]
        return Ramps(self._at(values), values, np.ascontiguousarray(slopes[:, segments] * is_open))

    def log_inverse(self) -> Ramps | Stairs:
        """The same for log y, which is taken to be straight between the knots."""
        positive = self.knots > 0
        return Link(np.log(self.knots[positive]), self.heights[:, positive]).inverse(
            Outcome("", 0.0, 1.0, False, 0.0)
        )

    def _count_stairs(self, lowest: float | None, highest: float | None) -> Stairs:
        if lowest is None:
            # Far enough to be endless, and near enough to count from without rounding error.
            lowest = np.floor(self.knots[0] - 1e5 * np.ptp(self.knots))
        # y steps from k to k + 1 at k + 1/2, so the steps between two knots are evenly spaced.
        end = lowest + _ENDLESS if highest is None else highest
        firsts = np.unique(np.r_[lowest, np.ceil(self.knots[1:-1] - 0.5).clip(lowest, end - 1)])
        # A short run is quicker to take a step at a time.
        lengths = np.diff(np.r_[firsts, end])
        firsts = np.unique([firsts + step * ((step < lengths) & (lengths <= 4)) for step in range(4)])
        segments = np.searchsorted(self.knots[1:-1], firsts + 0.5, "right")
        spacings = np.ascontiguousarray((np.diff(self.heights) / np.diff(self.knots))[:, segments])
        return Stairs(
            self._at(firsts + 0.5), spacings, np.diff(np.r_[firsts, end]), np.ones(len(firsts)), firsts
        )

    def _at(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(polyline(values, self.knots, self.heights))
