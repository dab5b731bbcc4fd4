"""The kinds of input column. Each turns cells into one code a row, and codes into features.

A code is the number itself, a date's days since 1970, or a category's position. A gap is NaN.
"""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bnnstan.data import cells
from bnnstan.errors import InputError
from bnnstan.limits import LEVELS, require_within

UNSEEN = -1.0
_UNSEEN_CODES = 1_000_000

_ID_NAME = re.compile(r"(?i:(^|[_ .])id($|[_ .]))|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(r"index|row|rowid|rownames|no\.?|#|unnamed: \d+", re.I)
_CYCLE_DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """"number", "date" or "category"."""
    has_gaps: bool = False
    lowest: float = 0.0
    highest: float = 0.0
    median: float = 0.0
    levels: list[str] = field(default_factory=list)
    date_layout: str | None = None
    cycles: list[str] = field(default_factory=list)
    is_passed: bool = False
    """No input: its codes go to the program as they are, and it gives no features."""
    is_indexed: bool = False
    """A category that gives no features, since its codes go to the program as indices.

    Its codes are never NaN. A gap in training is the level after the last, and an unseen label has a
    negative code of its own.
    """

    @property
    def level_count(self) -> int:
        """The codes of an indexed column's training rows are below this."""
        return len(self.levels) + self.has_gaps

    def read(self, column: pd.Series) -> np.ndarray:
        if self.kind == "number":
            return cells.require_numbers(column)
        if self.kind == "date":
            return cells.require_days(column, self.date_layout)
        which, labels = cells.as_labels(column).factorize()
        gap = np.nan if not self.is_indexed else len(self.levels) if self.has_gaps else self._unseen("")
        return np.array([*self._positions(list(labels)), gap], dtype=float)[which]

    def _positions(self, labels: list[str]) -> list[float]:
        """A label that differs from just one level, and only in letter case, is that level."""
        exact = {level: position for position, level in enumerate(self.levels)}
        spellings = Counter(level.casefold() for level in self.levels)
        loose = {key: at for level, at in exact.items() if spellings[key := level.casefold()] == 1}
        return [
            exact[label] if label in exact else loose.get(label.casefold(), self._unseen(label))
            for label in labels
        ]

    def _unseen(self, label: str) -> float:
        return -1.0 - zlib.crc32(label.encode()) % _UNSEEN_CODES if self.is_indexed else UNSEEN

    def decode(self, codes: np.ndarray) -> pd.Series:
        """Cells that `read` turns back into these codes."""
        if self.kind == "category":
            return pd.Series(codes).map(dict(enumerate(self.levels)))
        return pd.Series(pd.to_datetime(codes, unit="D") if self.kind == "date" else codes)

    def grid(self, low: float, high: float, points: int) -> np.ndarray:
        """Evenly spread codes. A cycle too quick for them is met at one phase, or it would look slow."""
        offsets = np.linspace(0, high - low, points)
        quick = [_CYCLE_DAYS[cycle] for cycle in self.cycles if _CYCLE_DAYS[cycle] < 4 * offsets[1]]
        if quick:
            period = max(quick) if max(quick) < 365 else 364  # whole weeks
            offsets = np.unique(offsets // period) * period
        return low + offsets

    def is_unknown(self, codes: np.ndarray) -> np.ndarray:
        """Cells that training gave no way to encode."""
        if self.is_indexed:
            return np.zeros(len(codes), bool)
        unseen = (codes == UNSEEN) & (self.kind == "category")
        return unseen | (np.isnan(codes) & (not self.has_gaps))

    @property
    def feature_names(self) -> list[str]:
        if self.is_passed or self.is_indexed:
            return []
        if self.kind == "category":
            names = [f"{self.name}={level}" for level in self._dummy_levels]
        else:
            names = [
                self.name,
                *(f"{self.name}:{wave}({cycle})" for cycle in self.cycles for wave in ("sin", "cos")),
            ]
        return names + [f"{self.name}:missing"] * self.has_gaps

    @property
    def contrasts(self) -> np.ndarray:
        """From the features' coefficients to those reported. Categories are set against the first."""
        own = np.eye(len(self.feature_names))
        return own[1:] - own[0] if len(self._dummy_levels) == len(self.levels) > 0 else own

    @property
    def term_names(self) -> list[str]:
        return self.feature_names[len(self.feature_names) - len(self.contrasts) :]

    @property
    def _dummy_levels(self) -> list[str]:
        return self.levels[1:] if len(self.levels) == 2 else self.levels

    def features(self, codes: np.ndarray) -> list[np.ndarray]:
        if self.is_passed or self.is_indexed:
            return []
        gaps = np.isnan(codes)
        if self.kind == "category":
            features = [codes == at for at in range(len(self.levels))[-len(self._dummy_levels) :]]
        else:
            features = [np.where(gaps, self.median, codes)]
            for cycle in self.cycles:
                angle = 2 * np.pi * features[0] / _CYCLE_DAYS[cycle]
                features += [np.sin(angle), np.cos(angle)]
        return features + [gaps] * self.has_gaps


def describe(name: str, column: pd.Series, is_categorical: bool) -> Column | str:
    """How to encode a training column, or the reason to leave it out."""
    present = cells.present(column)
    if not present.any():
        return "it is empty"
    is_categorical |= isinstance(column.dtype, pd.CategoricalDtype)
    if not is_categorical and (continuous := _as_continuous(name, column)):
        return continuous
    levels = sorted(cells.as_labels(column).dropna().unique())
    if not is_categorical and len(levels) > max(0.8 * present.sum(), min(10, present.sum() - 1), 2):
        return "nearly all its values differ, as in an identifier or free text"
    require_within(len(levels), LEVELS, f"categories in column {name!r}", "Merge rare ones, or drop it.")
    return Column(name, "category", not present.all(), highest=len(levels) - 1, levels=levels)


def describe_passed(name: str, column: pd.Series, is_categorical: bool) -> Column:
    """Numbers stay as they are, whatever the column's name, and other cells become levels."""
    if not is_categorical and not isinstance(column.dtype, pd.CategoricalDtype):
        if cells.holds_numbers(column):
            return replace(_continuous(name, "number", cells.require_numbers(column)), is_passed=True)
    found = describe(name, column, True)
    if isinstance(found, str):
        raise InputError(f"Column {name!r} cannot be passed to the program: {found}.")
    return replace(found, is_passed=True)


def _as_continuous(name: str, column: pd.Series) -> Column | None:
    """None if the cells are labels. Whole numbers under an identifier's name are labels too."""
    if pd.api.types.is_bool_dtype(column):
        return None
    if cells.holds_numbers(column):
        numbers = cells.require_numbers(column, ", or mark the column as categorical or drop it")
        known = numbers[~np.isnan(numbers)]
        is_counter = _COUNTER_NAME.fullmatch(name) and len(np.unique(known)) > 0.95 * len(known)
        is_label = (is_counter or _ID_NAME.search(name)) and not np.any(known % 1)
        return None if is_label else _continuous(name, "number", numbers)
    days, layout = cells.as_days(column)
    if cells.is_mostly(days, column):
        return _continuous(name, "date", cells.require_days(column, layout), layout)
    return None


def _continuous(name: str, kind: str, codes: np.ndarray, layout: str | None = None) -> Column:
    known = codes[~np.isnan(codes)]
    lowest, highest = float(known.min()), float(known.max())
    cycles = []
    if kind == "date":
        spacing = np.diff(np.unique(known)).min(initial=np.inf)
        # A cycle can be told from the trend only if the dates resolve it and go round it more than once.
        cycles = [
            cycle
            for cycle, days in _CYCLE_DAYS.items()
            if spacing < days / 2 and highest - lowest > 1.5 * days
        ]
    has_gaps = len(known) < len(codes)
    return Column(
        name, kind, has_gaps, lowest, highest, float(np.median(known)), date_layout=layout, cycles=cycles
    )
