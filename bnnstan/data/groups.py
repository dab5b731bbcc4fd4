"""Rows that belong together, by a column of labels."""

from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import cells, inputs


def number_groups(groups: Any, rows: int) -> tuple[np.ndarray, pd.Index]:
    """Each row's group, numbered from 0 in order of first appearance, and the groups' labels."""
    column = inputs.as_complete_column(groups, rows, "group")
    numbers = cells.as_labels(column).factorize()[0]
    return numbers, pd.Index(column.iloc[np.unique(numbers, return_index=True)[1]], name=column.name)
