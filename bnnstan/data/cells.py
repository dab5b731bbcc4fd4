"""A column's cells as text, typed numbers and gaps, and errors that point at one of them."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan.errors import InputError

# In lower case. Among numbers and dates, none of these can be a value.
GAP_WORDS = frozenset(
    "na n/a n.a. nan <na> nat null none ? - – — . #n/a #div/0! #value! #ref! #num! #name? #null!".split()  # noqa: SIM905
)
_PADDING = " \t\r\n\0\u00a0\u202f\u200b\u3000\ufeff"


def refuse_cell(column: pd.Series, bad: np.ndarray, problem: str) -> NoReturn:
    """Raise an error that names the first bad cell."""
    first = int(np.argmax(bad))
    others = f" ({bad.sum() - 1} more like it)" if bad.sum() > 1 else ""
    cell = str(column.iloc[first])[:60]
    raise InputError(f"Column {column.name!r}, row {column.index[first]}: {cell!r}{others} {problem}")


def setting(column: pd.Series, part: str, value: object) -> str:
    """How a user gives one part of a column's schema."""
    flag = f"{column.name}:{value}" if part == "kind" else f"{column.name}:{part}={value}"
    given = {column.name: value if part == "kind" else {part: value}}
    return f"--schema {shlex.quote(flag)} (in Python, schema={given})"


def stripped(text: pa.Array) -> pa.Array:
    """Without padding, and null where nothing is left."""
    text = pc.utf8_trim(text, _PADDING)
    return _masked(text, pc.equal(text, ""))


def _masked(text: pa.Array, is_gap: pa.Array) -> pa.Array:
    return pc.if_else(is_gap, None, text) if is_gap.true_count else text


def is_true(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return is_true(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def parts(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """What each named group matched."""
    found = pc.extract_regex(text, pattern)
    return {field.name: own for field, own in zip(found.type, found.flatten(), strict=True)}


def distinct(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The different cells, with "" for null, and which of them each cell is."""
    encoded = pc.dictionary_encode(text.fill_null(""))
    return encoded.dictionary, encoded.indices.to_numpy()


def without(text: pa.Array, words: Collection[str]) -> pa.Array:
    """Null in place of these words, in any letter case."""
    listed = pa.array([word.lower() for word in words], text.type)
    return _masked(text, pc.is_in(pc.utf8_lower(text), listed)) if words else text


def as_floats(text: pa.Array) -> np.ndarray:
    """Of plain numerals, with NaN for nulls and empty text."""
    text = _masked(text, pc.equal(text, ""))
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def numeric_codes(missing: Collection[str]) -> list[float]:
    codes = []
    for code in missing:
        with suppress(ValueError):
            codes.append(float(code.replace(",", ".")))
    return codes


def unwrapped(column: pd.Series) -> pd.Series:
    """In the plainest dtype that holds the same values."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    is_arrow = isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "iufU"
    if is_arrow or isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).where(column.notna(), None)
    return column.infer_objects() if column.dtype == object else column


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def split(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """The typed numbers, with NaN elsewhere; and the other cells as text, with null elsewhere."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan, copy=True), pa.nulls(len(column), pa.large_string())
    typed = np.full(len(column), np.nan)
    if pd.api.types.infer_dtype(column) != "string":
        values = column.to_numpy(object)
        is_number = np.fromiter(map(_is_number, values), bool, len(values))
        typed[is_number] = values[is_number].astype(float)
        column = pd.Series(values, dtype=object).mask(is_number).map(str, na_action="ignore").astype(object)
    text = pa.array(column, pa.large_string(), from_pandas=True)
    return typed, stripped(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)


def spelled(cell: Any) -> str:
    """A typed cell as a file would spell it, so that 3.0 and 3 are one label."""
    is_whole = isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e18
    return str(int(cell) if is_whole else cell)


def as_labels(column: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    """The cells as written. Nulls, blanks and the codes `missing` are gaps."""
    try:
        which, found = pd.factorize(column)
    except TypeError:
        which, found = pd.factorize(column.map(str, na_action="ignore"))
    if pd.api.types.infer_dtype(found) != "string":
        found = list(map(spelled, found))
    labels = stripped(pc.utf8_normalize(pa.array(list(found), pa.large_string()), "NFC"))
    forms = [form for code in numeric_codes(missing) for form in (spelled(code), str(code))]
    labels = without(labels, [*missing, *forms]).take(pa.array(which, mask=which < 0))
    return pd.Series(pd.array(labels, "string[pyarrow]"), column.index, name=column.name)


def present(column: pd.Series) -> np.ndarray:
    return (column if column.dtype.kind in "biufmM" else as_labels(column)).notna().to_numpy()
