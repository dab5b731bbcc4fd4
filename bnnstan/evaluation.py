"""Held-out scores beside a linear baseline."""

import logging
import math
import time as clock
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold, ShuffleSplit, TimeSeriesSplit

from bnnstan.data import cells, inputs
from bnnstan.data.encoder import choose_columns
from bnnstan.data.names import without_repeated_columns
from bnnstan.errors import DataWarning, InputError
from bnnstan.options import check_options, draw_seed
from bnnstan.regressor import BNNRegressor

Split = tuple[np.ndarray, np.ndarray]

_log = logging.getLogger(__name__)


def _complete_column(values: Any, rows: int, name: str) -> pd.Series:
    column = values if isinstance(values, pd.Series) else pd.Series(values, name=name)
    if len(column) != rows:
        raise InputError(f"There are {rows} rows, but {len(column)} values of {name}.")
    if (gaps := ~cells.present(column)).any():
        cells.refuse_cell(column, gaps, f"is missing, and every row needs its {name} to be put in a fold.")
    return column


def _splits_in_time(column: pd.Series, folds: int, holdout: float | None) -> Iterable[Split]:
    """Train on the past and test on what follows. Rows of one moment stay together."""
    values = cells.require_numbers(column) if cells.holds_numbers(column) else cells.require_days(column)
    moments, order = np.unique(values, return_inverse=True)
    if len(moments) <= (1 if holdout else folds):
        raise InputError(f"There are only {len(moments)} distinct times, too few to split. Use fewer folds.")
    if holdout:
        cut = max(1, np.quantile(order, 1 - holdout, method="higher"))
        return [(np.flatnonzero(order < cut), np.flatnonzero(order >= cut))]
    parts = TimeSeriesSplit(folds).split(moments)
    return [
        (np.flatnonzero(np.isin(order, past)), np.flatnonzero(np.isin(order, future)))
        for past, future in parts
    ]


def make_splits(
    rows: int, folds: int, holdout: float | None, groups: Any, time: Any, seed: int
) -> list[Split]:
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(f"holdout is the share of rows to test on, between 0 and 1, not {holdout}.")
    if folds < 2:
        raise InputError(f"At least 2 folds are needed, not {folds}.")
    if time is not None:
        if groups is not None:
            raise InputError("Folds can respect groups or time, but not both.")
        return list(_splits_in_time(_complete_column(time, rows, "time"), folds, holdout))
    labels = (
        None if groups is None else cells.as_labels(_complete_column(groups, rows, "group")).factorize()[0]
    )
    units, what = (rows, "rows") if labels is None else (labels.max() + 1, "groups")
    if units < (2 if holdout else folds):
        raise InputError(f"There are only {units} {what}, too few to split. Use fewer folds.")
    if holdout and math.ceil(holdout * units) >= units:
        raise InputError(f"Holding out {holdout:.0%} of {units} {what} leaves none to train on.")
    seed %= 2**32
    if holdout:
        splitter = (ShuffleSplit if labels is None else GroupShuffleSplit)(
            1, test_size=holdout, random_state=seed
        )
    else:
        splitter = (KFold if labels is None else GroupKFold)(folds, shuffle=True, random_state=seed)
    return list(splitter.split(np.empty(rows), groups=labels))


def _with_dates_read(table: pd.DataFrame, categorical: list[Any]) -> pd.DataFrame:
    """One fold may not show whether day or month comes first. This also finds bad cells before a fit."""
    table = without_repeated_columns(table)
    dates = [column for column in choose_columns(table, categorical)[0] if column.kind == "date"]
    return table.assign(**{each.name: each.decode(each.read(table[each.name])).to_numpy() for each in dates})


def evaluate(
    model: BNNRegressor,
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    holdout: float | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Scores of `model` and of Bayesian linear regression, a row for each on each fold.

    `holdout` tests once on that share of the rows, in place of k folds. With `groups`, no group is on
    both sides of a split. With `time`, training rows come before test rows.
    """
    check_options(model)
    table = inputs.as_table(X)
    target = pd.Series(inputs.as_vector(y, len(table), "y"), name=getattr(y, "name", None))
    weights = inputs.as_weights(sample_weight, len(table))
    inputs.require_usable_target(target.to_numpy()[weights > 0], str(target.name or "y"), model.log_target)
    table = _with_dates_read(table, inputs.column_names(table, model.categorical))
    seed = draw_seed(model.random_state)
    splits = make_splits(len(table), folds, holdout, groups, time, seed)
    baseline = BNNRegressor(
        likelihood=model.likelihood,
        nu=model.nu if model.likelihood == "student_t" else None,
        hidden=(),
        effort=min(0.3, model.effort),
        **{name: getattr(model, name) for name in ("categorical", "log_target", "n_jobs", "progress")},
    )
    results: list[dict[str, Any]] = []
    for fold, (train, test) in enumerate(splits, start=1):
        _log.info("Fold %d of %d", fold, len(splits))
        for name, template in (("bnnstan", model), ("linear", baseline)):
            with warnings.catch_warnings():
                # Notes on the data would be repeated for every fit.
                if results:
                    warnings.simplefilter("ignore", DataWarning)
                started = clock.perf_counter()
                fitted = clone(template).set_params(random_state=seed)
                fitted.fit(table.iloc[train], target.iloc[train], weights[train])
                seconds = clock.perf_counter() - started
                scores = fitted.scores(table.iloc[test], target.iloc[test], weights[test])
            results.append({"model": name, "fold": fold, "rows": len(test), **scores, "seconds": seconds})
    return pd.DataFrame(results)
