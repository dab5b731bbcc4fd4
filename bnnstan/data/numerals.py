"""Numbers as people write them: with either decimal mark, thousands marks, currencies and units."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.data import cells

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>\()?"
    rf"(?P<digits>[-+]?[\d.,'’ ]*\d\.?{_EXPONENT})(?P<minus>-)? ?"
    r"(?P<after>[\pL\p{Sc}%‰°℃℉][\pL/.²³]{0,9}[23]?)?(?P<close>\))?$"
)


def _pattern(decimal: str) -> str:
    group = f"[{'.' if decimal == ',' else ','}'’ ]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}|[-+]?(?i:inf(?:inity)?)"


def _values(digits: pa.Array, decimal: str, marks: str = ",.'’ ") -> np.ndarray:
    values, fits = np.full(len(digits), np.nan), cells.matches(digits, _pattern(decimal))
    digits = digits.filter(pa.array(fits))
    for mark in marks.replace(decimal, ""):
        digits = pc.replace_substring(digits, mark, "")
    values[fits] = cells.as_floats(pc.replace_substring(digits, ",", "."))
    return values


def _undressed(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each cell's signed digits, and its unit or ""."""
    for odd, plain in (("−", "-"), ("\u00a0", " "), ("\u202f", " "), ("\u2009", " ")):
        text = pc.replace_substring(text, odd, plain)
    # The accounting format shows zero as a dash.
    text = pc.replace_substring_regex(text, r"^(?:(\p{Sc}) *-|- *(\p{Sc}))$", r"\1\20")
    part = cells.parts(text, _DRESSED)
    has = {name: cells.is_true(pc.not_equal(own, "")) for name, own in part.items()}
    is_bracketed = has["open"] | has["inner"]
    is_negative = is_bracketed | has["minus"] | cells.is_true(pc.equal(part["sign"], "-"))

    def joined(first: pa.Array, second: pa.Array) -> pa.Array:
        return pc.binary_join_element_wise(first.cast(text.type), second.cast(text.type), nothing)

    nothing = pa.scalar("", text.type)
    digits = joined(pc.if_else(is_negative, "-", ""), part["digits"])
    # An exponent, unlike a division, gives 12.3% exactly the value of 0.123.
    digits = joined(digits, pc.if_else(pc.equal(part["after"], "%"), "e-2", ""))
    units = pc.replace_substring_regex(joined(part["before"], part["after"]), r"^(\pL{3,})s$", r"\1")
    is_whole = has["digits"] & (is_bracketed == has["close"])
    return pc.if_else(is_whole, digits, text), units.fill_null("").to_numpy(zero_copy_only=False)


def is_money(unit: str) -> bool:
    return bool(cells.matches(pa.array([unit]), _CURRENCY)[0])


class Numerals:
    """What each cell of a column would be under either decimal mark. NaN is a gap or no number."""

    def __init__(self, column: pd.Series, missing: Collection[str] = ()) -> None:
        self.column = column
        typed, self.text = cells.split(column)
        self.is_text = cells.is_true(self.text.is_valid())
        self.with_point = self.with_comma = typed
        self.units = np.zeros(len(column), "U1")
        if self.is_text.any():
            point, comma = self._read_text([*cells.GAP_WORDS, *missing])
            self.with_point, self.with_comma = (np.where(self.is_text, own, typed) for own in (point, comma))
        for code in cells.numeric_codes(missing):
            is_code = (self.with_point == code) | (np.isnan(self.with_point) & (self.with_comma == code))
            self.with_point[is_code] = self.with_comma[is_code] = np.nan
            self.is_text = self.is_text & ~is_code

    def _read_text(self, gap_words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        self.text = text = cells.without(self.text, gap_words)
        self.is_text = cells.is_true(text.is_valid())
        # Plain numbers, the usual case, need little of the slow pattern matching below.
        with suppress(pa.ArrowInvalid):
            # A cast that fails does so slowly, so a few cells try it first.
            cells.as_floats(text[:100])
            point = cells.as_floats(text)
            comma = np.where(cells.is_true(pc.match_substring(text, ".")), np.nan, point)
            could_group = cells.matches(text, r"[-+]?[1-9]\d{0,2}\.\d{3}")
            comma[could_group] = np.round(point[could_group] * 1000)
            return point, comma
        if cells.matches(text.drop_null(), r"-?[\d.,]*").all():
            return _values(text, ".", ",."), _values(text, ",", ",.")
        found, which = cells.distinct(text)
        digits, units = _undressed(found)
        if np.any(units != ""):
            self.units = units[which]
        point, comma = _values(digits, "."), _values(digits, ",")
        # No one writes these currencies with a decimal comma and three places.
        comma[cells.matches(found, r"[-(]?[$£¥₹] ?\(?\d+,\d{3}\)?") & ~np.isnan(point)] = np.nan
        return point[which], comma[which]

    @property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.with_point) & np.isnan(self.with_comma))

    @property
    def is_stray(self) -> np.ndarray:
        return self.is_text & ~self.is_number

    @property
    def is_unclear(self) -> np.ndarray:
        """Cells such as 1,234, whose value depends on the mark."""
        return (self.with_point < self.with_comma) | (self.with_point > self.with_comma)

    def needs(self, decimal: str) -> np.ndarray:
        """Cells that are numbers with this mark alone."""
        return self.is_number & np.isnan(self.with_comma if decimal == "." else self.with_point)

    def values(self, decimal: str | None) -> np.ndarray:
        """By this mark, or by the other where only that one can be meant."""
        own, other = (self.with_point, self.with_comma)[:: -1 if decimal == "," else 1]
        return np.where(np.isnan(own), other, own)

    def refuse_unclear(self, bad: np.ndarray) -> None:
        if bad.any():
            advice = f"Give the decimal mark: --decimal, or {cells.setting(self.column, 'decimal', ',')}."
            cells.refuse_cell(self.column, bad, f"could have a decimal mark or a thousands mark. {advice}")

    def require(self, decimal: str | None, has_thousands: bool, unit: str | None) -> np.ndarray:
        """Finite floats, with NaN for gaps only. Other cells can get a cell refused, but never change it."""
        column, values = self.column, self.values(decimal)
        if self.is_stray.any():
            advice = f"or make the column a category with {cells.setting(column, 'kind', 'category')}"
            problem = f"is not a number. Correct the cell, name it as a gap with --missing, {advice}."
            cells.refuse_cell(column, self.is_stray, problem)
        if (huge := np.abs(values) > 1e150).any():
            cells.refuse_cell(
                column, huge, "is infinity, or too large to work with. Correct or empty the cell."
            )
        if (unclear := self.is_unclear).any():
            if self.needs("." if decimal == "," else ",").any():
                self.refuse_unclear(unclear)
            if not (has_thousands or self.needs(decimal or ".").any()):
                as_thousands = np.abs(values) == np.maximum(abs(self.with_point), abs(self.with_comma))
                self.refuse_unclear(unclear & as_thousands)
        self._require_unit(unit, values)
        return values

    def _require_unit(self, unit: str | None, values: np.ndarray) -> None:
        has_unit = self.units != ""
        for found in pd.unique(self.units[has_unit]):
            if found != unit and not (unit is None and (found == "%" or is_money(found))):
                own = f"is in {unit}" if unit else "has none"
                problem = f"has the unit {found}, but the column {own}. Write all its cells in one unit."
                cells.refuse_cell(self.column, self.units == found, problem)
        if unit == "%" and (bare := self.is_text & ~has_unit & (np.abs(values) > 1)).any():
            cells.refuse_cell(self.column, bare, "has no % sign, unlike the column's other cells. Add it.")
