"""Keeping an optimiser from overfitting: some rows are held out, and pick the best point on its path."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bnnstan.engine.model import Gradient, Model, count, take
from bnnstan.execution.threads import Advance
from bnnstan.methods.laplace import with_laplace_beta
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import Adam, Path, climb
from bnnstan.methods.warm_start import learning_rates, untrained
from bnnstan.model.roles import has_ample_rows, is_weight, sizes_noise

# From an optimiser's state and a count, to that many positions.
Sampler = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]

_HELD_SHARE, _FEWEST_HELD, _MOST_HELD = 0.1, 25, 1000
_GENTLE_START = 0.3
_CHECKS, _JUDGED_DRAWS = 50, 24
_NOISE_STEP, _MOST_NOISE_STEPS = 0.1, 80


def _copies(position: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.tile(position, (count, 1))


class Referee:
    """Watches paths on the `fitted` rows. With no rows held out, the `best` state is the last."""

    def __init__(
        self, model: Model, holds_out: bool | None, refits_noise: bool, rng: np.random.Generator
    ) -> None:
        rows = count(model.rows)
        self._model, self.fitted, self._held = model, model, None
        self.holds_out = not has_ample_rows(model) if holds_out is None else holds_out
        if self.holds_out:
            size = max(1, min(_MOST_HELD, rows // 4, max(_FEWEST_HELD, round(_HELD_SHARE * rows))))
            held, rest = np.split(rng.permutation(rows), [size])
            self.fitted = replace(model, rows=take(model.rows, rest))
            self._held = model.bind(take(model.rows, held), want_log_lik=1)
            self._shares = model.rows["case_weight"][held] / model.rows["case_weight"][held].sum()
        self._noise_step = _NOISE_STEP * sizes_noise(model) * refits_noise
        self._noise_steps, self._best_level = 0, -math.inf
        self.best = np.empty(0)
        self.noise_shift = np.zeros(model.dimension)
        """To add to each draw. The fitted rows understate the noise, so it is refitted to those held out."""
        self.states: list[np.ndarray] = []
        """At each check of a path that has no sampler."""
        self._objective: list[float] = []
        self._levels: list[float] = []

    def watch(self, path: Path, steps: int, sampler: Sampler | None = None) -> None:
        every = max(1, steps // _CHECKS)
        for first in path:
            # The mean of a stretch is free of the steps' jitter.
            total, objective, taken = first[0].copy(), first[1], 1
            for state, level in itertools.islice(path, every - 1):
                total += state
                objective, taken = objective + level, taken + 1
            if sampler is None:
                self.states.append(total / taken)
            self._objective.append(objective / taken)
            self._judge(total / taken, sampler)

    def draws(self, count: int, rng: np.random.Generator, sampler: Sampler = _copies) -> np.ndarray:
        """From the best state, which begins with its central position."""
        centre = self.best[: self._model.dimension] + self.noise_shift
        return with_laplace_beta(self._model, centre, sampler(self.best, count, rng) + self.noise_shift, rng)

    def traces(self, objective: str) -> dict[str, np.ndarray]:
        held_out = {"held_out_log_density": np.array(self._levels)} if self._levels else {}
        return {objective: np.array(self._objective), **held_out}

    def _judge(self, state: np.ndarray, sampler: Sampler | None) -> None:
        if self._held is None:
            self.best = state
            return
        # The same random numbers at each check, so that luck does not decide.
        positions = sampler(state, _JUDGED_DRAWS, np.random.default_rng(0)) if sampler else state[None]
        self._levels.append(level := self._fit_noise(positions))
        if level > self._best_level or not len(self.best):
            self.best, self._best_level = state, level
            self.noise_shift = self._noise_steps * self._noise_step

    def with_refitted_noise(self, positions: np.ndarray) -> np.ndarray:
        """For draws that were made after the last path."""
        if self._held is not None:
            self._fit_noise(positions)
        return positions + self._noise_steps * self._noise_step

    def _fit_noise(self, positions: np.ndarray) -> float:
        """The held-out rows' mean log density, once steps in the noise's size no longer raise it."""
        level = self._level(positions, self._noise_steps)
        for direction in (1, -1) if self._noise_step.any() else ():
            while abs(steps := self._noise_steps + direction) <= _MOST_NOISE_STEPS:
                if not (trial := self._level(positions, steps)) > level:
                    break
                level, self._noise_steps = trial, steps
        return level

    def _level(self, positions: np.ndarray, noise_steps: int) -> float:
        assert self._held is not None
        log_lik = self._held.write(positions + noise_steps * self._noise_step, ["log_lik"])["log_lik"]
        level = float(self._shares @ logsumexp(log_lik, axis=0)) - math.log(len(positions))
        return -math.inf if math.isnan(level) else level


def train_network(
    referee: Referee,
    steps: int,
    rng: np.random.Generator,
    advance: Advance,
    adapt: Callable[[Gradient], Gradient] = lambda gradient: gradient,
    sampler: Sampler | None = None,
    rate_share: float = 0.5,
) -> None:
    """Climb the density, as changed by `adapt`: with plain noise, then from the best with free noise."""
    model = referee.fitted
    objective, start = adapt(plain_estimate(model, rng)), untrained(model, rng, advance)
    # With little or no prior to smooth it, a network keeps the wiggles that it starts with.
    if model.constants.get("learn_scales"):
        start[is_weight(model)] *= _GENTLE_START
    for frees_noise, share in ((False, 0.7), (True, 0.3)):
        rule, own = Adam(rate_share * learning_rates(model, start, frees_noise)), math.ceil(share * steps)
        referee.watch(climb(objective, start, rule, own, advance), own, sampler)
        start = referee.best
