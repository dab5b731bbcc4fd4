"""A good starting point for a chain: a random network, trained briefly."""

import math
from collections.abc import Iterable

import numpy as np

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Gradient, Model
from bnnstan.errors import StanError
from bnnstan.execution.threads import Advance
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.methods.optimiser import Adam, climb, end_of
from bnnstan.model.roles import (
    declared_starts,
    is_hyperparameter,
    is_prior_scale,
    is_weight,
    natural_units,
    shapes_noise,
)

_LEARNING_RATE = 0.04
_ATTEMPTS = 20
_MORE_STARTS = 60
_SOME_BATCHES = 16


def random_position(model: Model, rng: np.random.Generator) -> np.ndarray:
    """A random network with a small output, where the density and its gradient are finite."""
    spread = natural_units(model) * np.where(is_weight(model), 1, 0.4)
    spread[np.isin(model.coordinates, ["W_out", "b_out", "W_direct", "b_level", "b_slope"])] *= 0.15
    gradient = MeanGradient(model.batches[:_SOME_BATCHES], model.dimension)
    declared = declared_starts(model)
    for _ in range(_ATTEMPTS):
        position = np.where(np.isnan(declared), spread * rng.standard_normal(model.dimension), declared)
        log_density, slope = gradient(position)
        if math.isfinite(log_density + slope.sum()):
            return position
    raise StanError(
        f"The log density was not finite at any of {_ATTEMPTS} starting points. "
        f"Check the program's constraints against the data. {gradient.rejection}"
    )


def _optimise_part(objective: Gradient, start: np.ndarray, free: np.ndarray, advance: Advance) -> np.ndarray:
    """Only the `free` coordinates move, by L-BFGS, so they may be in any units."""
    position = start.copy()

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        advance(0)
        position[free] = values
        level, slope = objective(position)
        # L-BFGS backs off from a huge loss, but gives up at an infinite one.
        return (-level, -slope[free]) if math.isfinite(level + slope.sum()) else (1e30, 0 * values)

    if free.any():
        from scipy.optimize import minimize

        position[free] = minimize(loss, start[free], jac=True, method="L-BFGS-B", options={"maxfun": 300}).x
    return position


def ranked_optima(
    objective: Gradient, starts: Iterable[np.ndarray], free: np.ndarray, advance: Advance
) -> list[tuple[np.ndarray, float]]:
    """Where each start leads, with the objective there. The best is first."""
    optima = (_optimise_part(objective, start, free, advance) for start in starts)
    levels = [(each, float(np.nan_to_num(objective(each)[0], nan=-math.inf))) for each in optima]
    return sorted(levels, key=lambda pair: -pair[1])


def untrained(model: Model, rng: np.random.Generator, advance: Advance) -> np.ndarray:
    """A random network with plain noise. The other parameters are optimised, since Adam's steps are small."""
    start = random_position(model, rng)
    others = ~is_weight(model) & np.isnan(declared_starts(model)) & ~is_hyperparameter(model, start)
    starts = [start]
    # A network's many optima are about equally good. A small program's need not be.
    if not is_weight(model).any():
        starts += list(start + others * rng.standard_normal((_MORE_STARTS, model.dimension)))
    return ranked_optima(
        MeanGradient(model.batches[:_SOME_BATCHES], model.dimension), starts, others, advance
    )[0][0]


def learning_rates(
    model: Model, start: np.ndarray, frees_noise: bool, frees_scales: bool = False
) -> np.ndarray:
    held = (is_prior_scale(model) & (not frees_scales)) | (shapes_noise(model) & (not frees_noise))
    return _LEARNING_RATE * natural_units(model) * ~(held | is_hyperparameter(model, start))


def warm_start(model: Model, steps: int, rng: np.random.Generator, advance: Advance) -> np.ndarray:
    start = untrained(model, rng, advance)
    rule = Adam(learning_rates(model, start, frees_noise=False))
    return end_of(climb(plain_estimate(model, rng), start, rule, steps, advance))
