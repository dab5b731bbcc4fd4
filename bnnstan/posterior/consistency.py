"""Checks that a program's generated quantities describe the same likelihood as its model block.

Stan makes the author write these separately, and a half-done edit would give wrong intervals in silence.
"""

from typing import Any, NoReturn

import numpy as np
from scipy.integrate import cumulative_trapezoid, trapezoid

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Model, count, take
from bnnstan.errors import StanError
from bnnstan.methods.warm_start import random_position
from bnnstan.model.roles import natural_units
from bnnstan.posterior.noise import NOISE_GRID

_ROWS, _SIMULATIONS = 20, 20_000
# Over five standard errors of a share among the simulations.
_SHARE_TOLERANCE = 0.02


def _refuse(what: str) -> NoReturn:
    raise StanError(
        f"The Stan program disagrees with itself: {what}. "
        "An edit to the likelihood must reach both the model block and the generated quantities "
        "(docs/editing-stan.md)."
    )


def check_consistency(model: Model) -> None:
    rng = np.random.default_rng(0)
    rows = take(model.rows, slice(_ROWS))
    small = Model(model.program, rows | {"case_weight": rng.uniform(0.5, 1.5, count(rows))}, model.constants)
    start = random_position(small, rng)
    positions = start + 0.5 * natural_units(small) * rng.standard_normal((4, small.dimension))
    _check_model_block(small, positions)
    for row, position in enumerate(positions[: min(2, count(rows))]):
        probe = _Probe(small, row, position)
        _check_random_draws(probe)
        if model.program.is_location_scale:
            _check_noise(probe)


def _check_model_block(model: Model, positions: np.ndarray) -> None:
    with_data, without = (
        MeanGradient([model.bind(model.rows, likelihood_weight=weight)], model.dimension) for weight in (1, 0)
    )
    no_rows = MeanGradient([model.empty], model.dimension)
    in_model = np.array([with_data(position)[0] - without(position)[0] for position in positions])
    generated = model.bind(model.rows, want_log_lik=1).write(positions, ["log_lik"])["log_lik"]
    weighted = generated @ model.rows["case_weight"]
    leftover = np.array([without(position)[0] - no_rows(position)[0] for position in positions])
    # A term that is the same everywhere changes no posterior.
    for gap in (in_model - weighted, leftover):
        if np.ptp(gap[np.isfinite(gap)] if np.isfinite(gap).any() else 0) > 1e-6 * (
            1 + np.abs(weighted).min()
        ):
            _refuse(
                "the model block's likelihood is not likelihood_weight times the sum of case_weight * log_lik"
            )


class _Probe:
    """The program at one position, on copies of one row."""

    def __init__(self, model: Model, row: int, position: np.ndarray) -> None:
        self._model, self._row, self._position = model, row, position

    def generate(
        self, names: list[str], copies: int = 1, y: np.ndarray | None = None, **wants: Any
    ) -> list[Any]:
        rows = take(self._model.rows, np.full(copies, self._row))
        if y is not None:
            rows["y" if "y" in rows else "y_raw"] = y
        values = self._model.bind(rows, **wants).write(self._position[None], names)
        return [values[name][0] for name in names]

    def density(self, y: np.ndarray) -> np.ndarray:
        return np.exp(self.generate(["log_lik"], len(y), y, want_log_lik=1)[0])


def _check_random_draws(probe: _Probe) -> None:
    (simulated,) = probe.generate(["y_rep"], _SIMULATIONS, want_y_rep=1)
    if not np.any(simulated % 1):
        values, counts = np.unique(simulated, return_counts=True)
        gaps = np.cumsum(probe.density(values) - counts / _SIMULATIONS)
        # Counts so large that few recur cannot be checked value by value.
        gaps *= len(values) < _SIMULATIONS / 50
    else:
        shares = np.linspace(0.02, 0.98, 500)
        values = np.quantile(simulated, shares)
        gaps = cumulative_trapezoid(probe.density(values), values) - (shares[1:] - shares[0])
    if not np.abs(gaps).max() < _SHARE_TOLERANCE:
        _refuse("y_rep is not drawn from the density that log_lik gives")


def _check_noise(probe: _Probe) -> None:
    names = ["location", "scale", "noise_mean", "noise_variance", "noise_cdf"]
    location, scale, mean, variance, cdf = probe.generate(
        names, want_location=1, G=len(NOISE_GRID), grid=NOISE_GRID
    )
    z = np.sinh(np.linspace(-14, 14, 8001))
    density = probe.density(location + scale * z) * scale
    integrated = np.interp(NOISE_GRID, z, cumulative_trapezoid(density, z, initial=0))
    if not np.abs(integrated - cdf).max() < 0.005:
        _refuse("location, scale and noise_cdf do not give the density that log_lik gives")
    near = np.abs(z) < 1000
    second, second_near = trapezoid(z * z * density, z), trapezoid((z * z * density)[near], z[near])
    # Tails too heavy to integrate leave the moments unchecked.
    if second < 1.01 * second_near:
        first = trapezoid(z * density, z)
        if not (abs(first - mean) < 0.02 * second**0.5 and abs(second - first**2 - variance) < 0.03 * second):
            _refuse("noise_mean or noise_variance is not that of the density that log_lik gives")
