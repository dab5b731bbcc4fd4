"""What each input does to the mean prediction."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from bnnstan.data.names import find_column
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import Predictive, tails_of

_BACKGROUND_ROWS, _GRID_POINTS, _DRAWS = 100, 25, 200


def _thinned(fit: Fit) -> Fit:
    chains, draws = fit.chains_and_draws
    stride = max(1, chains * draws // _DRAWS)
    return replace(fit, parameters={name: value[:, ::stride] for name, value in fit.parameters.items()})


def _some_rows(codes: np.ndarray) -> np.ndarray:
    return codes[np.random.default_rng(0).permutation(len(codes))[:_BACKGROUND_ROWS]]


def _mean_draws_with(fit: Fit, codes: np.ndarray, place: int, values: np.ndarray) -> np.ndarray:
    changed = codes.copy()
    changed[:, place] = values
    return Predictive(fit, changed).mean_draws()


def _summary(draws: np.ndarray, level: float, index: pd.Index) -> pd.DataFrame:
    """`draws` has a row for each entry of `index`."""
    lower, upper = np.quantile(draws, tails_of(level), axis=1)
    return pd.DataFrame({"mean": draws.mean(axis=1), "lower": lower, "upper": upper}, index)


def effect(fit: Fit, name: Hashable, codes: np.ndarray, level: float) -> pd.DataFrame:
    """Partial dependence (Friedman 2001) under each posterior draw."""
    columns = fit.design.encoder.columns
    names = [column.name for column in columns]
    place = names.index(str(find_column(pd.DataFrame(columns=names), name)))
    column = columns[place]
    if column.kind == "category":
        grid = np.arange(len(column.levels), dtype=float)
    else:
        known = codes[~np.isnan(codes[:, place]), place]
        # One extreme value would leave a single grid point for all the rest.
        low, high = np.quantile(known, [0.01, 0.99], method="nearest") if len(known) else (0, 0)
        if high == low:
            low, high = column.lowest, column.highest
        grid = column.grid(low, high, _GRID_POINTS)
    fit, rows = _thinned(fit), _some_rows(codes)
    draws = np.array([_mean_draws_with(fit, rows, place, value).mean(axis=1) for value in grid])
    return _summary(draws, level, pd.Index(column.decode(grid), name=column.name))


def importance(fit: Fit, codes: np.ndarray, level: float) -> pd.DataFrame:
    """The root of Sobol's total effect by Jansen's (1999) formula: sqrt(mean((f(x) - f(x'))²) / 2),
    where x' has one column from another row. For a linear term it is |slope| times the column's sd."""
    fit, shuffled = _thinned(fit), np.random.default_rng(0).permutation(codes)
    draws = np.zeros((codes.shape[1], len(fit.positions)))
    for place, values in enumerate(shuffled.T):
        others = np.roll(values, 1)
        # Only rows that the swap changes are computed, so that a rare value is not missed.
        changed = np.flatnonzero(~np.isclose(values, others, rtol=0, atol=0, equal_nan=True))
        if len(some := changed[:_BACKGROUND_ROWS]):
            before, after = (
                _mean_draws_with(fit, shuffled[some], place, each[some]) for each in (values, others)
            )
            draws[place] = np.sqrt(np.mean((after - before) ** 2, axis=1) / 2 * len(changed) / len(codes))
    names = pd.Index([column.name for column in fit.design.encoder.columns], name="column")
    return _summary(draws, level, names).sort_values("mean", ascending=False)
