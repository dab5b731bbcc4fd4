"""The one optimiser loop. A method brings its own objective, and may bring its own rule for a step."""

import math
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from bnnstan.engine.model import Gradient, Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Settings

# From the slope, and a pace that falls from 1 to 0, to a step.
Rule = Callable[[np.ndarray, float], np.ndarray]
# Each position that was reached, with the objective there.
Path = Iterator[tuple[np.ndarray, float]]


class Adam:
    """Kingma and Ba (2015), with a rate for each coordinate."""

    def __init__(self, rates: np.ndarray) -> None:
        self._rates, self._first, self._second = rates, np.zeros_like(rates), np.zeros_like(rates)
        self._steps = 0

    def __call__(self, slope: np.ndarray, pace: float) -> np.ndarray:
        self._steps += 1
        self._first += 0.1 * (slope - self._first)
        self._second += 0.01 * (slope * slope - self._second)
        pace = pace * math.sqrt(1 - 0.99**self._steps) / (1 - 0.9**self._steps)
        return pace * self._rates * self._first / (np.sqrt(self._second) + 1e-8)


def climb(objective: Gradient, position: np.ndarray, rule: Rule, steps: int, advance: Advance) -> Path:
    """Yields once for each step. One that ends at no finite objective is undone, and slows the rest."""
    reached, caution = (position, -math.inf), 1.0
    for step in range(steps):
        advance(1)
        level, slope = objective(position)
        if math.isfinite(level + slope.sum()):
            reached = position, level
            position = position + rule(slope, caution * (1 - step / steps))
        else:
            position, caution = reached[0], caution / 2
        yield reached


def end_of(path: Path) -> np.ndarray:
    return deque(path, maxlen=1)[0][0]


def step_count(model: Model, settings: Settings, for_one_block: int) -> int:
    """A step sees one block of rows, so a large table needs more steps, though fewer passes."""
    return settings.warmup or settings.scaled(for_one_block * math.cbrt(model.block_count), least=100)
