"""The schema: how each column's cells are read. It is inferred once, saved, and applied as it stands."""

import re
import zoneinfo
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from bnnstan.data import cells
from bnnstan.data.labels import TRUTH
from bnnstan.data.names import listing
from bnnstan.data.numerals import Numerals
from bnnstan.data.times import ORDERS, Clocks, Dates
from bnnstan.errors import InputError, require_choice

KINDS = ("number", "category", "boolean", "date", "time", "duration", "ignore")
GIVEN = "you said so"

Overrides = Mapping[Hashable, str | Mapping[str, Any]]


@dataclass(frozen=True)
class Reading:
    """One column's part of the schema."""

    name: str
    kind: str
    why: str = GIVEN
    missing: list[str] = field(default_factory=list)
    """Cells that are gaps, besides blanks and, among numbers and dates, the usual words."""
    decimal: str | None = None
    has_thousands: bool = False
    unit: str | None = None
    order: str | None = None
    """Of day, month and year, in dates such as 01/02/03."""
    first_year: int | None = None
    """The first of the hundred years that a two-digit year can mean."""
    zone: str | None = None
    levels: list[str] | None = None
    """Only if the user lists them."""

    def convert(self, column: pd.Series) -> pd.Series:
        """Floats, local datetimes or labels. Converting them again changes nothing."""
        if self.kind in ("category", "boolean", "ignore"):
            return self._labels(column)
        column = cells.unwrapped(column)
        if self.kind == "date":
            values = Dates(column, self.missing).require(self.order, self.first_year, self.zone)
        elif column.dtype.kind == "m":
            values = column.dt.total_seconds().to_numpy(float) / (3600 if self.kind == "time" else 1)
        elif self.kind == "number":
            values = Numerals(column, self.missing).require(self.decimal, self.has_thousands, self.unit)
        else:
            values = Clocks(column, self.missing).require(self.kind, self.unit)
        return pd.Series(values, column.index, name=column.name)

    def _labels(self, column: pd.Series) -> pd.Series:
        labels = cells.as_labels(column, self.missing)
        if self.kind == "boolean":
            labels = labels.str.lower().map(TRUTH).astype(labels.dtype).fillna(labels)
        return labels

    @property
    def details(self) -> str:
        shown = {
            "decimal comma": self.decimal == ",",
            "thousands marks": self.has_thousands,
            "5% is 0.05" if self.unit == "%" else f"in {self.unit}": self.unit,
            "as hours": self.kind == "time",
            "as seconds": self.kind == "duration",
            f"order {self.order}": self.order,
            f"two-digit years from {self.first_year}": self.order and self.first_year,
            f"zone {self.zone}": self.zone,
            f"missing: {listing(self.missing, 5)}": self.missing,
        }
        return "; ".join(text for text, applies in shown.items() if applies)


def as_words(missing: Any) -> list[str]:
    listed = missing if np.iterable(missing) and not isinstance(missing, str) else [missing]
    return [cells.spelled(code).strip() for code in listed if code is not None and code != ""]


def checked_parts(name: Hashable, given: Any) -> dict[str, Any]:
    """What the user said of one column, as fields of a Reading."""
    if not isinstance(given, str | Mapping):
        raise InputError(f"The schema of {name!r} must be a kind, such as 'category', or a dict of settings.")
    parts = {"kind": given} if isinstance(given, str) else dict(given)
    parts = {part: value for part, value in parts.items() if value is not None and part != "name"}
    choices = {"kind": KINDS, "decimal": (".", ","), "order": ORDERS}
    for part, value in parts.items():
        require_choice(f"setting of column {name!r}:", part, [each.name for each in fields(Reading)][1:])
        if part in choices:
            require_choice(f"{part} of column {name!r}:", value, choices[part])
    for part in {"missing", "levels"} & parts.keys():
        parts[part] = as_words(parts[part])
    if "levels" in parts:
        parts |= {"kind": "category", "levels": list(dict.fromkeys(parts["levels"]))}
    if "decimal" in parts:
        parts.setdefault("has_thousands", True)
    if "first_year" in parts:
        if not re.fullmatch(r"[12]\d{3}", str(parts["first_year"])):
            raise InputError(f"The first_year of column {name!r} must be a year, such as 1920.")
        parts["first_year"] = int(parts["first_year"])
    if "zone" in parts:
        _require_zone(name, str(parts["zone"]))
    return parts


def _require_zone(name: Hashable, zone: str) -> None:
    try:
        if not re.fullmatch(r"UTC|([-+]\d\d:\d\d ?)+", zone):
            zoneinfo.ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        example = "Give a name such as Europe/Paris, or an offset such as +01:00."
        raise InputError(f"Unknown time zone {zone!r} for column {name!r}. {example}") from None


def as_frame(readings: Iterable[Reading], levels: Mapping[str, list[str]]) -> pd.DataFrame:
    """The schema for people to read."""

    def row(reading: Reading) -> tuple[str, str, str, str]:
        if reading.kind == "ignore":
            return reading.name, "left out", reading.why, ""
        own = levels.get(reading.name)
        counted = f"{len(own):,} levels: {listing(own, 4)}" if own and reading.kind == "category" else ""
        return reading.name, reading.kind, reading.why, "; ".join(filter(None, [counted, reading.details]))

    return pd.DataFrame(map(row, readings), columns=["column", "kind", "why", "details"]).set_index("column")
