"""The kinds of input column. Each turns cells into one code a row, and codes into features.

A code is the number itself, a date's days since 1970 on the local clock, or a category's position.
A gap is NaN.
"""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import cells, labels
from bnnstan.data.names import listing
from bnnstan.data.scaling import blurred_summaries
from bnnstan.data.schema import Reading
from bnnstan.limits import LEVELS, require_within

UNSEEN = -1.0
_UNSEEN_CODES = 1_000_000
# In a date's days, but for the clock, whose codes are hours.
_PERIODS = {"day": 1.0, "week": 7.0, "year": 365.2425, "clock": 24.0}


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """"number", "date" or "category"."""
    reading: Reading
    has_gaps: bool = False
    lowest: float = 0.0
    """Like `highest` and `median`, blurred so that it gives no training cell away."""
    highest: float = 0.0
    median: float = 0.0
    levels: list[str] = field(default_factory=list)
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

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Column":
        saved = dict(saved)
        if "reading" not in saved:
            # Up to model format 2, a date had a strptime layout and was taken to UTC.
            order = {"%d": "dmy", "%m": "mdy"}.get((saved.pop("date_layout", None) or "")[:2])
            dated = {"order": order, "zone": "UTC"} if saved["kind"] == "date" else {}
            saved["reading"] = {"name": saved["name"], "kind": saved["kind"], "why": "as saved", **dated}
        return cls(reading=Reading(**saved.pop("reading")), **saved)

    def read(self, column: pd.Series) -> np.ndarray:
        values = self.reading.convert(column)
        if self.reading.kind not in ("category", "boolean"):
            return as_codes(values)
        # A boolean that is passed to the program is the number 0 or 1.
        levels = self.levels if self.kind == "category" else ["false", "true"]
        gap = np.nan if not self.is_indexed else len(levels) if self.has_gaps else self._unseen("")
        which, distinct = values.factorize()
        found = distinct.tolist()
        codes = [
            place if place >= 0 else gap if place == labels.GAP else self._unseen(label)
            for label, place in zip(found, labels.positions(found, levels), strict=True)
        ]
        read = np.array([*codes, gap], dtype=float)[which]
        if self.kind != "category" and (read == UNSEEN).any():
            cells.refuse_cell(column, read == UNSEEN, "is neither true nor false.")
        return read

    def _unseen(self, label: str) -> float:
        return -1.0 - zlib.crc32(label.encode()) % _UNSEEN_CODES if self.is_indexed else UNSEEN

    def decode(self, codes: np.ndarray) -> pd.Series:
        """Cells that `read` turns back into these codes."""
        if self.kind == "category":
            return pd.Series(codes).map(dict(enumerate(self.levels)))
        return pd.Series(pd.to_datetime(codes, unit="D").round("us") if self.kind == "date" else codes)

    def grid(self, low: float, high: float, points: int) -> np.ndarray:
        """Evenly spread codes. A cycle too quick for them is met at one phase, or it would look slow."""
        offsets = np.linspace(0, high - low, points)
        quick = [_PERIODS[cycle] for cycle in self.cycles if _PERIODS[cycle] < 4 * offsets[1]]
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
                angle = 2 * np.pi * features[0] / _PERIODS[cycle]
                features += [np.sin(angle), np.cos(angle)]
        return features + [gaps] * self.has_gaps


def as_codes(values: pd.Series) -> np.ndarray:
    """Of converted numbers or dates."""
    if values.dtype.kind == "M":
        return (values.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return values.to_numpy(float)


def describe(
    reading: Reading, values: pd.Series, is_passed: bool = False, levels: list[str] | None = None
) -> Column | str:
    """How to encode a converted training column, or the reason to leave it out.

    If the rows are a fold, `levels` are the whole table's.
    """
    if reading.kind == "ignore":
        return reading.why
    is_gap = values.isna().to_numpy()
    if is_gap.all():
        return "it is empty"
    has_gaps, known = bool(is_gap.any()), values[~is_gap]
    if not (has_gaps or is_passed or levels) and known.eq(known.iloc[0]).all():
        return "it is constant"
    column = Column(reading.name, "number", reading, has_gaps, is_passed=is_passed)
    if reading.kind == "boolean" and is_passed:
        return replace(column, highest=1.0)
    if reading.kind not in ("category", "boolean"):
        return _continuous(column, as_codes(known))
    levels = levels or reading.levels or sorted(known.unique().tolist())
    require_within(
        len(levels), LEVELS, f"categories in column {reading.name!r}", "Merge rare ones, or drop it."
    )
    column = replace(column, kind="category", highest=len(levels) - 1, levels=levels)
    if reading.levels and (unlisted := column.read(values) == UNSEEN).any():
        cells.refuse_cell(values, unlisted, f"is none of the levels in the schema: {listing(levels)}.")
    return column


def _continuous(column: Column, known: np.ndarray) -> Column:
    lowest, median, highest, _ = blurred_summaries(known, 1)
    column = replace(column, lowest=lowest, median=median, highest=highest)
    if column.reading.kind == "time":
        return replace(column, cycles=["clock"])
    if column.reading.kind != "date":
        return column
    spacing = np.diff(np.unique(known)).min(initial=np.inf)
    # A cycle can be told from the trend only if the dates resolve it and go round it more than once.
    cycles = [
        cycle for cycle in ("day", "week", "year") if 2 * spacing < _PERIODS[cycle] < np.ptp(known) / 1.5
    ]
    return replace(column, kind="date", cycles=cycles)
