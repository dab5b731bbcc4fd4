"""Reading the user's y, which may hold labels, and its censoring column into numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import cells, inputs
from bnnstan.data.names import listing
from bnnstan.engine.program import Program
from bnnstan.errors import InputError
from bnnstan.model.assignment import named
from bnnstan.model.outcome import Outcome
from bnnstan.model.spec import Spec

_MOST_CLASSES = 100
_SIDES = {
    **dict.fromkeys(["true", "yes", "1", "1.0", "right"], 1),
    **dict.fromkeys(["false", "no", "0", "0.0", "none"], 0),
    "left": -1,
}


@dataclass(frozen=True)
class Target:
    name: str
    values: np.ndarray
    """With labels, each row's position among them."""
    censoring: np.ndarray | None = None
    labels: Sequence[Any] = ()
    levels: Sequence[float] = ()
    is_given: bool = True

    def outcome(self, spec: Spec, program: Program, rows: np.ndarray, whole: Outcome | None) -> Outcome:
        """Of these rows. If they are a fold, the `whole` table says what values are possible."""
        if self.censoring is not None and not program.inputs & {"y_lower", "censored"}:
            raise InputError(
                f"{program.name} cannot take censored rows. Use the likelihood 'adaptive', or a program "
                "that declares the data censored."
            )
        if not self.is_given and "y_lower" not in program.inputs:
            return Outcome(self.name, 0.0, 1.0, spec.log_target, 1.0)
        kind, bounds, levels = spec.outcome, spec.bounds, self.levels
        if kind == "auto" and (self.labels or levels):
            kind = "ordinal"
        elif kind == "auto" and spec.likelihood == "negative_binomial" and spec.stan_file is None:
            kind = "count"
        if whole and whole.knots:
            kind, bounds, levels = whole.kind, (whole.lower, whole.upper), whole.levels
        censoring = None if self.censoring is None else self.censoring[rows]
        # With no y, a standard normal one sets the units.
        y = self.values[rows] if self.is_given else _standard_values(spec.log_target)
        return Outcome.fit(
            self.name, y, program.inputs, kind, bounds, spec.log_target, censoring, self.labels, levels
        )


def _standard_values(is_log: bool) -> np.ndarray:
    from scipy.special import ndtri

    scores = ndtri((np.arange(1000) + 0.5) / 1000)
    return np.exp(scores) if is_log else scores


def as_column(y: Any, rows: int) -> pd.Series:
    if np.ma.isMaskedArray(y):
        y = pd.Series(y.data.ravel()).mask(np.ma.getmaskarray(y).ravel())
    elif isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    elif not isinstance(y, pd.Series | pd.Categorical):
        from sklearn.utils.validation import column_or_1d

        y = column_or_1d(np.asarray(y), warn=True)
    column = pd.Series(y)
    if len(column) != rows:
        raise InputError(f"Inconsistent numbers of samples: {rows} rows of inputs, but {len(column)} of y.")
    return column.rename("y" if column.name is None else column.name)


def holds_labels(column: pd.Series) -> bool:
    """Text or booleans. A column of numbers with a few bad cells is not."""
    return pd.api.types.infer_dtype(column) == "boolean" or not inputs.holds_numbers(column)


def _require_labelled(column: pd.Series) -> None:
    if (gaps := column.isna().to_numpy()).any():
        cells.refuse_cell(column, gaps, "is missing: y contains NaN. Drop such rows first.")


def _classes_of(column: pd.Series) -> list[Any]:
    _require_labelled(column)
    classes = [each.item() if isinstance(each, np.generic) else each for each in column.unique()]
    if any(isinstance(each, float) and not each.is_integer() for each in classes):
        raise InputError(f"Unknown label type: {column.name!r} is continuous. Use BNNRegressor for numbers.")
    if not any(all(isinstance(each, kind) for each in classes) for kind in (str, int | float)):
        raise InputError(
            f"Unknown label type: the classes of {column.name!r} must be all text or all numbers."
        )
    if len(classes) < 2:
        raise InputError(f"The target {column.name!r} has one class only, so there is nothing to learn.")
    if len(classes) > _MOST_CLASSES:
        raise InputError(
            f"The target {column.name!r} has {len(classes):,} labels, such as {listing(classes, 3)}. "
            f"The limit is {_MOST_CLASSES} classes."
        )
    return sorted(classes)


def _positions(column: pd.Series, labels: Sequence[Any]) -> np.ndarray:
    """A label that came through a text file may have lost its type or its letter case."""
    _require_labelled(column)
    places = {str(label).casefold(): place for place, label in enumerate(labels)}
    places |= {label: place for place, label in enumerate(labels)}
    which, found = column.factorize()
    known = [places.get(each, places.get(str(each).strip().casefold(), np.nan)) for each in found]
    positions = np.array(known, float)[which]
    if (unknown := np.isnan(positions)).any():
        cells.refuse_cell(column, unknown, f"is none of the target's labels: {listing(labels)}.")
    return positions


def as_values(y: Any, rows: int, labels: Sequence[Any] = ()) -> np.ndarray:
    return _positions(as_column(y, rows), labels) if labels else inputs.as_vector(y, rows, "y")


def read_censoring(column: pd.Series) -> np.ndarray:
    """1 where the truth is above y, -1 where it is at most y, and 0 where it is y."""
    which, found = column.factorize()
    sides = np.array([*(_SIDES.get(str(each).strip().casefold(), np.nan) for each in found), np.nan])[which]
    if (unknown := np.isnan(sides)).any():
        cells.refuse_cell(
            column, unknown, "must say how the row is censored: true or right, left, false or none."
        )
    return sides.astype(int)


def _order_of(column: pd.Series) -> tuple[list[Any], list[float]]:
    """An ordered categorical's labels or, if they are rising numbers, its levels."""
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered):
        return [], []
    order = column.dtype.categories
    if order.dtype.kind in "iuf" and order.is_monotonic_increasing:
        return [], order.astype(float).tolist()
    if order.dtype.kind not in "iufb":
        order = order.astype(str)
    return order.tolist(), []


def read_target(
    spec: Spec, table: pd.DataFrame, y: Any, weights: np.ndarray, whole: Outcome | None = None
) -> Target:
    if y is None:
        return Target("y", np.ones(len(table)), is_given=False)
    column, used = as_column(y, len(table)), weights > 0
    name = str(column.name)
    if spec.outcome == "class":
        labels = whole.labels if whole else _classes_of(column[used])
        if len(labels) > 2 and (named(table, spec.linear) or spec.varying):
            raise InputError(
                f"A linear term needs two classes, and {name!r} has {len(labels)}: no one slope describes "
                "them all. contrast gives a column's effect on each class."
            )
        values = np.zeros(len(table))
        values[used] = _positions(column[used], labels)
        return Target(name, values, labels=labels)
    labels, levels = _order_of(column)
    if (labels or levels) and spec.outcome not in ("auto", "ordinal"):
        labels, levels = [], []
    if not labels and column.notna().any() and not inputs.holds_numbers(column):
        raise InputError(
            f"The target {name!r} holds labels, such as {column.dropna().iloc[0]!r}. Use BNNClassifier for "
            "classes, or give a rating as an ordered pandas categorical."
        )
    values = as_values(column, len(table), labels)
    inputs.require_usable_target(values[used], name, spec.log_target)
    censoring = None
    if spec.censored is not None:
        censoring = read_censoring(table[named(table, spec.censored)[0]])
        if len(sides := set(censoring[used])) == 1 and sides != {0}:
            raise InputError(
                "Every row is censored on the same side, so the target's size cannot be learned."
            )
    return Target(name, values, censoring, labels, levels)
