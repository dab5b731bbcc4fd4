"""A table as many small data sets, and those as the arrays that the networks take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import inputs
from bnnstan.data.groups import number_groups
from bnnstan.data.inputs import Observations
from bnnstan.data.names import without_repeated_columns
from bnnstan.errors import InputError
from bnnstan.model.design import Design


def split_table(design: Design, X: Any, y: Any, groups: Any) -> tuple[pd.Index, list[Observations]]:
    """Each group's label and rows, in order of first appearance. With no groups the table is one set."""
    table = without_repeated_columns(inputs.as_table(X))
    codes = design.encoder.read(table)
    for column, own, is_unknown in zip(
        design.encoder.columns, codes.T, design.encoder.unknown(codes).T, strict=True
    ):
        if is_unknown.any():
            problem = "a gap" if np.isnan(own[is_unknown][0]) else "a category"
            raise InputError(f"Column {column.name!r} has {problem} that the estimator was not trained for.")
    values = np.ones(len(table)) if y is None else inputs.as_vector(y, len(table), "y")
    whole = Observations(codes, values, np.ones(len(table)), np.arange(len(table)))
    if groups is None:
        return pd.Index([0], name="group"), [whole]
    numbers, labels = number_groups(groups, len(table))
    order = np.argsort(numbers, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return labels, [whole.take(rows) for rows in members]


@dataclass(frozen=True)
class Layout:
    """How data sets of different sizes become one array."""

    fewest: int
    most: int
    centre: float
    spread: float
    """Of simulated targets, on the program's scale."""

    def shape(self, design: Design) -> tuple[int, int]:
        return self.most, design.constants["D"] + 2

    def pack(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """By set, row and column, for sets that share their inputs. The first column is 0 in padding."""
        rows = min(len(features), self.most)
        packed = np.zeros((len(targets), self.most, features.shape[1] + 2), np.float32)
        packed[:, :rows, 0] = 1
        # Nearly linear for usual values, so that only heavy tails are drawn in.
        packed[:, :rows, 1] = 3 * np.arcsinh((targets[:, :rows] - self.centre) / (3 * self.spread))
        packed[:, :rows, 2:] = features[:rows]
        return packed

    def pack_observed(self, design: Design, sets: Sequence[Observations]) -> np.ndarray:
        return np.concatenate(
            [
                self.pack(design.encoder.features(each.codes), design.target.encode(each.y)[None])
                for each in sets
            ]
        )


def sizes_of(packed: np.ndarray) -> np.ndarray:
    return packed[:, :, 0].sum(axis=1)


def nearest_in_size(sizes: np.ndarray, size: float, count: int) -> np.ndarray:
    """The positions of the simulations that are most like a set of this size."""
    return np.argsort(np.abs(sizes - size), kind="stable")[:count]
