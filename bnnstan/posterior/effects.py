"""What each input does to the mean prediction, or to the probability of a class."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data.columns import Column
from bnnstan.data.names import find_column, listing
from bnnstan.errors import InputError
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import predictive_of, tails_of

_BACKGROUND_ROWS, _CONTRAST_ROWS, _SWAPPED_ROWS, _GRID_POINTS, _DRAWS = 100, 1000, 150, 25, 200
# Values times background rows, in all and at once.
_MOST_ROWS, _BATCH_ROWS = 10_000, 5000
# Of all columns' importance together. Below it, an effect is too small to be told from Monte Carlo error.
_TRACE = 0.01


def _thinned(fit: Fit) -> Fit:
    chains, draws = fit.chains_and_draws
    stride = max(1, chains * draws // _DRAWS)
    return replace(fit, parameters={name: value[:, ::stride] for name, value in fit.parameters.items()})


def _response(fit: Fit, codes: np.ndarray) -> np.ndarray:
    """By draw, row and output: the mean, the second of two classes, or each of more."""
    predictive: Any = predictive_of(fit, codes)
    if fit.design.target.kind != "class":
        return predictive.mean_draws()[..., None]
    probabilities = predictive.probability_draws()
    return probabilities[..., 1:] if probabilities.shape[-1] == 2 else probabilities


def _input(fit: Fit, name: Hashable) -> tuple[int, Column]:
    columns = fit.design.encoder.columns
    names = [column.name for column in columns]
    place = names.index(str(find_column(pd.DataFrame(columns=names), name)))
    if columns[place].is_passed:
        raise InputError(f"Column {names[place]!r} is handed to the program, and is no input.")
    return place, columns[place]


def _background(fit: Fit, codes: np.ndarray, count: int) -> np.ndarray:
    """Rows that stand for the table: they are evenly spaced in order of their prediction."""
    if len(codes) <= count:
        return codes
    pool = codes[np.random.default_rng(0).permutation(len(codes))[: max(count, 3 * _BACKGROUND_ROWS)]]
    if len(pool) == count:
        return pool
    order = np.argsort(_response(fit, pool)[..., 0].mean(axis=0))
    return pool[order[((np.arange(count) + 0.5) * len(pool) / count).astype(int)]]


def _averages(fit: Fit, rows: np.ndarray, place: int, values: np.ndarray) -> np.ndarray:
    """By draw, value and output: the response over `rows`, with one column set to each value."""
    step, parts = max(1, _BATCH_ROWS // len(rows)), []
    for start in range(0, len(values), step):
        some = values[start : start + step]
        changed = np.tile(rows, (len(some), 1))
        changed[:, place] = np.repeat(some, len(rows))
        response = _response(fit, changed)
        parts.append(response.reshape(len(response), len(some), len(rows), -1).mean(axis=2))
    return np.concatenate(parts, axis=1)


def _rows_for(fit: Fit, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return _background(fit, codes, np.clip(_MOST_ROWS // len(values), 1, _BACKGROUND_ROWS))


def _summary(draws: np.ndarray, level: float, index: pd.Index) -> pd.DataFrame:
    """`draws` has a column for each entry of `index`."""
    lower, upper = np.quantile(draws, tails_of(level), axis=0)
    return pd.DataFrame({"mean": draws.mean(axis=0), "lower": lower, "upper": upper}, index)


def _by_class(fit: Fit, tables: list[pd.DataFrame]) -> pd.DataFrame:
    return (
        tables[0] if len(tables) == 1 else pd.concat(tables, keys=fit.design.target.labels, names=["class"])
    )


def _summaries(fit: Fit, draws: np.ndarray, level: float, index: pd.Index) -> pd.DataFrame:
    return _by_class(fit, [_summary(each, level, index) for each in np.moveaxis(draws, -1, 0)])


def _levels(fit: Fit, place: int) -> tuple[np.ndarray, pd.Index] | None:
    """The codes and names of a category's levels, or of a whole-number column that is pooled as one."""
    column = fit.design.encoder.columns[place]
    if column.kind == "category":
        return np.arange(len(column.levels), dtype=float), pd.Index(column.levels, name=column.name)
    values = next((group.values for group in fit.design.groups if group.column == place), None)
    return (
        (np.array(values), pd.Index([f"{each:.0f}" for each in values], name=column.name)) if values else None
    )


def _grid(column: Column, codes: np.ndarray) -> np.ndarray:
    known = codes[~np.isnan(codes)]
    # One extreme value would leave a single grid point for all the rest.
    low, high = np.quantile(known, [0.01, 0.99], method="nearest") if len(known) else (0, 0)
    if high == low:
        low, high = column.lowest, column.highest
    is_whole = column.kind == "number" and len(known) and not np.any(known % 1)
    # Between whole numbers the data say nothing.
    if is_whole and high - low < _GRID_POINTS:
        return np.unique(np.r_[low, known[(low < known) & (known < high)], high])
    return column.grid(low, high, _GRID_POINTS)


