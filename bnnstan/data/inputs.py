"""Checking what the user passed, and turning it into training rows."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bnnstan.data import cells
from bnnstan.data.columns import as_codes
from bnnstan.data.encoder import Encoder, choose_columns
from bnnstan.data.inference import Guess, Hints, refuse_missing_code
from bnnstan.data.names import without_repeated_columns
from bnnstan.data.schema import Overrides, as_words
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
    """False for an array, and for a data frame with the default labels 0, 1, 2 and so on."""
    labels = list(X.column_names if isinstance(X, pa.Table | pa.RecordBatch) else getattr(X, "columns", []))
    return labels != list(range(len(labels)))


def _from_array(X: Any) -> pd.DataFrame:
    from sklearn.utils.validation import check_array

    is_masked = np.ma.getmaskarray(X) if np.ma.isMaskedArray(X) else None
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        # NumPy would turn the numbers and NaNs of mixed rows into text.
        X = np.array(X, dtype=object)
    array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X")
    if array.dtype == object and any(isinstance(cell, dict | list) for cell in array.flat):
        raise TypeError("Each cell of the X argument must be a string, a date or a number.")
    table = pd.DataFrame(array)
    return (table if is_masked is None else table.mask(is_masked)).infer_objects()


def as_table(X: Any) -> pd.DataFrame:
    """A data frame with text labels. An array's columns are named x0, x1 and so on."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas") and hasattr(X, "columns"):
        X = X.to_pandas()
    table = X if isinstance(X, pd.DataFrame) else _from_array(X)
    if len(table) == 0:
        raise InputError("The table has no rows (0 samples).")
    if any(map(pd.api.types.is_complex_dtype, table.dtypes)):
        raise InputError("Complex data not supported.")
    require_within(len(table), ROWS, "rows")
    labels = list(table.columns)
    prefix = "x" if set(labels) == set(range(len(labels))) else ""
    return table.set_axis([f"{prefix}{label}" for label in labels], axis=1)


def for_prediction(
    X: Any, encoder: Encoder, names: list[str], were_given: bool, estimator: str
) -> pd.DataFrame:
    """The table under the training columns' `names`. Positions count only for want of names."""
    table = as_table(X)
    # A model fitted to an array has named its columns x0, x1 and so on.
    has_all = all(column.name in table for column in encoder.columns)
    if not (has_names(X) and (were_given or has_all)):
        if table.shape[1] != len(names):
            raise InputError(
                f"X has {table.shape[1]} features, but {estimator} is expecting "
                f"{len(names)} features as input."
            )
        if not (isinstance(X, pd.DataFrame) and has_all):
            table = table.set_axis(names, axis=1)
    return without_repeated_columns(table)


def require_aligned(X: Any, *vectors: Any) -> None:
    """Rows are paired by position, but pandas users may expect them to be paired by label."""
    if not isinstance(X, pd.DataFrame):
        return
    for values in vectors:
        if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(X):
            continue
        if (
            not values.index.equals(X.index)
            and values.index.isin(X.index).all()
            and X.index.isin(values.index).all()
        ):
            name = values.name if isinstance(values, pd.Series) and values.name is not None else "y"
            raise InputError(
                f"{name!r} has the index labels of X in another order. To pair "
                "rows by label, pass its .loc[X.index]. To pair them by position, pass its .to_numpy()."
            )


def _guess(column: pd.Series, given: dict[str, Any]) -> Guess:
    return Guess(column, given, Hints(target=column.name, missing=[]), None)


def holds_numbers(column: pd.Series) -> bool:
    """Whether it is a quantity, though a few of its cells may be bad."""
    return column.dtype.kind == "b" or _guess(column, {}).kind()[0] in ("number", "time", "duration")


def as_moments(column: pd.Series) -> np.ndarray:
    """Numbers, or dates as days. A gap is NaN."""
    kind = _guess(column, {}).kind()[0]
    return as_codes(
        _guess(column, {"kind": kind if kind in ("date", "time", "duration") else "number"}).settle()[1]
    )


def as_vector(values: Any, rows: int, name: str) -> np.ndarray:
    """One finite number for each row."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    if not isinstance(values, pd.Series):
        if (values := np.asarray(values)).ndim != 1 or values.dtype.kind == "c":
            from sklearn.utils.validation import column_or_1d

            values = column_or_1d(values, warn=True)
        values = pd.Series(values)
    if len(values) != rows:
        raise InputError(
            f"Inconsistent numbers of samples: {rows} rows of inputs, but {len(values)} of {name}."
        )
    column = values.rename(name if values.name is None else values.name)
    kind = "number" if column.dtype.kind in "biuf" else _guess(column, {}).kind()[0]
    numbers = as_codes(
        _guess(column, {"kind": kind if kind in ("time", "duration") else "number"}).settle()[1]
    )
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
    schema: Overrides | None = None,
    missing: Any = None,
    target: str = "y",
    whole: Encoder | None = None,
) -> tuple[Encoder, Observations, Observations, list[str]]:
    """The encoder, the rows as given, the rows to fit, and notes for the user.

    The columns `passed` are read into codes, and give no features. If the program `takes_indices`,
    nor does a category of many levels, unless it is `linear`. If the rows are a fold, the `whole`
    table's encoder settles the schema.
    """
    used = np.flatnonzero(weights)
    table = without_repeated_columns(table).iloc[used]
    hints = Hints(schema, missing, categorical, passed=passed)
    encoder, codes, notes = choose_columns(table, hints, takes_indices, linear, whole)
    encoder = replace(encoder, softens_extremes=softens_extremes)
    if whole is None and not any(each.name == target for each in encoder.others):
        _require_no_missing_code(pd.Series(y[used], table.index, name=target), missing)
    censoring = None if censoring is None else censoring[used]
    observed = Observations(codes, y[used], weights[used], used, censoring)
    merged = merge_repeats(observed, is_discrete, weights_are_counts)
    if (repeats := len(used) - len(merged.y)) and not np.isclose(merged.weights.sum(), len(used)):
        notes.append(f"{repeats} row(s) repeat another exactly, and were merged into its weight.")
    return encoder.scaled_to(merged.codes), observed, merged, notes


def _require_no_missing_code(y: pd.Series, missing: Any) -> None:
    codes = as_words(missing)
    if (gaps := y.isin(cells.numeric_codes(codes)).to_numpy()).any():
        cells.refuse_cell(
            y, gaps, "is a code for a missing value, and the target needs one. Drop such rows first."
        )
    if missing is None or codes:
        refuse_missing_code(y, y.to_numpy())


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
