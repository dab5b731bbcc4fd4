"""Rows to fit and rows to predict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Problem:
    name: str
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """What bnnstan must be told, such as the column that marks censoring."""
    support: tuple[float, float] = (-np.inf, np.inf)

    @property
    def is_classification(self) -> bool:
        return not pd.api.types.is_numeric_dtype(self.y)


def from_table(name: str, table: pd.DataFrame, training_rows: int, **fields: Any) -> Problem:
    """The first rows train and the rest test. The target is the last column."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    if pd.api.types.is_numeric_dtype(y) and y.min() >= 0:
        fields.setdefault("support", (0, np.inf))
    return Problem(name, X[:training_rows], y[:training_rows], X[training_rows:], y[training_rows:], **fields)


def from_arrays(name: str, X: np.ndarray, y: np.ndarray, training_rows: int, **fields: Any) -> Problem:
    table = pd.DataFrame(X, columns=[f"x{number + 1}" for number in range(X.shape[1])]).assign(y=y)
    return from_table(name, table, training_rows, **{"support": (-np.inf, np.inf), **fields})