def effect(fit: Fit, name: Hashable, codes: np.ndarray, level: float) -> pd.DataFrame:
    """Partial dependence (Friedman 2001) under each posterior draw."""
    place, column = _input(fit, name)
    fit, levels = _thinned(fit), _levels(fit, place)
    values = _grid(column, codes[:, place]) if levels is None else levels[0]
    index = pd.Index(column.decode(values), name=column.name) if levels is None else levels[1]
    return _summaries(fit, _averages(fit, _rows_for(fit, codes, values), place, values), level, index)


def _slopes(fit: Fit, rows: np.ndarray, place: int, values: np.ndarray, name: Hashable) -> np.ndarray:
    """As `_averages`, but of the change for one unit of another column, over the middle half of its range."""
    other, column = _input(fit, name)
    if column.kind == "category":
        raise InputError(f"Column {column.name!r} is a category, and so has no slope.")
    ends = column.lowest + np.array([0.25, 0.75]) * (column.highest - column.lowest)
    low, high = (
        _averages(fit, np.where(np.arange(rows.shape[1]) == other, end, rows), place, values) for end in ends
    )
    return (high - low) / np.ptp(ends)


def group_effects(
    fit: Fit, name: Hashable, codes: np.ndarray, level: float, slope: Hashable | None = None
) -> pd.DataFrame:
    """Each level's partial dependence, or its slope, less the mean over levels in the same draw."""
    place, column = _input(fit, name)
    if (levels := _levels(fit, place)) is None:
        raise InputError(
            f"Column {column.name!r} is read as a {column.kind}, so it has no levels. "
            "Use effect, or fit with the column marked as categorical."
        )
    fit, (values, index) = _thinned(fit), levels
    rows = _rows_for(fit, codes, values)
    draws = _averages(fit, rows, place, values) if slope is None else _slopes(fit, rows, place, values, slope)
    return _summaries(fit, draws - draws.mean(axis=1, keepdims=True), level, index)


def _code(column: Column, value: Any) -> float:
    code = column.read(pd.Series([value], name=column.name))[0]
    if column.kind == "category" and not 0 <= code < len(column.levels):
        raise InputError(f"Column {column.name!r} has no level {value!r}. It has {listing(column.levels)}.")
    if np.isnan(code):
        raise InputError(f"A contrast needs two values of {column.name!r}, and {value!r} is a gap.")
    return code


def contrast(
    fit: Fit, name: Hashable, start: Any, end: Any, codes: np.ndarray, level: float
) -> pd.Series | pd.DataFrame:
    """The average over rows of the change in the response, as one column goes from `start` to `end`."""
    place, column = _input(fit, name)
    values = np.array([_code(column, start), _code(column, end)])
    change = np.diff(_averages(fit, _background(fit, codes, _CONTRAST_ROWS), place, values), axis=1)
    table = _summaries(fit, change, level, pd.Index([f"{column.name}: {start} to {end}"]))
    return table.iloc[0] if len(table) == 1 else table.droplevel(1)


def agreed_size(changes: np.ndarray) -> np.ndarray:
    """How far each draw (a row of `changes`) goes in the direction that the other half of the draws agree on.

    A draw's own length counts the posterior's noise as an effect, and so is never near zero. This is signed,
    and centres on zero if the draws agree on nothing. The halves are different chains, where there are any.
    """
    halves = np.array_split(changes, 2) if len(changes) > 1 else [changes]
    directions = [half.mean(axis=0) for half in reversed(halves)]
    return np.concatenate(
        [half @ each / (np.linalg.norm(each) or 1) for half, each in zip(halves, directions, strict=True)]
    )


def importance(fit: Fit, codes: np.ndarray, level: float) -> pd.DataFrame:
    """The root of Sobol's total effect by Jansen's (1999) formula: sqrt(mean((f(x) - f(x'))²) / 2), where f
    is the posterior mean and x' has one column from another row. For a linear term it is |slope| times the
    column's sd."""
    fit, shuffled = _thinned(fit), np.random.default_rng(0).permutation(codes)
    inputs = {place: each.name for place, each in enumerate(fit.design.encoder.columns) if not each.is_passed}
    common = _response(fit, shuffled[:_SWAPPED_ROWS])
    draws = np.zeros((len(common), len(inputs)))
    for number, place in enumerate(inputs):
        values, others = shuffled[:, place], np.roll(shuffled[:, place], 1)
        changed = np.flatnonzero(~np.isclose(values, others, rtol=0, atol=0, equal_nan=True))
        # Where the swap changes few rows, those are sought out, so that a rare value is not missed.
        is_rare = len(changed) < len(codes) / 3
        if len(some := changed[: _SWAPPED_ROWS // 2] if is_rare else changed[changed < _SWAPPED_ROWS]):
            rows = shuffled[some]
            before = _response(fit, rows) if is_rare else common[:, some]
            rows[:, place] = others[some]
            changes = (_response(fit, rows) - before).reshape(len(draws), -1)
            draws[:, number] = agreed_size(changes) * np.sqrt(len(changed) / len(codes) / len(some) / 2)
    table = _summary(draws, level, pd.Index(list(inputs.values()), name="column")).clip(lower=0)
    table["distinguishable"] = table["lower"] > _TRACE * np.linalg.norm(table["mean"])
    return table.sort_values("mean", ascending=False)
