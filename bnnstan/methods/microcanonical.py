"""Microcanonical Langevin dynamics (Robnik et al. 2023): motion at unit speed, with no accept step."""

import math

import numpy as np

from bnnstan.engine.model import Gradient
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain

_REFRESH_EVERY = 4


def kick(velocity: np.ndarray, slope: np.ndarray, steepness: float, time: float) -> tuple[np.ndarray, float]:
    """The unit velocity turned toward the slope, whose norm is `steepness`, and the kinetic energy gained."""
    freedom = len(velocity) - 1
    delta = time * steepness / freedom
    zeta = math.exp(-delta)
    cosine = min(1.0, max(-1 + 1e-12, float(velocity @ slope) / steepness))
    length = 1 + cosine + (1 - cosine) * zeta * zeta
    uphill = (1 - zeta) * (1 + zeta + cosine * (1 - zeta))
    turned = (2 * zeta / length) * velocity + (uphill / (length * steepness)) * slope
    return turned, freedom * (delta + math.log(length / 2))


class Particle:
    """One chain's state. It moves in coordinates divided by `scale`."""

    def __init__(
        self, gradient: Gradient, position: np.ndarray, memory: float, rng: np.random.Generator
    ) -> None:
        """`memory` is the number of steps over which the velocity forgets its direction."""
        self._gradient, self._rng = gradient, rng
        self._noise = math.sqrt(math.expm1(2 * _REFRESH_EVERY / memory) / len(position))
        self._steps = 0
        self.position = position
        self.log_density, self.slope = gradient(position)
        self.velocity = _unit(rng.standard_normal(len(position)))
        self.rescale(np.ones_like(position))

    def rescale(self, scale: np.ndarray) -> None:
        self.scale = scale
        self._pull = self._scaled(self.slope)

    def _scaled(self, slope: np.ndarray) -> tuple[np.ndarray, float]:
        scaled = slope * self.scale
        return scaled, math.sqrt(scaled @ scaled) + 1e-100

    def step(self, size: float, largest_error: float) -> float:
        """One leapfrog step, for one gradient. Returns its energy error, or infinity if it was undone."""
        heading, gained_first = kick(self.velocity, *self._pull, size / 2)
        velocity = heading
        self._steps += 1
        if self._steps % _REFRESH_EVERY == 0:
            # Noise added in mid-flight, as in BAOAB (Leimkuhler and Matthews 2013), cancels most of
            # the widening that long steps cause. Added between steps, it does not.
            velocity = _unit(heading + self._noise * self._rng.standard_normal(len(heading)))
            heading = (heading + velocity) / 2
        position = self.position + size * heading * self.scale
        log_density, slope = self._gradient(position)
        pull = self._scaled(slope)
        error = math.inf
        if math.isfinite(log_density + pull[1]):
            velocity, gained_second = kick(velocity, *pull, size / 2)
            error = gained_first + gained_second - (log_density - self.log_density)
        if not abs(error) < largest_error:
            # A fresh direction, since reversing can bounce between two walls for ever.
            self.velocity = _unit(
                self._rng.standard_normal(len(position)) / math.sqrt(len(position)) * 0.3 - self.velocity
            )
            return math.inf
        self.position, self.velocity, self._pull = position, velocity, pull
        self.log_density, self.slope = log_density, slope
        return error


def sample(
    particle: Particle, size: float, error_limit: float, draws: int, thinning: int, advance: Advance
) -> Chain:
    positions = np.empty((draws, len(particle.position)))
    stats = {name: np.empty(draws) for name in ("lp", "step_size", "energy_error", "undone_steps")}
    for draw in range(draws):
        errors = np.empty(thinning)
        for step in range(thinning):
            advance(1)
            errors[step] = particle.step(size, error_limit)
        kept = np.isfinite(errors)
        positions[draw] = particle.position
        stats["lp"][draw], stats["step_size"][draw] = particle.log_density, size
        stats["energy_error"][draw] = math.sqrt(np.sum(errors[kept] ** 2) / max(1, int(kept.sum())))
        stats["undone_steps"][draw] = thinning - kept.sum()
        # The step only ever shrinks, and only where the chain has come to rougher ground.
        if kept.mean() < 0.95:
            size *= 0.95
    return Chain(positions, stats)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / math.sqrt(vector @ vector)
