"""Checking what the user passed, and turning it into training rows."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, column_or_1d

from bnnstan.data import cells
from bnnstan.data.encoder import Encoder, choose_columns
from bnnstan.data.names import without_repeated_columns
from bnnstan.errors import InputError
from bnnstan.limits import ROWS, require_within


@dataclass(frozen=True)
class Observations:
    codes: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    """Each row's position in the user's table, from 0."""
    censoring: np.ndarray | None = None
    """0 for an exact row, 1 where the truth is above y, and -1 where it is at most y."""

    def take(self, index: np.ndarray | slice) -> "Observations":
        censoring = None if self.censoring is None else self.censoring[index]
        return Observations(
            self.codes[index], self.y[index], self.weights[index], self.rows[index], censoring
        )


def has_names(X: Any) -> bool:
    return hasattr(X, "columns") and any(isinstance(name, str) for name in X.columns)


def as_table(X: Any) -> pd.DataFrame:
    """A data frame with text labels. An array's columns are named x0, x1 and so on."""
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        table = X
    else:
        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X")
        if array.dtype == object and any(isinstance(cell, dict | list) for cell in array.flat):
            raise TypeError("Each cell of the X argument must be a string, a date or a number.")
        table = pd.DataFrame(array).infer_objects()
    if len(table) == 0:
        raise InputError("The table has no rows (0 samples).")
    if any(map(pd.api.types.is_complex_dtype, table.dtypes)):
        raise InputError("Complex data not supported.")
    require_within(len(table), ROWS, "rows")
    names = (
        map(str, table.columns) if has_names(table) else (f"x{number}" for number in range(table.shape[1]))
    )
    return table.set_axis(list(names), axis=1)


def as_vector(values: Any, rows: int, name: str) -> np.ndarray:
    """One finite number for each row."""
    if not isinstance(values, pd.Series):
        values = pd.Series(column_or_1d(np.asarray(values), warn=True))
    if len(values) != rows:
        raise InputError(
            f"Inconsistent numbers of samples: {rows} rows of inputs, but {len(values)} of {name}."
        )
    column = values.rename(name if values.name is None else values.name)
    numbers = cells.require_numbers(column)
    if (gaps := np.isnan(numbers)).any():
        cells.refuse_cell(column, gaps, f"is missing: {name} contains NaN. Drop such rows first.")
    return numbers


def as_complete_column(values: Any, rows: int, name: str) -> pd.Series:
    column = values if isinstance(values, pd.Series) else pd.Series(values, name=name)
    if len(column) != rows:
        raise InputError(f"There are {rows} rows, but {len(column)} values of {name}.")
    if (gaps := ~cells.present(column)).any():
        cells.refuse_cell(column, gaps, f"is missing, and every row needs its {name}.")
    return column


