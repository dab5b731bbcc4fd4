"""Finding a table's header among titles, comments, export details, group names and units."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells
from bnnstan.data.grid import Grid
from bnnstan.data.names import tidy
from bnnstan.errors import InputError

# A number, a date or a time, as against a name.
VALUE = r"[-+−(<>]?\p{Sc}? ?[-+.]?\d(?:[-+\d.,:/'’ )%TZeE\p{Sc}]*)"

_HEAD_ROWS, _DETAIL_ROWS = 200, 20
_COMMENT = re.compile(r"#.|//|```")


class Header:
    """Looks at the first rows that are not blank. Its methods take a place `at` among those."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._rows = grid, np.flatnonzero(grid.counts)[:_HEAD_ROWS]
        if len(self._rows) < 2:
            raise InputError(f"{grid.name} has no rows of data under a header.")
        self._counts = grid.counts[self._rows]
        self._text = np.array([own.take(self._rows).fill_null("").to_pylist() for own in grid.text], object).T
        flat = cells.stripped(pa.array(self._text.ravel(), pa.large_string()))
        self._is_value = cells.matches(flat, VALUE).reshape(self._text.shape)
        is_filled = cells.is_true(cells.without(flat, cells.GAP_WORDS).is_valid())
        self._is_word = is_filled.reshape(self._text.shape) & ~self._is_value

        at = last = self._first_header()
        names = self._names(at)
        if at + 2 < len(self._rows) and self._is_second_header(at + 1):
            last = at + 1
            if not _is_complete(names, second := self._names(last)):
                at, names = last, [own or above for own, above in zip(second, names, strict=True)]
        elif at and not self._follows_a_blank(at) and self._counts[at - 1] > 1:
            names = [own or above for own, above in zip(names, self._names(at - 1), strict=True)]
        self.row, self.next_row = int(self._rows[at]), int(self._rows[last]) + 1
        self.names = self._with_row_names(names, self._rows[last + 1 :])
        """One for each of the grid's columns, and "" where there is none."""
        self.is_numeric = self._numeric_below(last)
        self.rows_above = self._rows[:at][[not row[0].startswith("sep=") for row in self._text[:at]]]
        self.unit_rows = self._rows[at + 1 : last + 1]

    def _names(self, at: int) -> list[str]:
        return list(map(tidy, self._text[at]))

    def _follows_a_blank(self, at: int) -> bool:
        return bool(self._rows[at] > self._rows[at - 1] + 1)

    def _numeric_below(self, at: int) -> np.ndarray:
        return self._is_value[at + 1 :].sum(axis=0) > self._is_word[at + 1 :].sum(axis=0)

    def _recurring(self, at: int) -> int:
        """How many of the row's words are also labels further down their columns."""
        same = self._text[at + 1 :] == self._text[at]
        return int(np.sum(same[~same.all(axis=1)].any(axis=0) & self._is_word[at]))

    def _is_data(self, at: int) -> bool:
        numeric = self._numeric_below(at)
        values, words = self._is_value[at, numeric].sum(), self._is_word[at, numeric].sum()
        is_like_the_rest = self._recurring(at) > self._counts[at] / 2 or self._is_value[at].all()
        return bool(values > words or (not words and is_like_the_rest))

    def _is_names(self, at: int) -> bool:
        """Whether the row has words, and nothing else, where the rows below have numbers."""
        numeric = self._numeric_below(at)
        is_worded = self._is_word[at, numeric].any() and not self._is_value[at, numeric].any()
        return bool(is_worded and not self._recurring(at))

    def _first_header(self) -> int:
        """The first row that is as full as the usual one, with exceptions."""
        text, counts, final = self._text, self._counts, len(self._rows) - 1
        start = next((at for at, row in enumerate(text) if not _COMMENT.match(row[0])), 0)
        usual = np.median(counts[start:][counts[start:] >= min(2, counts[start:].max())])
        # A saved index has no name, so its cell is excused.
        at = start + int(np.argmax((counts + (text[:, 0] == "") >= usual)[start:]))
        for later in range(at + 1, min(_DETAIL_ROWS, final, (final + at) // 2 + 1)):
            if counts[later] >= usual and self._is_names(later) and self._are_details(at, later):
                at = later
        # A header with a name missing is less full than its data.
        if at and (at == final or self._is_data(at)) and counts[at - 1] >= max(min(2, usual), counts[at] / 2):
            is_title = counts[at - 1] < counts[at] - 1 and self._is_word[at, self._numeric_below(at)].any()
            at -= at == final or not (self._is_value[at - 1].any() or is_title)
        if self._is_data(at) and (self._is_value[at, text[at] != ""].all() or self._recurring(at)):
            problem = f"row {self._rows[at] + 1} holds data. Add the columns' names."
            raise InputError(f"{self._grid.name} has no header: {problem}")
        return at

    def _are_details(self, start: int, stop: int) -> bool:
        """As of an export: each row begins with a word of its own, and they are set apart from the table."""
        if not all(
            self._is_word[at, 0] and self._text[at, 0] not in self._text[at + 1 :, 0]
            for at in range(start, stop)
        ):
            return False
        return self._follows_a_blank(stop) or all(key.endswith(":") for key in self._text[start:stop, 0])

    def _is_second_header(self, at: int) -> bool:
        if not self._is_names(at):
            return False
        # One stray word in the first row of data must be refused, and not passed over.
        numeric = self._numeric_below(at)
        first, *others = self._text[at, numeric & self._is_word[at]]
        is_unit = not first[0].isalpha() or (len(first) <= 5 and numeric.sum() > 1)
        is_alone = len(self._grid.text) > 1 and 1 in self._counts[at - 1 : at + 1]
        return bool(others or is_unit or is_alone)

    def _with_row_names(self, names: list[str], body: np.ndarray) -> list[str]:
        """R's write.table puts no cell above its row names."""
        grid = self._grid
        if grid.widths is None or not len(body) or (width := grid.widths[self.row]) < 2:
            return names
        if np.any(grid.widths[body] != width + 1) or not grid.filled[body, width].any():
            return names
        first = grid.text[0].take(body)
        if cells.matches(first, r"-?\d*[.,]\d+").any() or len(pc.unique(first)) < len(body):
            return names
        # Between commas, an unquoted decimal comma would make each row a cell longer too.
        is_numbered = grid.separator == "," and cells.matches(first, r"-?\d{1,15}").all()
        return names if is_numbered and np.any(np.diff(cells.as_floats(first)) != 1) else ["", *names[:-1]]


def _is_complete(names: list[str], other: list[str]) -> bool:
    """Whether these name every column that either row names, each differently."""
    own = [name for name, rival in zip(names, other, strict=True) if name or rival]
    return all(own[1:] or own) and len(set(own)) == len(own)
