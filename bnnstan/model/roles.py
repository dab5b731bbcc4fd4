"""What a program's parameters are for: by name, or as its comments declare (docs/stan-contract.md)."""

import math
import re
from functools import cache

import numpy as np

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Model, count, take
from bnnstan.errors import StanError

# For a network that declares no role at all.
_BY_NAME = "// @prior_scale input_scale layer_scale\n// @late noise_spread=-3"
_DECLARATION = re.compile(r"//\s*@(prior_scale|start|late)\b(.*)")
_PROBE_ROWS = 20


@cache
def _declared(source: str, parameters: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """For each role, its parameters with their unconstrained starting values."""
    roles: dict[str, dict[str, float]] = {"prior_scale": {}, "start": {}, "late": {}}
    own = _DECLARATION.findall(source)
    for role, words in own or _DECLARATION.findall(_BY_NAME if "W_in" in parameters else ""):
        for word in words.split():
            name, _, value = word.partition("=")
            if own and not (name in parameters and re.fullmatch(r"(-?\d+(\.\d+)?)?", value)):
                raise StanError(f"In the comment @{role}, {word!r} is not a parameter, or parameter=number.")
            roles[role][name] = float(value or 0)
    return roles


def _has_role(model: Model, role: str) -> np.ndarray:
    return np.isin(model.coordinates, list(_declared(model.program.source, model.program.parameters)[role]))


def declared_starts(model: Model) -> np.ndarray:
    """For each coordinate, where the program says that a fit should begin, or NaN."""
    roles = _declared(model.program.source, model.program.parameters)
    values = roles["prior_scale"] | roles["start"] | roles["late"]
    return np.array([values.get(name, math.nan) for name in model.coordinates.tolist()])


def is_weight(model: Model) -> np.ndarray:
    """The coordinates of the network's weights and biases."""
    return np.char.startswith(model.coordinates, "W_") | np.char.startswith(model.coordinates, "b_")


def has_ample_rows(model: Model) -> bool:
    """With ten rows for each weight, a network cannot overfit enough to matter."""
    return bool(count(model.rows) >= 10 * is_weight(model).sum())


def is_prior_scale(model: Model) -> np.ndarray:
    """Optimisers leave these alone: the joint mode has tiny weights and huge scales, far from the mass."""
    return _has_role(model, "prior_scale")


def is_hyperparameter(model: Model, position: np.ndarray) -> np.ndarray:
    """The parameters that no row's likelihood depends on, such as tau in a ~ normal(0, tau).

    The density has no mode in these: it grows without bound as a and tau shrink together.
    """
    some = take(model.rows, slice(_PROBE_ROWS))
    with_rows, without = (
        MeanGradient([model.bind(some, likelihood_weight=weight)], model.dimension)(position)[1]
        for weight in (1.0, 0.0)
    )
    reached = model.coordinates[~np.isclose(with_rows, without, rtol=1e-12, atol=0)]
    return ~np.isin(model.coordinates, reached) & ~is_weight(model)


def shapes_noise(model: Model) -> np.ndarray:
    """Held until the mean has been fitted, or the noise would explain away whatever is hard to fit."""
    return _has_role(model, "late")


def sizes_noise(model: Model) -> np.ndarray:
    return model.coordinates == "sigma"


def own_parameters(model: Model) -> list[str]:
    """The names of those that should converge, unlike a network's weights and what only shapes its fit."""
    is_shape = ~np.isnan(declared_starts(model)) & is_weight(model).any()
    return list(dict.fromkeys(model.coordinates[~(is_weight(model) | is_shape)].tolist()))


def natural_units(model: Model) -> np.ndarray:
    """For each coordinate, a change that moves the network's output by a moderate amount."""
    units = np.full(model.dimension, 0.5)
    for name, shape in model.shapes.items():
        if name.startswith("W_") and len(shape) >= 2:
            # With learned scales the program itself divides by the root of the fan-in.
            fan_in = 1 if model.constants.get("learn_scales") else max(1, shape[-2])
            units[model.coordinates == name] = 1 / math.sqrt(fan_in)
    return units