def as_weights(values: Any, rows: int) -> np.ndarray:
    if values is None:
        return np.ones(rows)
    if np.asarray(values).ndim != 1:
        raise InputError("sample_weight must have one value for each row.")
    weights = as_vector(values, rows, "sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError("Case weights must not be negative, and not every weight can be zero.")
    return weights


def require_usable_target(y: np.ndarray, name: str, is_log: bool) -> None:
    if len(y) < 2:
        raise InputError("There is only 1 sample to fit; at least 2 rows are needed.")
    if y.min() == y.max():
        raise InputError(f"The target {name!r} is constant ({y[0]:g}), so there is nothing to learn.")
    if is_log and y.min() <= 0:
        raise InputError(
            f"A log target must be positive, but {name!r} has {np.sum(y <= 0)} value(s) of 0 or less."
        )


def target_notes(y: np.ndarray, name: str) -> list[str]:
    """Ways in which the target is not the continuous quantity that the likelihoods assume."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) <= min(10, len(y) / 5):
        return [
            f"The target {name!r} has only {len(values)} distinct values. It is modelled as continuous, "
            "so intervals hold values that cannot occur, and the NLL says little."
        ]
    return [
        f"The target {name!r} looks capped: {counts[end]} rows are at its {side}, {values[end]:g}. "
        "The cap is not modelled, so predictions near it are biased and intervals can cross it."
        for end, inner, side in [(0, slice(1, 6), "minimum"), (-1, slice(-6, -1), "maximum")]
        if counts[end] >= max(5, 0.02 * len(y), 3 * counts[inner].max())
    ]


def merge_repeats(
    observed: Observations, is_discrete: bool = False, weights_are_counts: bool = False
) -> Observations:
    """One row for each set of identical rows, in an order that depends only on their values.

    A network can fit each row on its own, so it would take copies of a row as proof that there is no
    noise. Copies therefore set a row's share of the evidence, and the total stays that of the distinct
    rows. But where equal rows arise by chance, as with a discrete outcome or inputs that mostly recur
    with different targets, each is evidence. Weights only set shares, unless they are counts.
    """
    # Adding zero turns -0.0 into 0.0, which hashes differently.
    inputs = pd.util.hash_pandas_object(pd.DataFrame(observed.codes + 0.0), index=False).to_numpy()
    keys = pd.util.hash_array(inputs) + pd.util.hash_array(observed.y + 0.0)
    if observed.censoring is not None:
        keys += observed.censoring.astype(np.uint64)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    merged, weights = observed.take(first), np.bincount(group, observed.weights)
    if not weights_are_counts:
        recurring = pd.Series(inputs[first]).duplicated(keep=False).mean()
        by_chance = recurring >= 0.5 or (is_discrete and (recurring > 0 or _could_coincide(merged.codes)))
        weights = weights * (len(keys) if by_chance else len(first)) / weights.sum()
    return replace(merged, weights=weights)


def _could_coincide(codes: np.ndarray) -> bool:
    """False if the columns are so many and so finely measured that two equal rows must be copies."""
    shares = (np.unique(own, return_counts=True)[1] / len(codes) for own in codes.T)
    return bool(len(codes) ** 2 * np.prod([np.sum(share**2) for share in shares]) > 1e-12)


def encode_training(
    table: pd.DataFrame,
    y: np.ndarray,
    weights: np.ndarray,
    categorical: Collection[Hashable],
    softens_extremes: bool,
    *,
    passed: Collection[Hashable] = (),
    censoring: np.ndarray | None = None,
    is_discrete: bool = False,
    weights_are_counts: bool = False,
    takes_indices: bool = False,
    linear: Collection[Hashable] = (),
) -> tuple[Encoder, Observations, Observations, list[str]]:
    """The encoder, the rows as given, the rows to fit, and notes for the user.

    The columns `passed` are read into codes, and give no features. If the program `takes_indices`,
    nor does a category of many levels, unless it is `linear`.
    """
    used = np.flatnonzero(weights)
    table = without_repeated_columns(table).iloc[used]
    columns, notes = choose_columns(table, categorical, passed, takes_indices, linear)
    encoder = Encoder(columns, [], [], [], softens_extremes)
    censoring = None if censoring is None else censoring[used]
    observed = Observations(encoder.read(table), y[used], weights[used], used, censoring)
    merged = merge_repeats(observed, is_discrete, weights_are_counts)
    if (repeats := len(used) - len(merged.y)) and not np.isclose(merged.weights.sum(), len(used)):
        notes.append(f"{repeats} row(s) repeat another exactly, and were merged into its weight.")
    return encoder.scaled_to(merged.codes), observed, merged, notes


def column_names(table: pd.DataFrame, chosen: Any) -> list[Hashable]:
    """From a name or position, or a collection of them."""
    if isinstance(chosen, str) or not np.iterable(chosen):
        chosen = [] if chosen is None else [chosen]
    width, chosen = table.shape[1], list(chosen)
    if any(isinstance(each, bool | np.bool_) for each in chosen):
        raise InputError("Give columns by name or position, not as True or False.")
    return [
        table.columns[each] if isinstance(each, int | np.integer) and -width <= each < width else each
        for each in chosen
    ]
