"""The columns whose levels get pooled effects, passed to Stan as indices."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data.columns import Column
from bnnstan.data.encoder import Encoder
from bnnstan.data.inputs import Observations
from bnnstan.model import screening

_NEW_LEVELS = 1_000_000
_FEWEST_CODES, _SCREENED_ROWS = 8, 50_000
# In standard errors. A column that is pooled needlessly costs only time, since its effects shrink away.
_CODE_EVIDENCE = 3.5
# With this many different dates, most days of the calendar recur.
_FEWEST_DATES = 500
CALENDAR = pd.date_range("2000-01-01", "2000-12-31")


@dataclass(frozen=True)
class Group:
    column: int
    """Among the encoder's."""
    count: int
    values: list[float] = field(default_factory=list)
    """For a column of whole-number codes, its levels, less a last one for gaps. It stays an amount too."""
    is_calendar: bool = False
    """The column is a date, and its levels are the days of the calendar, less a last one for gaps."""

    def _gap_level(self, known: int) -> int:
        """The one after the `known` levels, or an unseen one if training had no gap."""
        return self.count if self.count > known else -1

    def level(self, codes: np.ndarray) -> np.ndarray:
        """From 1. Each level that training did not see has a negative number of its own."""
        if self.is_calendar:
            dates = pd.DatetimeIndex(np.floor(codes).astype("datetime64[D]"))
            days = dates.day_of_year + ((dates.month > 2) & ~dates.is_leap_year)
            return np.where(np.isnan(codes), self._gap_level(len(CALENDAR)), days)
        if not self.values:
            return np.where(codes < 0, codes, np.nan_to_num(codes, nan=self.count - 1) + 1)
        found = np.searchsorted(self.values, codes).clip(max=len(self.values) - 1)
        new = np.where(
            np.isnan(codes), self._gap_level(len(self.values)), -1 - codes * 7919 % _NEW_LEVELS // 1
        )
        return np.where(np.array(self.values)[found] == codes, found + 1, new)


def _behaves_like_code(values: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether rows of one value agree more than those of neighbouring values, as no curve allows."""
    distinct, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    freedom = len(values) - len(distinct)
    if len(distinct) < _FEWEST_CODES or freedom < len(values) / 4 or np.any(distinct % 1):
        return False
    means = np.bincount(level, residuals) / counts
    within = np.sum((residuals - means[level]) ** 2) / freedom
    bends = np.diff(means, 2) ** 2 / np.convolve(1 / counts, [1, 4, 1], "valid")
    # The median ignores a few sharp steps. 0.455 is that of a squared normal.
    ratio = np.median(bends) / 0.455 / max(within, 1e-12)
    is_rough = np.median(np.diff(means, 2) ** 2) > 0.3 * np.median((means - np.median(means)) ** 2)
    return bool(
        is_rough and np.log(ratio + 1e-12) > _CODE_EVIDENCE * np.sqrt(7 / len(distinct) + 2 / freedom)
    )


def _has_holidays(column: Column, codes: np.ndarray) -> bool:
    """Whether its dates could show that a day, such as 25 December, differs from its neighbours each year."""
    is_daily = {"week", "year"} <= set(column.cycles)
    return is_daily and len(np.unique(np.floor(codes))) >= _FEWEST_DATES


def find_groups(
    encoder: Encoder, rows: Observations, slope_groups: Collection[str], finds_codes: bool
) -> list[Group]:
    groups, some = [], rows.take(slice(_SCREENED_ROWS))
    residuals = None
    for place, column in enumerate(encoder.columns):
        if column.is_indexed or column.name in slope_groups:
            groups.append(Group(place, column.level_count))
        elif not finds_codes or column.is_passed or column.name in encoder.linear:
            continue
        elif _has_holidays(column, rows.codes[:, place]):
            groups.append(Group(place, len(CALENDAR) + column.has_gaps, is_calendar=True))
        elif column.kind == "number":
            known = ~np.isnan(values := some.codes[:, place])
            if np.any(values[known] % 1):
                continue
            if residuals is None:
                residuals = screening.residuals(
                    np.c_[encoder.features(some.codes), encoder.linear_features(some.codes)], some.y
                )
            if _behaves_like_code(values[known], residuals[known]):
                levels = np.unique(rows.codes[~np.isnan(rows.codes[:, place]), place])
                groups.append(Group(place, len(levels) + column.has_gaps, levels.tolist()))
    return groups


def group_constants(groups: list[Group], encoder: Encoder, varying: Mapping[str, str]) -> dict[str, Any]:
    owners = [column.name for column in encoder.columns for _ in column.feature_names]
    terms = np.array(owners, dtype=object)[encoder.is_linear]
    names = [encoder.columns[group.column].name for group in groups]
    slopes = [
        (term + 1, names.index(varying[name]) + 1) for term, name in enumerate(terms) if name in varying
    ]
    return {
        "S": len(groups),
        "level_count": [group.count for group in groups],
        "U": len(slopes),
        "slope_term": [term for term, _ in slopes],
        "slope_group": [group for _, group in slopes],
    }


def group_rows(groups: list[Group], codes: np.ndarray) -> dict[str, np.ndarray]:
    levels = [group.level(codes[:, group.column]) for group in groups]
    return {"level": np.reshape(levels, (len(groups), len(codes))).T}
