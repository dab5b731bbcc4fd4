"""Matching column names, whatever their stray spaces and letter case."""

import unicodedata
from collections.abc import Hashable, Iterable

import pandas as pd

from bnnstan.errors import InputError


def tidy(name: Hashable) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def _loose(name: Hashable) -> str:
    return tidy(name).casefold().replace(" ", "_").removeprefix("#_")


def listing(names: Iterable[Hashable], most: int = 30) -> str:
    shown = [repr(str(name)) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def find_column(table: pd.DataFrame, name: Hashable) -> Hashable:
    """The table's own label for `name`."""
    if name in table.columns:
        return name
    matches = [label for label in table.columns if _loose(label) == _loose(name)]
    # The labels 0, 1, 2 of a data frame become x0, x1, x2.
    matches = matches or [label for label in table.columns if label == f"x{name}" and str(name).isdigit()]
    if len(matches) > 1:
        raise InputError(f"Column {name!r} could be any of {listing(matches)}. Rename them.")
    if not matches:
        raise InputError(f"The table has no column {name!r}. Its columns are: {listing(table.columns)}.")
    return matches[0]


def without_repeated_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Keep one of the columns that share a name and their values."""
    repeated = table.columns.duplicated()
    for name in table.columns[repeated]:
        copies = table[name]
        if not all(copies.iloc[:, 0].equals(copies.iloc[:, other]) for other in range(copies.shape[1])):
            raise InputError(f"Two columns are named {name!r} and hold different values. Rename one.")
    return table.loc[:, ~repeated] if repeated.any() else table
