"""Trends, groups and wide tables, where a plain network is the wrong prior."""

import numpy as np
import pandas as pd

from suites.problem import Problem, from_arrays, from_table
from suites.unseen import r_table


def line(seed: int) -> Problem:
    """y = 2x on (0, 1), with noise 0.1. The test rows are the true line, far beyond."""
    rng = np.random.default_rng(seed)
    x = np.r_[rng.random(200), 1.5, 3, 10]
    return from_arrays("line", x[:, None], 2 * x + np.r_[rng.normal(0, 0.1, 200), 0, 0, 0], 200, seed=seed)


def air_passengers(seed: int) -> Problem:
    """Box and Jenkins's monthly series. The last two years are the test."""
    passengers = r_table("datasets/AirPassengers")["value"]
    months = pd.date_range("1949-01-01", periods=len(passengers), freq="MS").strftime("%Y-%m-%d")
    table = pd.DataFrame({"date": months, "passengers": passengers.to_numpy()})
    return from_table("air_passengers", table, len(table) - 24, seed=seed)


def groups(levels: int, seed: int, as_numbers: bool = False) -> Problem:
    """Five training rows for each level, with a group sd of 1 and noise of 0.3. The best RMSE is 0.33."""
    rng = np.random.default_rng(seed)
    level = np.r_[rng.permutation(np.repeat(np.arange(levels), 5)), rng.integers(levels, size=2000)]
    x = rng.normal(size=len(level))
    y = rng.normal(size=levels)[level] + np.sin(x) + rng.normal(0, 0.3, len(level))
    table = pd.DataFrame(
        {"x": x, "group": level + 10_000 if as_numbers else [f"g{n}" for n in level], "y": y}
    )
    name = f"{levels} levels" + (" as numbers" if as_numbers else "")
    return from_table(name, table, 5 * levels, seed=seed)


def sleepstudy(seed: int) -> Problem:
    """Belenky et al. (2003). lme4's mean slope is 10.47 ± 1.55. No row is held out."""
    table = r_table("lme4/sleepstudy")
    X, y = table[["Days", "Subject"]], table["Reaction"]
    return Problem("sleepstudy", X, y, X, y, seed, {"linear": ["Days"], "varying": {"Days": "Subject"}})


def wide(seed: int) -> Problem:
    """1,000 rows by 500 columns, 5 of them relevant, with noise of 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 500))
    x1, x2, x3, x4, x5 = X[:, :5].T
    y = 2 * x1 - 1.5 * x2 + x3 + 2 * np.sin(x4) + 0.7 * x5**2 + rng.normal(size=len(X))
    return from_arrays("500 columns", X[:, rng.permutation(500)], y, 1000, seed=seed)


def problems(seeds: int = 1) -> list[Problem]:
    return [
        problem
        for seed in range(seeds)
        for problem in (
            line(seed),
            air_passengers(seed),
            groups(600, seed),
            groups(600, seed, as_numbers=True),
            groups(10_000, seed),
            sleepstudy(seed),
            wide(seed),
        )
    ]
