"""The simulated data of Hosseini and Karimi (2026). docs/paper.md lists what we chose where it is silent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnnstan.errors import require_choice

_OUTLIER_SHARE, _OUTLIER_FACTOR = 0.05, 5.0
_GRID_POINTS, _TEST_ROWS = 300, 900


@dataclass(frozen=True)
class _Simulation:
    columns: int
    reach: float
    """Each input is uniform between minus and plus this."""
    function: Callable[..., np.ndarray]
    noise: Callable[[np.random.Generator, np.ndarray], np.ndarray]
    """Given the first input."""


def _contaminated(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    inflation = np.where(rng.random(len(x)) < _OUTLIER_SHARE, _OUTLIER_FACTOR, 1)
    return 0.1 * inflation * rng.standard_t(3, len(x))


SIMULATIONS = {
    "nonlinear": _Simulation(
        5,
        2.0,
        lambda x1, x2, x3, x4, x5: np.sin(x1) + 0.5 * x2**2 - 0.3 * x3 * x4 + np.exp(-(x5**2)),
        lambda rng, x: 0.1 * rng.standard_normal(len(x)),
    ),
    "heavy-tailed": _Simulation(1, 3.0, np.sin, _contaminated),
    "heteroscedastic": _Simulation(
        1, 3.0, np.sin, lambda rng, x: (0.1 + 0.15 * np.abs(x)) * rng.standard_normal(len(x))
    ),
}


def simulate(name: str, rows: int | None, seed: int) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Inputs, the target, and the true mean. With no number of rows, they are the test rows of that seed."""
    require_choice("simulation", name, SIMULATIONS)
    simulation, rng = SIMULATIONS[name], np.random.default_rng([seed, rows is None])
    X = rng.uniform(-simulation.reach, simulation.reach, (rows or _TEST_ROWS, simulation.columns))
    if rows is None and simulation.columns == 1:
        X[:, 0] = np.repeat(np.linspace(-1, 1, _GRID_POINTS) * simulation.reach, _TEST_ROWS // _GRID_POINTS)
    truth = simulation.function(*X.T)
    table = pd.DataFrame(X, columns=[f"x{number + 1}" for number in range(simulation.columns)])
    return table, pd.Series(truth + simulation.noise(rng, X[:, 0]), name="y"), truth
