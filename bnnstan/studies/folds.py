"""Cutting a table into folds: at random, by group or in time."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold, ShuffleSplit, TimeSeriesSplit

from bnnstan.data import inputs
from bnnstan.data.groups import number_groups
from bnnstan.errors import InputError
from bnnstan.estimators.harder_splits import periods


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    clusters: np.ndarray | None = None
    """The group or period of each test row."""


def _splits_in_time(column: pd.Series, folds: int, holdout: float | None) -> Iterable[Fold]:
    """Train on the past and test on what follows. Rows of one moment stay together."""
    values = inputs.as_moments(column)
    moments, order = np.unique(values, return_inverse=True)
    if len(moments) <= (1 if holdout else folds):
        raise InputError(f"There are only {len(moments)} distinct times, too few to split. Use fewer folds.")
    if holdout:
        cut = max(1, np.quantile(order, 1 - holdout, method="higher"))
        parts = [(np.arange(cut), np.arange(cut, len(moments)))]
    else:
        parts = list(TimeSeriesSplit(folds).split(moments))
    for past, future in parts:
        test = np.flatnonzero(np.isin(order, future))
        yield Fold(np.flatnonzero(np.isin(order, past)), test, future[0] + periods(order[test]))


def make_folds(rows: int, seed: int, folds: int, holdout: float | None, groups: Any, time: Any) -> list[Fold]:
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(f"holdout is the share of rows to test on, between 0 and 1, not {holdout}.")
    if folds < 2:
        raise InputError(f"At least 2 folds are needed, not {folds}.")
    if time is not None:
        if groups is not None:
            raise InputError("Folds can respect groups or time, but not both.")
        return list(_splits_in_time(inputs.as_complete_column(time, rows, "time"), folds, holdout))
    labels = None if groups is None else number_groups(groups, rows)[0]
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
    parts = splitter.split(np.empty(rows), groups=labels)
    return [Fold(train, test, None if labels is None else labels[test]) for train, test in parts]
