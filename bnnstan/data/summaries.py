"""Rows of totals, means and the like, known by their values."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bnnstan.data import cells
from bnnstan.data.numerals import Numerals

_LAST_ROWS, _COLUMNS, _SAMPLE, _LONG = 8, 12, 500, 20_000
_TOTAL = r"(?i)(.*\b)?((sub-?)?totals?|totaux|totale|sum|summe|gesamt)\b.*"
_STATISTIC = re.compile(
    rf"{_TOTAL}|(mean|average|avg|median|s\.?[de]\.?m?|std? ?dev|std|min|max|count|n)\b.*"
)


def summary_rows(table: pd.DataFrame) -> list[int]:
    """Their positions: subtotals, a block at the bottom, or a total at the top."""
    if len(table) <= 2 or (len(table) > _LONG and not _may_have_any(table)):
        return []
    return _Search(table).run()


def _may_have_any(table: pd.DataFrame) -> bool:
    """A quick look at a long table, whose totals would be huge and whose means close to a sample's."""
    places = np.arange(len(table))
    ends, sample = [0, *places[-_LAST_ROWS:]], places[1 : -_LAST_ROWS : len(table) // _SAMPLE]
    search = _Search(table.iloc[[*ends, *sample]])
    others = np.arange(len(ends), len(search.is_data))
    for row in range(len(ends)):
        pairs = list(search.pairs(row, others))
        is_huge = any(abs(value) > 10 * np.abs(rest).max() for value, rest in pairs)
        is_central = all(abs(value - rest.mean()) <= 0.3 * rest.std() for value, rest in pairs)
        if is_huge or is_central or search.label(row, others):
            return True
    labels = [table[column.name] for column in search.labels[:3]] + [table.iloc[:, 0]]
    return any(cells.matches(cells.distinct(cells.split(own)[1])[0], _TOTAL).any() for own in labels)


def _half_step(value: float) -> float:
    """The most by which rounding can have changed a value that is written so."""
    places = len(np.format_float_positional(value, trim="-").partition(".")[2])
    return 0.5001 * 10.0**-places + 1e-9 * abs(value)


def _statistics(others: np.ndarray) -> Iterator[float]:
    yield from (others.sum(), others.mean(), np.median(others), others.min(), others.max(), len(others))
    spread = others.std(ddof=1)
    yield from (spread, others.std(), spread**2, spread / np.sqrt(len(others)))
    yield from np.quantile(others, [0.25, 0.75])


class _Search:
    def __init__(self, table: pd.DataFrame) -> None:
        self.numbers: list[Numerals] = []
        self.labels: list[pd.Series] = []
        for _, column in table.items():
            if column.dtype.kind in "mM":
                self.labels.append(column)
                continue
            sample = Numerals(column.head(_SAMPLE))
            if sample.is_number.sum() <= sample.is_stray.sum():
                self.labels.append(column)
            elif len(self.numbers) < _COLUMNS:
                self.numbers.append(Numerals(column))
        self.is_data = np.ones(len(table), bool)

    @cached_property
    def values(self) -> np.ndarray:
        """By column, then row."""
        marks = ("," if own.needs(",").sum() > own.needs(".").sum() else "." for own in self.numbers)
        values = np.array([own.values(mark) for own, mark in zip(self.numbers, marks, strict=True)])
        return np.where(np.abs(values) < 1e150, values, np.nan)

    def run(self) -> list[int]:
        if not self.numbers:
            return []
        self._find_subtotals()
        rows = np.flatnonzero(self.is_data)
        for start in range(max(2, len(rows) - _LAST_ROWS), len(rows)):
            above, (first, *later) = rows[:start], rows[start:]
            if self._summarises(first, above) and all(self._summarises(row, above, True) for row in later):
                self.is_data[rows[start:]] = False
                break
        rows = np.flatnonzero(self.is_data)
        if len(rows) > 3 and self._sums(rows[0], rows[1:], self.label(rows[0], rows[1:])):
            self.is_data[rows[0]] = False
        return np.flatnonzero(~self.is_data).tolist()

    def _find_subtotals(self) -> None:
        is_named = np.zeros(len(self.is_data), bool)
        worded = [own for own in self.labels if own.dtype.kind in "OU"][:3]
        for text in [*(cells.split(own)[1] for own in worded), self.numbers[0].text]:
            is_named |= cells.matches(text, _TOTAL)
        start = 0
        for row in np.flatnonzero(is_named).tolist():
            # A brand may be called Total, and then its rows belong to the run.
            run = np.arange(start, row)
            if 0 < len(run) <= 100_000 and self._sums(row, run, "named"):
                self.is_data[row], start = False, row + 1
            elif start == 0 and is_named[:row].sum() > 20:
                return

    def label(self, row: int, others: np.ndarray) -> str:
        """ "named" like a summary, "odd" if the row's words or blanks are unlike the others', or else ""."""
        found, some = "", others[-_SAMPLE:]
        for column in self.labels:
            own, usual = column.iloc[row], column.iloc[some]
            if pd.isna(own):
                found = "odd" if usual.notna().all() else found
            elif not usual.eq(own).any():
                if _STATISTIC.fullmatch(str(own)):
                    return "named"
                found = "odd" if usual.nunique() <= len(usual) / 2 else found
        for numerals in self.numbers:
            if (
                numerals.is_text[row]
                and np.isnan(numerals.with_point[row])
                and np.isnan(numerals.with_comma[row])
            ):
                return "named" if _STATISTIC.fullmatch(str(numerals.column.iloc[row])) else "odd"
        return found

    def pairs(self, row: int, others: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """Each of the row's numbers, with the other rows' numbers in its column."""
        for own in self.values:
            if not np.isnan(own[row]):
                rest = own[others]
                if len(rest := rest[~np.isnan(rest)]):
                    yield own[row], rest

    def _sums(self, row: int, others: np.ndarray, label: str) -> bool:
        """Whether the row holds totals. Some of its cells, such as ratios, may be something else."""
        # Nearly every row fails this test, which is quick on a long table.
        if not np.any(
            np.abs(self.values[:, row]) > np.nanmin(np.abs(self.values[:, others[:50]]), initial=np.inf)
        ):
            return False
        found, chance, count = 0, 1.0, 0
        for value, rest in self.pairs(row, others):
            count += 1
            # Each term may have been rounded too.
            slack = _half_step(value) + (value % 1 != 0) * min(
                _half_step(value) * len(rest) ** 0.5, abs(value) / 1e3
            )
            is_sum = abs(rest.sum() - value) <= slack and value != 0
            if is_sum and (label == "named" or (np.count_nonzero(rest) > 2 and np.all(rest != value))):
                found += 1
                chance *= min(1, 2 * slack / abs(value)) * min(1, np.abs(rest).max() / abs(value)) ** 2
        if label == "named":
            return found > 0 and found >= count / 3
        return found >= count / 3 and chance < (0.05 if label else 1e-3) * (1 if found == count else 0.1)

    def _summarises(self, row: int, others: np.ndarray, follows_one: bool = False) -> bool:
        label = self.label(row, others)
        if self._sums(row, others, label):
            return True
        if label == "named" and (follows_one or self._exceeds(row, others)):
            return True
        # A row of data can be the smallest or the median in every column, but seldom under an odd label.
        wanted, chance, count = 12 if label or follows_one else 2, 1.0, 0
        for value, rest in self.pairs(row, others):
            slack = _half_step(value)
            statistics = (own for own, _ in zip(_statistics(rest), range(wanted), strict=False))
            if len(rest) < 2 or not any(abs(own - value) <= slack for own in statistics):
                return False
            count += 1
            chance *= 1 if np.any(rest == value) else min(1, 2 * slack / (rest.std() or slack))
        if label == "named" or follows_one:
            return count > 0 and (bool(label) or chance < 0.01)
        return chance < (1e-3 if label else 1e-5)

    def _exceeds(self, row: int, others: np.ndarray) -> bool:
        """As the total of a table that was later filtered does."""
        beyond = [value > 2 * np.abs(rest).max() for value, rest in self.pairs(row, others)]
        return len(beyond) > 1 and all(beyond)
