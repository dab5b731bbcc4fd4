"""Finding the table in a grid: its rows and columns, apart from comments and notes."""

import re
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells
from bnnstan.data.grid import SPARE_ROWS, Grid
from bnnstan.data.header import VALUE, Header
from bnnstan.data.names import listing, without_repeated_columns
from bnnstan.errors import InputError

_FOOTNOTE = re.compile(r"(sources?|notes?)\b|[*#†©]|```|\(\d+ rows?", re.I)


class Layout:
    """Rows are positions in the grid. `notes` tells of whatever was passed over."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.notes = grid, list[str]()
        self.header = header = Header(grid)
        self.top, self.names = header.row, header.names
        self.rows = np.arange(header.next_row, len(grid.counts))
        self._pass_over(header.rows_above, "it is above the header")
        self._pass_over(header.unit_rows, "it holds units, or more names")
        self._drop_repeated_headers()
        self._drop_comments_and_footnotes()
        self._name_the_rest()
        self.is_blank: np.ndarray = grid.filled[:, self.columns].sum(axis=1) == 0
        known = self.rows[~self.is_blank[self.rows]]
        if not len(known):
            raise InputError(f"{grid.name} has no rows of data under its header in row {self.top + 1}.")
        self.rows = self.rows[self.rows <= known[-1]]

    @property
    def columns(self) -> list[int]:
        return [at for at, name in enumerate(self.names) if name]

    def _refuse(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.grid.name}, row {row + 1}: {problem}")

    def _pass_over(self, rows: np.ndarray, what: str) -> None:
        if len(rows := rows[self.grid.counts[rows] > 0]):
            first = next(filter(None, self.grid.row(rows[0])))[:40]
            numbers = listing(rows + 1, 5).replace("'", "")
            self.notes.append(f"Left out row {numbers} of {self.grid.name} ({first!r}): {what}.")

    def _drop_repeated_headers(self) -> None:
        """Joined exports have them."""
        copies = self.rows
        for own, name in zip(self.grid.text, self.grid.row(self.top), strict=True):
            if name and len(copies):
                copies = copies[cells.is_true(pc.equal(own.take(copies), name))]
        self._keep_all_but(copies, "it repeats the header")

    def _keep_all_but(self, rows: np.ndarray, what: str) -> None:
        self._pass_over(rows, what)
        self.rows = self.rows[~np.isin(self.rows, rows)]

    def _drop_comments_and_footnotes(self) -> None:
        grid, columns = self.grid, self.columns
        if grid.widths is not None:
            odd = self.rows[grid.widths[self.rows] != grid.widths[self.top]]
            self._keep_all_but(odd[cells.matches(grid.text[0].take(odd), "#.*")], "it is a comment")
        known = self.rows[self.grid.counts[self.rows] > 0]
        start = len(known)
        # From the bottom up, through the rows that have a lone cell of words.
        for at in range(len(known) - 1, max(0, len(known) - SPARE_ROWS), -1):
            row = known[at]
            place = int(grid.filled[row].argmax())
            cell = grid.text[place][int(row)].as_py()
            is_marked = bool(_FOOTNOTE.match(cell))
            is_short = grid.widths is not None and grid.widths[row] <= columns[-1] and is_marked
            if (
                (self.grid.counts[row] > 1 and not is_short)
                or place > columns[0]
                or cell.lower() in cells.GAP_WORDS
            ):
                break
            if cells.matches(pa.array([cell]), VALUE)[0]:
                break
            is_sentence = " " in cell and (self.header.is_numeric[place] or known[at - 1] < row - 1)
            is_one_cell = grid.widths is not None and grid.widths[row] == 1 and " " in cell
            if is_marked or (len(columns) > 1 and (is_sentence or is_one_cell)):
                start = at
        self._keep_all_but(known[start:], "it is a note below the table")

    def _name_the_rest(self) -> None:
        """Cells with no name above them are a saved index, a note beside the table, or a fault."""
        grid, (first, *_), last = self.grid, self.columns, self.columns[-1]
        filled = grid.filled[self.rows]
        is_used = filled.any(axis=0) | (np.array(self.names) != "")
        for at in np.flatnonzero(is_used & (np.array(self.names) == "")):
            row = self.rows[filled[:, at].argmax()]
            is_apart = not is_used[last:at].all()
            is_sparse = filled[:, at].mean() < 0.5 and (grid.widths is None or at < first)
            if at == first - 1 and not is_sparse:
                self.names[at] = "index" if "index" not in self.names else "Unnamed: 0"
            elif is_apart or at < first or (is_sparse and at > last):
                self.notes.append(
                    f"Left out column {at + 1} of {grid.name} ({grid.row(row)[at][:40]!r} in row {row + 1}): "
                    "it is beside the table, and has no name."
                )
            else:
                advice = "Name the column, or quote the value that holds a separator."
                self._refuse(row, f"cell {at + 1} has no name above it in row {self.top + 1}. {advice}")

    def require_full_rows(self, rows: np.ndarray) -> None:
        """In a short row, there is no telling which cell is missing."""
        if self.grid.widths is not None:
            widths, needed = self.grid.widths[rows], self.columns[-1] + 1
            if (short := (widths < needed) & ~self.is_blank[rows]).any():
                problem = f"it has {widths[short][0]} cell(s), but the header has {needed}."
                self._refuse(rows[short][0], f"{problem} Add the separator of each empty cell.")

    def table(self, keeps_blank_rows: bool) -> pd.DataFrame:
        """Indexed by the row numbers that a spreadsheet shows. An empty line is no row of a wider table."""
        grid, is_kept = self.grid, ~self.is_blank[self.rows]
        if keeps_blank_rows:
            is_kept |= True if grid.widths is None or len(self.columns) == 1 else grid.widths[self.rows] > 1
        rows = self.rows[is_kept]
        columns = [
            pd.array(grid.text[at].take(rows), "string[pyarrow]")
            if grid.values is None
            else self._typed(at, rows)
            for at in self.columns
        ]
        table = pd.DataFrame(dict(enumerate(columns))).set_axis(rows + 1)
        return without_repeated_columns(table.set_axis([self.names[at] for at in self.columns], axis=1))

    def _typed(self, at: int, rows: np.ndarray) -> pd.Series:
        assert self.grid.values is not None
        column = pd.Series(
            np.where(self.grid.filled[rows, at], self.grid.values[rows, at], None)
        ).infer_objects()
        is_whole = column.dtype == float and (column.fillna(0) % 1 == 0).all() and column.abs().max() < 1e15
        return column.astype("Int64") if is_whole else column
