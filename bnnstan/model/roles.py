"""What a program's parameters are for, read from their names (docs/stan-contract.md)."""

import math

import numpy as np

from bnnstan.engine.model import Model, count

# Unconstrained values for nearly constant, nearly Gaussian noise. The mean is fitted under these first,
# or the noise would explain away whatever is hard to fit.
PLAIN_NOISE = {"noise_spread": -3.0, "nu": 3.5}


def is_weight(model: Model) -> np.ndarray:
    """The coordinates of the network's weights and biases."""
    return np.char.startswith(model.coordinates, "W_") | np.char.startswith(model.coordinates, "b_")


def has_ample_rows(model: Model) -> bool:
    """With ten rows for each weight, a network cannot overfit enough to matter."""
    return bool(count(model.rows) >= 10 * is_weight(model).sum())


def is_prior_scale(model: Model) -> np.ndarray:
    """Optimisers leave these alone: the joint mode has tiny weights and huge scales, far from the mass."""
    return np.isin(model.coordinates, ["input_scale", "layer_scale"])


def shapes_noise(model: Model) -> np.ndarray:
    """The coordinates that a warm start leaves at plain noise."""
    return np.isin(model.coordinates, list(PLAIN_NOISE))


def sizes_noise(model: Model) -> np.ndarray:
    return model.coordinates == "sigma"


def natural_units(model: Model) -> np.ndarray:
    """For each coordinate, a change that moves the network's output by a moderate amount."""
    units = np.full(model.dimension, 0.5)
    for name, shape in model.shapes.items():
        if name.startswith("W_") and len(shape) >= 2:
            # With learned scales the program itself divides by the root of the fan-in.
            fan_in = 1 if model.constants.get("learn_scales") else max(1, shape[-2])
            units[model.coordinates == name] = 1 / math.sqrt(fan_in)
    return units


def own_parameters(model: Model) -> list[str]:
    """The names of those outside the network. Unlike its weights and scales, they should converge."""
    return list(dict.fromkeys(model.coordinates[~(is_weight(model) | is_prior_scale(model))].tolist()))
