"""Finding the table in a grid: its header and rows, apart from titles, units, comments and notes."""

import re
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells
from bnnstan.data.grid import SPARE_ROWS, Grid
from bnnstan.data.names import listing, tidy, without_repeated_columns
from bnnstan.errors import InputError

_HEAD_ROWS = 200
# A number, a date or a time, as against a name.
_VALUE = r"[-+−(<>]?\p{Sc}? ?[-+.]?\d(?:[-+\d.,:/'’ )%TZeE\p{Sc}]*)"
_COMMENT = re.compile(r"#.|//|```")
_FOOTNOTE = re.compile(r"(sources?|notes?)\b|[*#†©]|```|\(\d+ rows?", re.I)


class Layout:
    """Rows are positions in the grid. `notes` tells of whatever was passed over."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.notes = grid, list[str]()
        self.counts = grid.filled.sum(axis=1) if len(grid.text[0]) else np.zeros(0, int)
        self.head = np.flatnonzero(self.counts)[:_HEAD_ROWS]
        if len(self.head) < 2:
            raise InputError(f"{grid.name} has no rows of data under a header.")
        self._head_cells = np.array(
            [own.take(self.head).fill_null("").to_pylist() for own in grid.text], object
        ).T
        self.top, self.names, start = self._find_header()
        self.rows = np.arange(start, len(self.counts))
        self._drop_repeated_headers()
        self._drop_comments_and_footnotes()
        self._name_the_rest()
        self.is_blank = ~grid.filled[:, self.columns].any(axis=1)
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
        if len(rows := rows[self.counts[rows] > 0]):
            first = next(filter(None, self.grid.row(rows[0])))[:40]
            numbers = listing(rows + 1, 5).replace("'", "")
            self.notes.append(f"Left out row {numbers} of {self.grid.name} ({first!r}): {what}.")

    @cached_property
    def _is_value(self) -> np.ndarray:
        flat = pa.array(self._head_cells.ravel(), pa.large_string())
        return cells.matches(flat, _VALUE).reshape(self._head_cells.shape)

    @cached_property
    def _is_word(self) -> np.ndarray:
        flat = cells.without(
            cells.stripped(pa.array(self._head_cells.ravel(), pa.large_string())), cells.GAP_WORDS
        )
        return cells.is_true(flat.is_valid()).reshape(self._head_cells.shape) & ~self._is_value

    def _numeric_below(self, at: int) -> np.ndarray:
        return self._is_value[at + 1 :].sum(axis=0) > self._is_word[at + 1 :].sum(axis=0)

    def _recurs(self, at: int) -> bool:
        """Whether one of the row's words is also a label further down its column."""
        same = (self._head_cells[at + 1 :] == self._head_cells[at]) & self._is_word[at]
        is_copy = (self._head_cells[at + 1 :] == self._head_cells[at]).all(axis=1)
        return bool(same[~is_copy].any())

    def _is_data(self, at: int) -> bool:
        numeric = self._numeric_below(at)
        values, words = self._is_value[at, numeric].sum(), self._is_word[at, numeric].sum()
        return bool(values > words or (not words and (self._recurs(at) or self._is_value[at].all())))

    def _is_names(self, at: int) -> bool:
        """Whether the row has words, and nothing else, where the rows below have numbers."""
        numeric = self._numeric_below(at)
        return bool(self._is_word[at, numeric].any() and not self._is_value[at, numeric].any())

    def _find_header(self) -> tuple[int, list[str], int]:
        """The header's row, the names, and the first row below them."""
        head, text = self.head, self._head_cells
        counts = self.counts[head]
        comments = min(
            len(head) - 1, next((at for at, row in enumerate(text) if not _COMMENT.match(row[0])), 0)
        )
        usual = np.median(counts[comments:][counts[comments:] >= min(2, counts[comments:].max())])
        # The header is the first row as full as the usual one. A saved index has no name, so is excused.
        at = comments + int(np.argmax((counts + (text[:, 0] == "") >= usual)[comments:]))
        # Details of an export can be as full, but a blank row or their colons set them apart from the table.
        for later in range(at + 1, min(20, len(head) - 1, (len(head) + at + 1) // 2)):
            is_apart = head[later] > head[later - 1] + 1 or all(
                row[0].endswith(":") for row in text[at:later]
            )
            if is_apart and counts[later] >= usual and self._is_names(later) and not self._recurs(later):
                at = later
        is_last = at == len(head) - 1
        if at and (is_last or self._is_data(at)) and counts[at - 1] >= max(min(2, usual), counts[at] / 2):
            at -= not self._is_value[at - 1].any() or is_last
        names, filled = [tidy(name) for name in text[at]], text[at] != ""
        if self._is_data(at) and (self._is_value[at, filled].all() or self._recurs(at)):
            raise InputError(
                f"{self.grid.name} has no header: row {head[at] + 1} holds data. Add the columns' names."
            )
        last = at
        if at + 2 < len(head) and self._is_second_header(at + 1):
            last, second = at + 1, [tidy(name) for name in text[at + 1]]
            if _is_complete(names, second):
                self._pass_over(head[last : last + 1], "it holds units, or more names")
            else:
                names, at = [own or above for own, above in zip(second, names, strict=True)], last
        elif at and head[at - 1] == head[at] - 1 and counts[at - 1] > 1:
            names = [own or tidy(above) for own, above in zip(names, text[at - 1], strict=True)]
        self._pass_over(
            head[:at][[not row[0].startswith("sep=") for row in text[:at]]], "it is above the header"
        )
        return int(head[at]), self._with_row_names(names, head[at], head[last + 1 :]), int(head[last]) + 1

    def _is_second_header(self, at: int) -> bool:
        if not self._is_names(at) or self._recurs(at):
            return False
        # One stray word in the first row of data must be refused, and not passed over.
        words = self._head_cells[at, self._numeric_below(at) & self._is_word[at]]
        is_alone = self.counts[self.head[at]] == 1 and len(self.grid.text) > 1
        return (
            len(words) > 1
            or words[0][0] in "(["
            or is_alone
            or self.counts[self.head[at - 1]] == 1 < len(self.grid.text)
        )

    def _with_row_names(self, names: list[str], top: int, body: np.ndarray) -> list[str]:
        """R's write.table puts no cell above its row names."""
        widths = self.grid.widths
        if widths is None or not len(body) or widths[top] < 2 or np.any(widths[body] != widths[top] + 1):
            return names
        first = self.grid.text[0].take(body)
        is_fractional = cells.matches(first, r"-?\d*[.,]\d+").any()
        is_numbered = cells.matches(first, r"\d{1,15}").all()
        # Between commas, an unquoted decimal comma would make each row a cell longer too.
        if is_numbered and self.grid.separator == "," and np.any(np.diff(cells.as_floats(first)) != 1):
            return names
        if (
            is_fractional
            or len(pc.unique(first)) < len(body)
            or not self.grid.filled[body, widths[top]].any()
        ):
            return names
        return ["", *names[:-1]]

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
        known = self.rows[self.counts[self.rows] > 0]
        is_numeric = self._numeric_below(int(np.searchsorted(self.head, self.top)))
        start = len(known)
        # From the bottom up, through the rows that have a lone cell of words.
        for at in range(len(known) - 1, max(0, len(known) - SPARE_ROWS), -1):
            row = known[at]
            place = int(grid.filled[row].argmax())
            cell = grid.text[place][int(row)].as_py()
            is_marked = bool(_FOOTNOTE.match(cell))
            is_short = grid.widths is not None and grid.widths[row] <= columns[-1] and is_marked
            if (
                (self.counts[row] > 1 and not is_short)
                or place > columns[0]
                or cell.lower() in cells.GAP_WORDS
            ):
                break
            if cells.matches(pa.array([cell]), _VALUE)[0]:
                break
            is_sentence = " " in cell and (is_numeric[place] or known[at - 1] < row - 1)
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


def _is_complete(names: list[str], other: list[str]) -> bool:
    """Whether these name every column that either row names, each differently."""
    own = [name for name, rival in zip(names, other, strict=True) if name or rival]
    return all(own[1:]) and len(set(own)) == len(own) and any(own[1:] or own)
