"""Checking the regressor's options, and turning them into a Stan program's data and a method's settings."""

import itertools
import math
from dataclasses import fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np

from bnnstan import limits
from bnnstan.data.encoder import Encoder
from bnnstan.errors import InputError, require_choice
from bnnstan.methods.common import Settings
from bnnstan.model.choices import LIKELIHOODS, METHODS, PRIORS, STARTS, SUBSPACES

if TYPE_CHECKING:
    from bnnstan.estimators.regressor import BNNRegressor

_COUNTS = ("chains", "warmup", "draws", "max_depth", "leapfrog_steps", "rank", "threads_per_chain")
_AMOUNTS = ("effort", "prior_scale", "step_size", "nu", "temperature")
_ONLY_FOR = {
    "max_depth": ["nuts"],
    "step_size": ["hmc"],
    "leapfrog_steps": ["hmc"],
    "full_rank": ["advi"],
    "minibatch": ["mclmc"],
    "start": ["mclmc", "nuts", "hmc"],
    "rank": ["vi", "subspace"],
    "early_stopping": ["vi", "mle", "ensemble", "dropout", "ivon", "subspace"],
    "dropout_rate": ["dropout"],
    "subspace": ["subspace"],
    "temperature": ["subspace"],
}
# Of the target's sd. Without a floor, noise-free data would drive the step size to zero.
_NOISE_FLOOR = 1e-3


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def foreign_settings(options: "BNNRegressor", method: str) -> list[str]:
    """Those that are set, but belong to other methods."""
    return [name for name, methods in _ONLY_FOR.items() if getattr(options, name) and method not in methods]


def check_options(options: "BNNRegressor") -> None:
    require_choice("method", options.method, METHODS)
    require_choice("likelihood", options.likelihood, LIKELIHOODS)
    require_choice("prior", options.prior, PRIORS)
    for name in _COUNTS:
        if (value := getattr(options, name)) is not None and not is_count(value):
            raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    for name in _AMOUNTS:
        value = getattr(options, name)
        is_left_open = value is None and name not in ("effort", "prior_scale")
        if not is_left_open and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise InputError(f"{name} must be a positive number, not {value!r}.")
    for name, choices in (("start", STARTS), ("subspace", SUBSPACES)):
        if (value := getattr(options, name)) is not None:
            require_choice(name, value, choices)
    if not (isinstance(rate := options.dropout_rate or 0, Real) and 0 <= float(rate) < 1):
        raise InputError(f"dropout_rate must be at least 0 and below 1, not {rate!r}.")
    for name in foreign_settings(options, options.method):
        owners = " or ".join(map(repr, _ONLY_FOR[name]))
        raise InputError(f"{name} is a setting of method {owners}, not of {options.method!r}.")
    limits.require_within(options.rank or 0, limits.RANK, "directions in this rank")
    if options.nu and options.likelihood != "student_t" and options.stan_file is None:
        raise InputError("nu can be fixed only with likelihood 'student_t'.")
    if isinstance(options.random_state, Integral):
        draw_seed(options.random_state)
    if options.n_jobs is not None and not (isinstance(options.n_jobs, Integral) and options.n_jobs):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {options.n_jobs!r}.")


def default_hidden(rows: int) -> tuple[int, ...]:
    return (20, 20) if rows < 4000 else (32, 32) if rows < 20_000 else (48, 48)


def hidden_widths(hidden: Any, rows: int) -> tuple[int, ...]:
    if isinstance(hidden, str) and hidden == "auto":
        return default_hidden(rows)
    widths = tuple(hidden) if np.iterable(hidden) else (hidden,)
    if not all(map(is_count, widths)):
        raise InputError(f"hidden must be 'auto' or the layers' widths, such as (20, 20), not {hidden!r}.")
    limits.require_within(len(widths), limits.LAYERS, "hidden layers")
    return tuple(map(int, widths))


def _as_stan_value(name: str, value: Any) -> Any:
    try:
        return np.asarray(value, dtype=float).tolist()
    except (TypeError, ValueError):
        raise InputError(
            f"The Stan data {name!r} must be a number or a rectangular array of numbers."
        ) from None


def stan_constants(options: "BNNRegressor", encoder: Encoder, widths: tuple[int, ...]) -> dict[str, Any]:
    features = int(encoder.is_network.sum())
    weights = sum((before + 1) * after for before, after in itertools.pairwise([features, *widths, 1]))
    limits.require_within(weights, limits.WEIGHTS, "weights in this network", "Use fewer or narrower layers.")
    if options.full_rank:
        limits.require_within(weights, limits.FULL_RANK_WEIGHTS, "weights for full-rank ADVI")
    # At most: no method's default has more chains, or more draws in all.
    stored = weights * ((options.chains or 8) * options.draws if options.draws else 600)
    limits.require_within(stored, limits.STORED_VALUES, "values to store (weights times chains times draws)")
    return {
        "D": features,
        "P": int(encoder.is_linear.sum()),
        "L": len(widths),
        "width": list(widths),
        "learn_scales": int(options.prior == "learned"),
        "prior_scale": float(options.prior_scale),
        "noise_floor": _NOISE_FLOOR,
        "noise_prior_scale": 1.0,
        "nu_fixed": float(options.nu or 0),
        **{name: _as_stan_value(name, value) for name, value in (options.stan_data or {}).items()},
    }


def workers(n_jobs: int | None) -> int:
    return n_jobs if n_jobs and n_jobs > 0 else max(1, joblib.cpu_count() + 1 + (n_jobs or -1))


def method_settings(options: "BNNRegressor") -> Settings:
    given = {each.name: getattr(options, each.name) for each in fields(Settings) if each.name != "workers"}
    return Settings(**given, workers=workers(options.n_jobs))


def draw_seed(random_state: Any) -> int:
    """The seed to record. Without one, it is drawn afresh, so that any fit can be repeated."""
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise InputError(f"The seed must be 0 or more, not {random_state}.")
        return int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))
