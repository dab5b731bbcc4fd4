"""Inferring the schema from the training cells. Only here is a column's meaning guessed."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells
from bnnstan.data.labels import TRUTH, loosely
from bnnstan.data.names import find_column, listing
from bnnstan.data.numerals import Numerals, is_money
from bnnstan.data.schema import GIVEN, Overrides, Reading, as_words, checked_parts
from bnnstan.data.times import Clocks, Dates
from bnnstan.errors import InputError, require_choice

_CODE_NAME = re.compile(
    r"(?i:(^|[_ .])(id|zip|zip_?code|post(al)?[_ ]?code|fips)($|[_ .]))|[a-z]I[Dd]$",
)
_COUNTER_NAME = re.compile(r"index|row|rowid|rownames|no\.?|#|unnamed: \d+", re.I)
_NINES = re.compile(r"-?9{2,}(\.9+)?|-999\.25")
_SAMPLE = 2_000


@dataclass(frozen=True)
class Hints:
    """What is known of a table besides its cells."""

    schema: Overrides | None = None
    missing: Any = None
    categorical: Collection[Hashable] = ()
    decimal: str | None = None
    target: Hashable | None = None
    passed: Collection[Hashable] = ()
    """Other columns that are no inputs. Like the target, none is left out, and their numbers stay numbers."""
    is_file: bool = False
    """Whether gaps had to be spelled, for want of real nulls."""
    separator: str | None = None


@dataclass
class Inferred:
    readings: dict[Hashable, Reading] = field(default_factory=dict)
    values: dict[Hashable, pd.Series] = field(default_factory=dict)
    """Each column as its reading converts it."""
    others: list[Reading] = field(default_factory=list)
    """What a schema that was inferred before says of columns that this table lacks."""
    notes: list[str] = field(default_factory=list)


def infer(table: pd.DataFrame, hints: Hints) -> Inferred:
    found, mark = Inferred(), prevailing_mark(table, hints)
    for label, given in given_parts(table, hints).items():
        guess = Guess(table[label], given, hints, mark)
        found.readings[label], found.values[label] = guess.settle()
        found.notes += guess.notes
    for name, said in (hints.schema or {}).items():
        if name not in table and "why" in (parts := checked_parts(name, said)):
            found.others.append(Reading(str(name), **parts))
    return found


def given_parts(table: pd.DataFrame, hints: Hints) -> dict[Hashable, dict[str, Any]]:
    """For each column, what the user has said of it."""
    if not hasattr(hints.schema or {}, "items"):
        raise InputError('schema must be a dict, such as {"zip": "category"}.')
    given: dict[Hashable, dict[str, Any]] = {label: {} for label in table}
    if hints.decimal is not None:
        require_choice("decimal mark", hints.decimal, [".", ","])
        given = {label: {"decimal": hints.decimal, "has_thousands": True} for label in table}
    for name, said in (hints.schema or {}).items():
        parts = checked_parts(name, said)
        # A schema that was inferred before may hold columns that this table lacks, such as the target.
        if "why" not in parts or name in table:
            given[find_column(table, name)] |= parts
    for parts in (given[find_column(table, name)] for name in hints.categorical):
        if parts.get("kind") not in ("category", "boolean"):
            parts["kind"] = "category"
            parts.pop("why", None)
    return given


def prevailing_mark(table: pd.DataFrame, hints: Hints) -> str | None:
    """The decimal mark that more columns can only be read with."""
    lead = 0
    for _, column in table.head(_SAMPLE).items():
        if column.dtype.kind not in "OU":
            continue
        numerals = Numerals(column)
        own = numerals.needs(",").sum() - numerals.needs(".").sum()
        # Among cells that could be either, a single one that cannot may be a typing error.
        if numerals.is_number.sum() > numerals.is_stray.sum() and abs(own) > numerals.is_unclear.any():
            lead += np.sign(own)
    # Between commas, one column of cells such as "1,2" is as likely to hold lists.
    return "." if lead < 0 else "," if lead > (hints.separator == ",") else None


def _is_percent_or_money(unit: str) -> bool:
    return unit == "%" or is_money(unit)


class Guess:
    """The reading of one column."""

    def __init__(self, column: pd.Series, given: dict[str, Any], hints: Hints, mark: str | None) -> None:
        self.is_target = column.name == hints.target
        self.is_input = not self.is_target and column.name not in hints.passed
        self.is_marked = isinstance(column.dtype, pd.CategoricalDtype) and not self.is_target
        is_labels = given.get("kind", "category" if self.is_marked else "") == "category"
        self.column = column if is_labels else cells.unwrapped(column)
        self.name, self.given, self.hints, self.mark = str(column.name), given, hints, mark
        self.missing = list(dict.fromkeys([*given.get("missing", []), *as_words(hints.missing)]))
        self.notes: list[str] = []
        self._numerals: Numerals | None = None

    @property
    def numerals(self) -> Numerals:
        self._numerals = self._numerals or Numerals(self.column, self.missing)
        return self._numerals

    def settle(self) -> tuple[Reading, pd.Series]:
        """The reading, and the column as it converts it."""
        if "why" in self.given:
            reading = replace(Reading(self.name, **self.given), missing=self.missing)
            return reading, reading.convert(self.column)
        kind, why = (self.given["kind"], GIVEN) if "kind" in self.given else self.kind()
        if kind == "number":
            return self._number(why)
        reading = Reading(self.name, kind, why, self.missing)
        if kind == "date":
            return self._date(reading)
        if kind == "duration" and self.column.dtype.kind != "m":
            reading = replace(reading, unit=self.given.get("unit") or Clocks(self.column).find_unit())
        if kind in ("category", "boolean"):
            return self._category(replace(reading, levels=self.given.get("levels")))
        return reading, reading.convert(self.column)

    def kind(self) -> tuple[str, str]:
        """What the cells look like, and the sign that shows it."""
        if self.is_marked:
            return "category", "it has a categorical type"
        typed = {"b": ("boolean", "true or false"), "M": ("date", "dates"), "m": ("duration", "durations")}
        if self.column.dtype.kind in typed:
            return typed[self.column.dtype.kind]
        numerals = self.numerals
        if not (numerals.is_text | numerals.is_number).any():
            words = cells.as_labels(self.column, self.missing).str.lower()
            is_text = words.notna().any() and (words.eq("none").any() or not self.hints.is_file)
            return ("category", "text") if is_text else ("ignore", "it is empty")
        filled = np.flatnonzero(numerals.is_text | numerals.is_number)
        sample = self.column.iloc[filled[:: len(filled) // _SAMPLE + 1]]
        # Eight digits alone are judged below, with the other numbers. In 1960 Jan, Jan is no unit.
        is_bare = numerals.is_number & (numerals.units == "")
        if len(filled) > 1.5 * is_bare.sum() and Dates(sample).is_date.mean() >= 0.5:
            return "date", "dates"
        if numerals.is_text.any() and (clocks := Clocks(sample)).is_likely:
            is_time = clocks.is_time_of_day and Clocks(self.column).is_time_of_day
            return ("time", "times of day") if is_time else ("duration", "durations")
        if not self._holds_numbers():
            return "category", "text"
        return (self.is_input and self._whole_numbers_kind()) or ("number", "numbers")

    def _holds_numbers(self) -> bool:
        """If so, any other cell will be refused, and not make the numbers into labels."""
        numerals = self.numerals
        is_number, is_stray = numerals.is_number, numerals.is_stray
        units = [unit for unit in pd.unique(numerals.units[is_number & (numerals.units != "")])]
        if not is_number.any() or not (is_stray.any() or units):
            return bool(is_number.any())
        values = np.unique(numerals.values(".")[is_number])
        has_fractions, is_varied = np.any(values != np.round(values)), len(values) > 10
        if self.is_input and not (has_fractions or is_varied) and self._is_short_scale(units):
            return False
        if not all(map(_is_percent_or_money, units)):
            if set(units) <= {"st", "nd", "rd", "th"}:
                return False
            if len(units) == 1 and not is_stray.any() and (is_varied or has_fractions or len(units[0]) > 1):
                return True
            # Codes such as 12B and 2nd look like numbers with units.
            is_spaced = cells.matches(numerals.text, r".*\d \D+\d?").any()
            is_measured = is_varied and (
                has_fractions or (len(units) <= 3 and (is_spaced or len(units) == 1))
            )
            if not is_measured:
                is_stray, is_number = is_stray | (numerals.units != ""), is_number & (numerals.units == "")
        words = pc.unique(numerals.text.filter(pa.array(is_stray)))
        if is_number.any() and len(words) and cells.matches(words, r"[<>≤≥]=? ?-?[\d.,]+.{0,8}").all():
            return True
        if len(words) > 10 and not has_fractions:
            return bool(is_stray.sum() < 0.1 * is_number.sum())
        return bool(
            is_number.sum() >= is_stray.sum() or (is_number.any() and len(values) > max(5, 2 * len(words)))
        )

    def _is_short_scale(self, units: list[str]) -> bool:
        """As in 0, 1, 2 and 3+. Every odd cell recurs, so none is a slip, and as levels they lose nothing."""
        numerals = self.numerals
        has_unit = numerals.is_number & (numerals.units != "")
        if any(map(_is_percent_or_money, units)) or self.column[has_unit].nunique() > 1:
            return False
        counts = self.column[numerals.is_stray | has_unit].value_counts()
        return bool((numerals.is_number & ~has_unit).any() and counts.min() >= 2)

    def _whole_numbers_kind(self) -> tuple[str, str] | None:
        numerals = self.numerals
        values = numerals.values(".")[numerals.is_number]
        if np.any(values != np.round(values)) or numerals.units.any():
            return None
        if cells.matches(numerals.text, r"0\d+").any():
            return "category", "codes with leading zeros"
        if (
            values.min() >= 19000101
            and values.max() <= 21001231
            and Dates(self.column).is_date[numerals.is_number].all()
        ):
            return "date", "dates written as yyyymmdd"
        is_exact = self.column.dtype.kind in "iu" or cells.matches(numerals.text, r"\d{16,}").any()
        if is_exact and values.min() >= 1e15:
            return "category", "codes of 16 digits or more"
        if _CODE_NAME.search(self.name):
            return "category", "whole numbers under a code's name"
        if _COUNTER_NAME.fullmatch(self.name) and len(np.unique(values)) > 0.95 * len(values):
            return "ignore", "it numbers the rows"
        return None

    def _number(self, why: str) -> tuple[Reading, pd.Series]:
        if self.column.dtype.kind == "m":
            reading = Reading(self.name, "duration", why)
            return reading, reading.convert(self.column)
        numerals = self.numerals
        decimal, has_thousands = self.decimal_mark()
        units = pd.Series(numerals.units[numerals.units != ""]).value_counts()
        unit = self.given.get("unit")
        if unit is None and len(units):
            unit, count = str(units.index[0]), units.iloc[0]
            # Beside 800, the k of 5k is no unit but a factor.
            needed = 0 if _is_percent_or_money(unit) else 1 if unit in ("k", "K", "M", "B", "bn") else 0.5
            unit = unit if count >= needed * numerals.is_number.sum() else None
        values = numerals.require(decimal, has_thousands, unit)
        if "missing" not in self.given and (self.hints.missing is None or self.missing):
            refuse_missing_code(self.column, values)
        reading = Reading(self.name, "number", why, self.missing, decimal, has_thousands, unit)
        return reading, pd.Series(values, self.column.index, name=self.column.name)

    def decimal_mark(self) -> tuple[str | None, bool]:
        """The mark, and whether the other one groups thousands. The column's own cells come first."""
        numerals, separator = self.numerals, self.hints.separator
        if not numerals.is_text.any():
            return self.given.get("decimal"), "decimal" in self.given
        if "decimal" in self.given:
            return self.given["decimal"], True
        unclear, needs = numerals.is_unclear, {mark: numerals.needs(mark) for mark in ".,"}
        rarer, own = sorted(".,", key=lambda mark: needs[mark].sum())
        if needs[rarer].any():
            cells.refuse_cell(
                self.column, needs[rarer], "has another decimal mark than the column. Correct it."
            )
        if needs[own].sum() == 1 and self.mark == rarer:
            numerals.refuse_unclear(unclear)
        has_comma = np.any(unclear & (abs(numerals.with_point) > abs(numerals.with_comma)))
        has_point = np.any(unclear & (abs(numerals.with_point) < abs(numerals.with_comma)))
        if needs[own].any():
            groups = rf".*\d[{rarer}]\d{{3}}.*"
            return own, bool(
                np.any(abs(numerals.values(own)) >= 1000) and cells.matches(numerals.text, groups).any()
            )
        if not unclear.any():
            return self.mark, False
        unmarked = np.abs(numerals.with_point[numerals.is_text & numerals.is_number & ~unclear])
        # Beside 980, the cell 1,200 is a little larger, and not 800 times smaller.
        has_hundreds = bool(len(unmarked) and 100 <= unmarked.max() < 1000)
        if has_comma and not has_point and has_hundreds and self.mark != "," and separator != ";":
            return ".", True
        if has_comma:
            if has_point or self.mark is None or (self.mark == "." and separator == ";"):
                numerals.refuse_unclear(unclear)
            return self.mark, self.mark == "."
        if self.mark == "." or (self.mark is None and separator != ";"):
            return ".", False
        # What is left are cells such as 7.125, in a file that may group thousands with points.
        if self.mark == "," and has_hundreds:
            return ",", True
        # An input on a thousandth of its scale gives the same predictions. A target does not.
        if np.any(unmarked != 0) or not self.is_input:
            numerals.refuse_unclear(unclear)
        self.notes.append(
            f"The points in column {self.name!r} were read as decimal points. If they group thousands, give "
            f"{cells.setting(self.column, 'decimal', ',')}."
        )
        return ".", False

    def _date(self, reading: Reading) -> tuple[Reading, pd.Series]:
        dates = Dates(self.column, self.missing)
        order = self.given.get("order") or dates.find_order()
        first_year = self.given.get("first_year") or dates.find_first_year(order)
        zone = self.given.get("zone") or dates.find_zone()
        values = pd.Series(dates.require(order, first_year, zone), self.column.index, name=self.column.name)
        return replace(reading, order=order, first_year=first_year, zone=zone), values

    def gap_words(self) -> list[str]:
        """The labels that a file uses for a gap."""
        if not self.hints.is_file or "missing" in self.given:
            return []
        levels = set(cells.as_labels(self.column).dropna().unique())
        words = {level for level in levels if level.lower() in cells.GAP_WORDS and level.lower() != "none"}
        others = levels - words
        # Namibia among countries, sodium among elements, and minus beside plus.
        if others and all(re.fullmatch("[A-Z]{2}", level) for level in others):
            words.discard("NA")
        return sorted(words - {"Na", *("-" if "+" in others else "")})

    def _category(self, reading: Reading) -> tuple[Reading, pd.Series]:
        reading = replace(reading, missing=[*reading.missing, *self.gap_words()])
        labels = cells.as_labels(self.column, reading.missing)
        counts = labels.value_counts()
        levels, filled = counts.index.tolist(), counts.sum()
        is_boolean = reading.levels is None and {TRUTH.get(own.lower()) for own in levels} == {
            "true",
            "false",
        }
        if is_boolean and self.is_target:
            # Classes keep their names, each in its commonest spelling.
            names = {TRUTH[level.lower()]: level for level in reversed(levels)}
            labels = labels.str.lower().map(TRUTH).map(names).astype(labels.dtype)
            return replace(reading, kind="category"), labels
        if is_boolean and (self.is_input or reading.why != GIVEN):
            reading = replace(reading, kind="boolean", why="true or false")
        elif reading.why != GIVEN and self.is_input and not self.is_marked:
            if len(levels) > max(0.8 * filled, min(10, filled - 1), 2):
                why = "nearly all its values differ, as in an identifier or free text"
                return replace(reading, kind="ignore", why=why), labels
            self._note_near_twins(levels)
        return reading, reading.convert(labels) if reading.kind == "boolean" else labels

    def _note_near_twins(self, levels: list[str]) -> None:
        keys = pd.Series(map(loosely, levels), dtype=object)
        if (twins := keys.duplicated(keep=False)).any():
            pair = [level for level, key in zip(levels, keys, strict=True) if key == keys[twins.idxmax()]]
            self.notes.append(f"Column {self.name!r} has the levels {listing(pair)}, which were kept apart.")


def is_identifier(reading: Reading) -> bool:
    return reading.why != GIVEN and bool(_CODE_NAME.search(reading.name))


def refuse_missing_code(column: pd.Series, values: np.ndarray, span: np.ndarray | None = None) -> None:
    """A run of nines, far from every other value or, at prediction, from the training values' `span`."""
    known = values[~np.isnan(values)]
    for code in (known.min(), known.max()) if len(known) else ():
        if not _NINES.fullmatch(cells.spelled(code)):
            continue
        if len(np.unique(rest := known[known != code] if span is None else span)) < 2:
            continue
        distance = max(rest.min() - code, code - rest.max())
        is_far = distance > 2 * np.ptp(rest) or (code < 0 <= rest.min())
        # A lone 99 or 99.9 may well be an outlier.
        if is_far and (code < 0 or code >= 999 or (code == 99 and span is None and np.sum(known == 99) > 1)):
            flag = cells.spelled(code)
            cells.refuse_cell(
                column,
                values == code,
                f"looks like a code for a missing value. If it is, give --missing {flag} (in Python, "
                f"missing=[{flag}]). If it is a measurement, give --no-missing (missing=[]).",
            )
