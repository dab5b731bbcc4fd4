"""Improved variational online Newton (Shen et al. 2024): a mean-field Gaussian from one gradient a step.

The Stan density already holds the prior and sums over rows, so the paper's λ(h + δ) is one precision here.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnnstan.engine.model import Gradient, Model
from bnnstan.execution.threads import Advance
from bnnstan.methods.common import Chain, Draws, Settings, run_approximation
from bnnstan.methods.early_stopping import Referee
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import climb, step_count
from bnnstan.methods.warm_start import warm_start
from bnnstan.model.roles import natural_units

_STEPS, _START_SHARE = 6000, 0.15
_FIRST_SD, _RATE, _LONGEST_MOVE = 0.003, 0.1, 0.02
# The usual forgetting rate of 1e-5 suits millions of steps. This one forgets so many times in a run.
_TURNOVERS = 14


class Ivon:
    """The objective and the rule, over a state that holds the means and then the precisions."""

    def __init__(self, gradient: Gradient, rate: float, forgetting: float, longest: np.ndarray) -> None:
        self._gradient, self._rate, self._forgetting, self._longest = gradient, rate, forgetting, longest
        self._momentum, self._steps = np.zeros_like(longest), 0

    def objective(self, state: np.ndarray, noise: np.ndarray) -> tuple[float, np.ndarray]:
        """The ELBO up to a constant; the slope at a draw, and the curvature that it implies."""
        mean, self._precision = state.reshape(2, -1)
        root = np.sqrt(self._precision)
        level, slope = self._gradient(mean + noise / root)
        return level - np.log(root).sum(), np.concatenate([slope, -slope * noise * root])

    def rule(self, estimates: np.ndarray, pace: float) -> np.ndarray:
        slope, curvature = estimates.reshape(2, -1)
        self._steps += 1
        self._momentum += 0.1 * (slope - self._momentum)
        change = self._forgetting * (curvature - self._precision)
        # The second-order term keeps the precision positive.
        change += change * change / (2 * self._precision)
        newton = self._momentum / (1 - 0.9**self._steps) / (self._precision + change)
        return np.concatenate([pace * (self._rate * newton).clip(-self._longest, self._longest), change])


def _draw(state: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    mean, precision = state.reshape(2, -1)
    return mean + rng.standard_normal((count, len(mean))) / np.sqrt(precision)


@dataclass(frozen=True)
class Options(Settings):
    early_stopping: bool | None = None


def run(model: Model, settings: Options, seed: int) -> Draws:
    steps, units = step_count(model, settings, _STEPS), natural_units(model)
    first = math.ceil(_START_SHARE * steps)
    rest = max(1, steps - first)

    def fit(draws: int, rng: np.random.Generator, advance: Advance) -> Chain:
        referee = Referee(model, settings.early_stopping, True, rng)
        start = np.concatenate([warm_start(referee.fitted, first, rng, advance), (_FIRST_SD * units) ** -2])
        forgetting = min(0.01, _TURNOVERS / rest)
        ivon = Ivon(plain_estimate(referee.fitted, rng), _RATE, forgetting, _LONGEST_MOVE * units)
        path = climb(
            lambda state: ivon.objective(state, rng.standard_normal(len(units))),
            start,
            ivon.rule,
            rest,
            advance,
        )
        referee.watch(path, rest, _draw)
        return Chain(referee.draws(draws, rng, _draw), traces=referee.traces("elbo"))

    return run_approximation(fit, 4, steps, "ivon", settings, seed)
