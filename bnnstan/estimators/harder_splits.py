"""Random folds flatter a table with dates or repeated subjects. These splits do not."""

import re
from dataclasses import dataclass

import numpy as np

from bnnstan.data.columns import Column
from bnnstan.model.design import Design

_HELD_OUT, _PERIODS, _FEWEST_MOMENTS = 0.2, 12, 10
_SUBJECT_NAME = re.compile(
    r"(?i:(^|[_ .])(id|key|subject|patient|participant|person|customer|user|animal)($|[_ .]))|[a-z]I[Dd]$"
)
# Under another name, an identifier has many levels, none of them common.
_FEWEST_NAMED, _FEWEST_UNNAMED, _MOST_ROWS_EACH, _COMMONEST = 5, 15, 30, 0.1


@dataclass(frozen=True)
class HarderSplit:
    topic: str
    """Either "time" or "groups"."""
    column: str
    codes: np.ndarray
    train: np.ndarray
    test: np.ndarray
    clusters: np.ndarray
    """The period or group of each test row."""

    @property
    def description(self) -> str:
        if self.topic == "time":
            return f"the last {len(self.test):,} rows by {self.column}, predicted from earlier ones"
        return f"{len(np.unique(self.clusters)):,} values of {self.column} that were left out whole"


def periods(moments: np.ndarray) -> np.ndarray:
    """Rows cut into a few runs of consecutive moments."""
    order = np.unique(moments, return_inverse=True)[1]
    count = int(order.max()) + 1
    return order * min(_PERIODS, count) // count


def _by_time(column: Column, days: np.ndarray) -> HarderSplit:
    known = days[~np.isnan(days)]
    cut = max(np.quantile(known, 1 - _HELD_OUT, method="higher"), np.unique(known)[_FEWEST_MOMENTS // 2])
    test = np.flatnonzero(days >= cut)
    return HarderSplit("time", column.name, days, np.flatnonzero(days < cut), test, periods(days[test]))


def _by_group(column: Column, codes: np.ndarray) -> HarderSplit:
    groups = np.unique(codes, return_inverse=True)[1]
    count = groups.max() + 1
    is_test = np.random.default_rng(0).permutation(count)[groups] < max(2, _HELD_OUT * count)
    return HarderSplit(
        "groups", column.name, codes, np.flatnonzero(~is_test), np.flatnonzero(is_test), groups[is_test]
    )


def _is_identifier(column: Column, codes: np.ndarray, is_code: bool) -> bool:
    counts = np.unique(codes, return_counts=True)[1]
    # A program that is handed a label cannot predict one that it has not seen.
    if column.is_passed or not (is_code or column.kind == "category") or counts.mean() < 1.2:
        return False
    if _SUBJECT_NAME.search(column.name):
        return len(counts) >= _FEWEST_NAMED
    is_even = counts.mean() <= _MOST_ROWS_EACH and counts.max() <= _COMMONEST * len(codes)
    return len(counts) >= _FEWEST_UNNAMED and bool(is_even)


def harder_splits(design: Design, codes: np.ndarray) -> list[HarderSplit]:
    """At most one by time, on the date that runs latest, and one by group, on the finest identifier."""
    columns = list(zip(design.encoder.columns, codes.T, strict=True))
    dates = [
        (column, own)
        for column, own in columns
        if column.kind == "date" and len(np.unique(own[~np.isnan(own)])) >= _FEWEST_MOMENTS
    ]
    pooled = {design.encoder.columns[group.column].name for group in design.groups if not group.is_calendar}
    identifiers = [
        (column, own) for column, own in columns if _is_identifier(column, own, column.name in pooled)
    ]
    splits = [_by_time(*max(dates, key=lambda each: np.nanmax(each[1])))] if dates else []
    if identifiers:
        splits.append(_by_group(*max(identifiers, key=lambda each: len(np.unique(each[1])))))
    return splits
