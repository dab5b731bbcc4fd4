"""Microcanonical Langevin dynamics (Robnik et al. 2023): motion at unit speed, with no accept step."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnnstan.engine.bridge import MeanGradient, RawGradient
from bnnstan.engine.model import Gradient
from bnnstan.methods.dynamics import leapfrog

_LONGEST_MEMORY = 300
# In typical speeds. One batch's freak slope would otherwise throw a prior's scale far out into its tail.
_FASTEST = 4.0


@dataclass(frozen=True)
class Landscape:
    """A log density, in the form that the compiled loop calls."""

    raw: tuple[Any, int]
    """A function with the bridge's signature, and its first argument."""
    at: Callable[[np.ndarray, int], tuple[float, np.ndarray]]
    """The same from Python, for a position and a batch."""
    check: Callable[[int], None]
    """Raises the error behind the function's status."""
    order: np.ndarray
    """The batches that the steps see in turn. One batch is the whole table."""
    instances: int = 1
    threads: int = 1

    @classmethod
    def exact(cls, gradient: MeanGradient) -> "Landscape":
        order = np.zeros(1, np.int64)
        return cls(
            gradient.raw, lambda x, _: gradient(x), gradient.check, order, gradient.count, gradient.threads
        )

    @classmethod
    def batched(cls, gradient: MeanGradient, rng: np.random.Generator) -> "Landscape":
        """The order is the same in every pass. The batches' errors then cancel over any run of that many
        steps, and heat the chain far less than they do if each pass is shuffled anew."""
        order = rng.permutation(gradient.count).astype(np.int64)
        return cls(gradient.raw, lambda x, batch: gradient(x, [batch]), gradient.check, order)

    @classmethod
    def of_function(cls, gradient: Gradient, dimension: int) -> "Landscape":
        failures: list[BaseException] = []

        def call(_handles: int, _count: int, _threads: int, position: int, out: int) -> int:
            given, result = (
                np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_double)), (length,))
                for address, length in ((position, dimension), (out, dimension + 1))
            )
            try:
                result[-1], result[:-1] = gradient(given)
            except BaseException as error:
                failures.append(error)
                return 2
            return 0

        def check(status: int) -> None:
            if status:
                raise failures[0]

        return cls((RawGradient(call), 0), lambda x, _: gradient(x), check, np.zeros(1, np.int64))


@dataclass(frozen=True)
class Stretch:
    """What some steps met."""

    mean_log_density: float
    mean_square_slope: np.ndarray
    errors: np.ndarray
    """In the energy, and infinite for a step that was undone."""


class Particle:
    """One chain's state."""

    def __init__(self, landscape: Landscape, position: np.ndarray, rng: np.random.Generator) -> None:
        self.landscape, self.position, self._rng = landscape, position.copy(), rng
        log_density, slope = landscape.at(position, int(landscape.order[-1]))
        self._slope = np.r_[slope, log_density]
        self._velocity = rng.standard_normal(len(position))
        self._velocity /= np.linalg.norm(self._velocity)
        self.steps = 0

    @property
    def log_density(self) -> float:
        return float(self._slope[-1])

    def move(self, steps: int, size: float, scale: np.ndarray, largest_error: float = math.inf) -> Stretch:
        """In a step, each coordinate typically moves by `size` times its `scale`."""
        land, dimension = self.landscape, len(self.position)
        order = land.order[np.arange(self.steps, self.steps + steps) % len(land.order)]
        squares, errors = np.zeros(dimension), np.empty(steps)
        # The number of steps over which the velocity forgets its direction.
        # Steps on batches are short beside the posterior's width, so they always need a long run.
        memory = float(
            _LONGEST_MEMORY if len(land.order) > 1 else min(_LONGEST_MEMORY, max(10, dimension / 2))
        )
        fastest = _FASTEST / math.sqrt(dimension) if len(land.order) > 1 else 1.0
        status, total = leapfrog(
            *land.raw,
            *(land.instances, land.threads, order, self.steps),
            *(self.position, self._velocity, self._slope, scale),
            *(size * math.sqrt(dimension), memory, largest_error, fastest, self._rng, squares, errors),
        )
        land.check(status)
        self.steps += steps
        return Stretch(total / steps, squares / steps, errors)
