"""A microcanonical chain that keeps tuning its own scales and step, ever more slowly."""

import math

import numpy as np

from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain
from bnnstan.methods.microcanonical import Landscape, Particle, Stretch

# The squared energy error of an exact step. It is a total, and no amount for each dimension: the
# error falls on the few directions that the rows constrain, and more of it would inflate the noise.
_ENERGY_VARIANCE = 0.5
_ERROR_LIMIT = 10.0
_FIRST_STEP, _LONGEST_STEP = 0.01, 0.7
# Minibatches hide the energy error. Their step is fixed, unless the sharpest curvature needs a shorter one.
_BATCH_STEP, _GUARD = 0.13, 1.0
# With more batches, one that holds an outlier could pass for a cliff at every visit.
_CLIFF, _MOST_LIMITED_BATCHES = 8.0, 40
_PROBE_EVERY, _PROBE_LENGTH = 100, 1e-4
_LONGEST_STRETCH = 100

Record = tuple[np.ndarray, dict[str, float]]


class Walker:
    def __init__(
        self, landscape: Landscape, start: np.ndarray, rng: np.random.Generator, advance: Advance
    ) -> None:
        self.particle, self._rng, self._advance = Particle(landscape, start, rng), rng, advance
        self.is_exact = len(landscape.order) == 1
        self._mean_square = np.mean(
            [landscape.at(start, batch)[1] ** 2 for batch in landscape.order[:8]], axis=0
        )
        self._size, self._jitter = _FIRST_STEP, 0.0
        self._sharpest, self._log_curvature, self._next_probe = rng.standard_normal(len(start)), math.nan, 0
        # With few dimensions the step is a large part of the posterior's width, and the bias grows.
        self._variance = _ENERGY_VARIANCE * min(1, len(start) / 50) ** 2

    @property
    def scale(self) -> np.ndarray:
        """Under a Gaussian, the mean squared slope is the precision."""
        return 1 / np.sqrt(self._mean_square + 1)

    def walk(self, steps: int, held: np.ndarray | bool = False) -> Record:
        """Where the steps end, and ArviZ's statistics of them."""
        errors, level, end = [], 0.0, self.particle.steps + steps
        while (age := self.particle.steps) < end:
            stretch = self._stretch(
                min(end - age, _LONGEST_STRETCH, 5 + age // 20), self.scale * np.logical_not(held)
            )
            errors.append(stretch.errors)
            level += stretch.mean_log_density * len(stretch.errors) / steps
        kept = (joined := np.concatenate(errors))[np.isfinite(joined)]
        stats = {"lp": level, "step_size": self._size, "undone_steps": steps - len(kept)}
        if self.is_exact:
            stats |= {
                "lp": self.particle.log_density,
                "energy_error": math.sqrt(kept @ kept / max(1, len(kept))),
            }
        return self.particle.position.copy(), stats

    def _stretch(self, steps: int, scale: np.ndarray) -> Stretch:
        self._advance(steps)
        # The window grows with the chain's age, which lets go of the huge slopes of a poor start.
        rate = min(1.0, steps / (10 + self.particle.steps / 6))
        if self.is_exact:
            limit = _ERROR_LIMIT * math.sqrt(self._variance)
            stretch = self.particle.move(steps, self._size, scale, limit)
            excess = np.mean(np.minimum(stretch.errors**2, limit**2)) / self._variance - 1
            self._size = min(_LONGEST_STEP, self._size * math.exp(-min(0.5, rate * excess / 3)))
        else:
            if self.particle.steps >= self._next_probe:
                self._guard(scale)
            stretch = self._batched_move(steps, scale, rate)
        self._mean_square += rate * (stretch.mean_square_slope - self._mean_square)
        return stretch

    def _batched_move(self, steps: int, scale: np.ndarray, rate: float) -> Stretch:
        """The batches differ in density, so every step has a large energy error. A far larger one is a cliff,
        such as a row whose noise has shrunk to nothing, and the slope beyond it may not lead back."""
        is_limited = self._jitter > 0 and len(self.particle.landscape.order) <= _MOST_LIMITED_BATCHES
        limit = _CLIFF * math.sqrt(self._jitter + 1) if is_limited else 1e100
        stretch = self.particle.move(steps, self._size, scale, limit)
        if is_limited or np.isfinite(stretch.errors).all():
            self._jitter += rate * (np.mean(np.minimum(stretch.errors**2, limit**2)) - self._jitter)
        return stretch

    def _guard(self, scale: np.ndarray) -> None:
        """Power iteration on one batch's curvature. A leapfrog step is stable below 2 / sqrt(curvature)."""
        land, position, age = self.particle.landscape, self.particle.position, self.particle.steps
        batch = int(self._rng.choice(land.order))
        slope = land.at(position, batch)[1]
        for _ in range(2):
            nudge = _PROBE_LENGTH * scale * self._sharpest / np.linalg.norm(self._sharpest)
            bend = scale * (slope - land.at(position + nudge, batch)[1]) / _PROBE_LENGTH
            if 0 < np.linalg.norm(bend) < math.inf:
                self._sharpest = bend
        found = math.log(np.linalg.norm(self._sharpest))
        self._log_curvature = found if age == 0 else self._log_curvature + (found - self._log_curvature) / 4
        stable = _GUARD * math.exp(-self._log_curvature / 2)
        self._size = min(_BATCH_STEP, stable) * min(1, (age + 10) / 200)
        self._next_probe = age + min(age // 2, _PROBE_EVERY)


def as_chain(records: list[Record]) -> Chain:
    positions, stats = zip(*records, strict=True)
    return Chain(np.array(positions), {name: np.array([each[name] for each in stats]) for name in stats[0]})
