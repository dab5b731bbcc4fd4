"""A good starting point for a chain: a random network, trained briefly."""

import math

import numpy as np
from scipy.optimize import minimize

from bnnstan.engine.model import Gradient, Model
from bnnstan.errors import StanError
from bnnstan.methods.minibatch import plain_estimate
from bnnstan.parallel import Advance

_LEARNING_RATE = 0.04
_ATTEMPTS = 20
# The joint mode has tiny weights and huge prior scales, far from where the posterior's mass is.
_PRIOR_SCALES = ["input_scale", "layer_scale"]
# Unconstrained values for nearly constant, nearly Gaussian noise. The mean is fitted under these first,
# or the noise would explain away whatever is hard to fit.
_PLAIN_NOISE = {"noise_spread": -3.0, "nu": 3.5}


def _is_weight(model: Model) -> np.ndarray:
    """The coordinates of the network's weights and biases."""
    return np.char.startswith(model.coordinates, "W_") | np.char.startswith(model.coordinates, "b_")


def natural_units(model: Model) -> np.ndarray:
    """For each coordinate, a change that moves the network's output by a moderate amount."""
    units = np.full(model.dimension, 0.5)
    for name, shape in model.shapes.items():
        if name.startswith("W_") and len(shape) >= 2:
            # With learned scales the program itself divides by the root of the fan-in.
            fan_in = 1 if model.constants.get("learn_scales") else max(1, shape[-2])
            units[model.coordinates == name] = 1 / math.sqrt(fan_in)
    return units


def random_position(model: Model, rng: np.random.Generator) -> np.ndarray:
    """A random network with a small output, where the density and its gradient are finite."""
    spread = natural_units(model) * np.where(_is_weight(model), 1, 0.4)
    spread[np.isin(model.coordinates, ["W_out", "b_out"])] *= 0.2
    gradient = model.gradient()
    for _ in range(_ATTEMPTS):
        position = spread * rng.standard_normal(model.dimension)
        log_density, slope = gradient(position)
        if math.isfinite(log_density + slope.sum()):
            return position
    raise StanError(
        f"The log density was not finite at any of {_ATTEMPTS} starting points. "
        f"Check the program's constraints against the data. {gradient.rejection}"
    )


def adam(
    gradient: Gradient, position: np.ndarray, rates: np.ndarray, steps: int, advance: Advance
) -> np.ndarray:
    """Climb the density with Adam (Kingma and Ba 2015), each coordinate's rate falling linearly to zero."""
    first, second = np.zeros_like(position), np.zeros_like(position)
    last_good = position
    for step in range(1, steps + 1):
        advance(1)
        log_density, slope = gradient(position)
        if not math.isfinite(log_density + slope.sum()):
            position, rates = last_good, rates / 2
            continue
        last_good = position
        first += 0.1 * (slope - first)
        second += 0.01 * (slope * slope - second)
        pace = (1 - (step - 1) / steps) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        position = position + pace * rates * first / (np.sqrt(second) + 1e-8)
    return last_good


def shapes_noise(model: Model) -> np.ndarray:
    """The coordinates that a warm start leaves at plain noise."""
    return np.isin(model.coordinates, list(_PLAIN_NOISE))


def train(
    model: Model, start: np.ndarray, steps: int, rng: np.random.Generator, advance: Advance, frees_noise: bool
) -> np.ndarray:
    """Each step sees one block of rows."""
    held = np.isin(model.coordinates, _PRIOR_SCALES) | (shapes_noise(model) & (not frees_noise))
    return adam(
        plain_estimate(model, rng), start, _LEARNING_RATE * natural_units(model) * ~held, steps, advance
    )


def _bring_near(model: Model, start: np.ndarray, advance: Advance) -> np.ndarray:
    """Optimise the parameters outside the network. They may be in any units, and Adam steps are small."""
    free = ~(_is_weight(model) | shapes_noise(model) | np.isin(model.coordinates, _PRIOR_SCALES))
    gradient, position = model.gradient(), start.copy()
    some_blocks = range(min(model.block_count, 4))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        advance(0)
        position[free] = values
        log_density, slope = gradient(position, some_blocks)
        # L-BFGS backs off from a huge loss, but gives up at an infinite one.
        return (
            (-log_density, -slope[free]) if math.isfinite(log_density + slope.sum()) else (1e30, 0 * values)
        )

    if free.any():
        position[free] = minimize(loss, start[free], jac=True, method="L-BFGS-B", options={"maxfun": 300}).x
    return position


def warm_start(model: Model, steps: int, rng: np.random.Generator, advance: Advance) -> np.ndarray:
    start = random_position(model, rng)
    for name, value in _PLAIN_NOISE.items():
        start[model.coordinates == name] = value
    return train(model, _bring_near(model, start, advance), steps, rng, advance, frees_noise=False)
