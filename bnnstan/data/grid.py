"""A file's cells, before anything is known of where its table lies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bnnstan import limits
from bnnstan.data import cells

# Room for a header, titles and notes around the largest table.
SPARE_ROWS = 1_000


@dataclass(frozen=True)
class Grid:
    name: str
    text: list[pa.Array]
    """Column by column, with null for a blank."""
    widths: np.ndarray | None = None
    """How many cells each row of a text file has."""
    separator: str | None = None
    values: np.ndarray | None = None
    """A workbook's typed cells."""

    @cached_property
    def filled(self) -> np.ndarray:
        return np.array([cells.is_true(own.is_valid()) for own in self.text]).T

    @cached_property
    def counts(self) -> np.ndarray:
        """Of each row's filled cells."""
        return self.filled.sum(axis=1)

    def row(self, position: int) -> list[str]:
        return [own[int(position)].as_py() or "" for own in self.text]


def require_size(rows: int, columns: int, name: str) -> None:
    limits.require_within(columns, limits.FILE_COLUMNS, f"columns in {name}")
    if rows > limits.ROWS + SPARE_ROWS:
        limits.require_within(rows, limits.ROWS, f"rows or more in {name}")
    limits.require_within(rows * columns, limits.CELLS, f"cells or more in {name}")
