"""What the cells of a column mean: gaps, numbers, dates or labels."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pandas as pd

from bnnstan.errors import InputError

_GAPS = ["", "na", "n/a", "#n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "?", "-", "–", "—", "."]
_TRUTH = {"true": "true", "yes": "true", "false": "false", "no": "false"}
_SPACES = " \u00a0\u202f"
_CURRENCY = "$€£¥"

_DAY_FIRST = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]
_NAMED_MONTH = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_DATE_FORMATS = [
    "ISO8601",
    *(day + time for day in _DAY_FIRST + _MONTH_FIRST + _NAMED_MONTH for time in _TIMES),
]
_DATE_SHAPE = r"(?:\d{4}-\d\d$|\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"


def as_text(column: pd.Series) -> pd.Series:
    """Stripped text, with every spelling of a gap made missing."""
    text = column.astype("string[pyarrow]").str.strip()
    return text.mask(text.str.lower().isin(_GAPS))


def refuse_cell(column: pd.Series, bad: np.ndarray, problem: str) -> NoReturn:
    """Raise an error that names the first bad cell."""
    first = int(np.argmax(bad))
    others = f" ({bad.sum() - 1} more like it)" if bad.sum() > 1 else ""
    cell = str(column.iloc[first])[:60]
    raise InputError(f"Column {column.name!r}, row {column.index[first]}: {cell!r}{others} {problem}")


def _number_pattern(decimal: str) -> str:
    point = re.escape(decimal)
    group = f"[{'.' if decimal == ',' else ','}'’{_SPACES}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|[iI][nN][fF](?:inity)?)"


def _bare(text: pd.Series) -> pd.Series:
    """Without the currency signs, percent signs and bracketed negatives of spreadsheet formats."""
    if not text.str.contains(f"[{_CURRENCY}%(−]").any():
        return text
    text = text.str.replace(f"[{_SPACES}]?[{_CURRENCY}][{_SPACES}]?", "", regex=True).str.replace("−", "-")
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(
        f"[{_SPACES}]?%$", "e-2", regex=True
    )


def _fits(text: pd.Series, decimal: str) -> np.ndarray:
    return text.str.fullmatch(_number_pattern(decimal)).to_numpy(bool, na_value=False)


def decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """The mark that more cells can only be read with, if any cell settles it."""
    lead = 0
    for text in map(_bare, columns):
        lead += _fits(text, ".").sum() - _fits(text, ",").sum()
    return None if lead == 0 else "." if lead > 0 else ","


def as_numbers(column: pd.Series, decimal: str | None = None, point_is_safe: bool = True) -> np.ndarray:
    """Floats, with NaN for gaps and for cells that are not numbers.

    Without `decimal`, the column's cells decide the mark. If they cannot, a cell such as 1,234 is
    refused, though 1.234 is taken at face value if `point_is_safe`.
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    if decimal == "." and isinstance(column.dtype, pd.StringDtype):
        # Plain numbers, the usual case, need none of the slow pattern matching below.
        with suppress(ValueError):
            return column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    text = _bare(as_text(column))
    mark = decimal or decimal_mark([text])
    fits = _fits(text, mark or ".")
    if mark is None:
        unclear = fits & text.str.contains("," if point_is_safe else "[.,]").to_numpy(bool, na_value=False)
        if unclear.any():
            advice = "Say which is the decimal mark (--decimal, or decimal= in read_table)."
            refuse_cell(column, unclear, f"could have a decimal mark or a thousands mark. {advice}")
    digits = text[fits].str.replace(f"[{'.' if mark == ',' else ','}'’{_SPACES}]", "", regex=True)
    numbers = np.full(len(column), np.nan)
    numbers[fits] = digits.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
    return numbers


def present(column: pd.Series) -> np.ndarray:
    is_typed = pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column)
    return (column if is_typed else as_text(column)).notna().to_numpy()


def strays(values: np.ndarray, column: pd.Series) -> np.ndarray:
    """The cells that hold something but were not read into `values`."""
    unread = np.isnan(values)
    # Looking for gaps is slow, so only the unread cells are looked at.
    unread[unread] = present(column[unread])
    return unread


def is_mostly(values: np.ndarray, column: pd.Series) -> bool:
    """Whether at least half of the column's cells were read into `values`."""
    return bool(np.sum(~np.isnan(values)) >= max(1, int(strays(values, column).sum())))


def holds_numbers(column: pd.Series) -> bool:
    return not pd.api.types.is_datetime64_any_dtype(column) and is_mostly(as_numbers(column), column)


def require_numbers(column: pd.Series, advice: str = "") -> np.ndarray:
    """Finite floats, with NaN for gaps only."""
    numbers = as_numbers(column)
    if (stray := strays(numbers, column)).any():
        refuse_cell(column, stray, f"is not a number. Correct or empty the cell{advice}.")
    if (huge := np.abs(numbers) > 1e150).any():
        refuse_cell(column, huge, "is infinity, or too large to work with. Correct or empty the cell.")
    return numbers


def _parse_dates(column: pd.Series, layout: str | None) -> np.ndarray:
    moments = pd.to_datetime(column, format=layout, errors="coerce", utc=True)
    return ((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def as_days(column: pd.Series, known_layout: str | None = None) -> tuple[np.ndarray, str | None]:
    """Days since 1970, with NaN for gaps and cells that are not dates; and the layout that was read."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return _parse_dates(column, None), None
    text = as_text(column)
    text = text.where(text.str.match(_DATE_SHAPE).fillna(False))
    examples = text.dropna().drop_duplicates().head(50)
    layouts = [
        layout
        for layout in _DATE_FORMATS
        if len(examples) and np.isfinite(_parse_dates(examples, layout)).any()
    ]
    if known_layout in layouts:
        # Even if the other order of day and month reads more cells: a row must not depend on the others.
        layouts = [known_layout]
    readings = {layout: _parse_dates(text, layout) for layout in layouts}
    if not readings:
        return np.full(len(column), np.nan), None
    best, *others = sorted(readings, key=lambda layout: np.isnan(readings[layout]).sum())
    for other in others:
        differ = np.abs(readings[other] - readings[best]) > 0
        if differ.any() and np.isnan(readings[other]).sum() == np.isnan(readings[best]).sum():
            refuse_cell(column, differ, "could be day first or month first. Write the dates as 2024-01-31.")
    return readings[best], best


def require_days(column: pd.Series, known_layout: str | None = None) -> np.ndarray:
    days, _ = as_days(column, known_layout)
    if (stray := strays(days, column)).any():
        refuse_cell(column, stray, "is not a date like the others. Correct or empty the cell.")
    return days


def as_labels(column: pd.Series) -> pd.Series:
    """Category labels that do not depend on how a file spelled its booleans and whole numbers."""
    text = (
        as_text(column)
        .str.normalize("NFC")
        .str.replace(r"^(-?)0*(\d+)(?:\.0*|,0{1,2})?$", r"\1\2", regex=True)
    )
    text = text.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    for spelling, label in _TRUTH.items():
        text = text.mask((text.str.lower() == spelling).fillna(False), label)
    return text
