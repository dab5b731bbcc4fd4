"""Reading CSV, TSV, Excel and Parquet files as people save them."""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from bnnstan.data import cells
from bnnstan.data.names import listing, tidy, without_repeated_columns
from bnnstan.errors import DataWarning, InputError, require_choice
from bnnstan.files import PathLike
from bnnstan.limits import FILE_BYTES, require_within

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# In order of preference: a comma is the likeliest to be part of a value.
_SEPARATORS = "\t;|,"
_HEAD_ROWS = 200
_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.I)
_MEAN_LABEL = re.compile(r"(mean|average):?", re.I)


def read_table(path: PathLike, sheet: str | None = None, decimal: str | None = None) -> pd.DataFrame:
    """A file's table, indexed by the row numbers that a spreadsheet shows.

    `sheet` names a workbook's sheet, and `decimal` is "." or ",". Both are needed only where
    the file leaves them open.
    """
    return read_cells(path, sheet).with_numbers(decimal)


@dataclass(frozen=True)
class Cells:
    """A table as its file spells it."""

    table: pd.DataFrame
    is_typed: bool = False
    separator: str | None = None

    def with_numbers(
        self, decimal: str | None, names: Sequence[Hashable] | None = None, labels: Collection[Hashable] = ()
    ) -> pd.DataFrame:
        """The columns `names`, or all. Those in `labels` stay as they are spelled."""
        chosen = self.table if names is None else self.table[list(names)]
        if decimal is not None:
            require_choice("decimal mark", decimal, [".", ","])
        if self.is_typed:
            return chosen
        numeric = [name for name in chosen if name not in labels]
        decimal = decimal or cells.decimal_mark(chosen[name].head(5000) for name in numeric)
        return chosen.apply(lambda column: column if column.name in labels else self._read(column, decimal))

    def _read(self, column: pd.Series, decimal: str | None) -> pd.Series:
        # A workbook's true numbers always arrive with a point, whatever its text cells use.
        if self.separator is None and not column.str.contains(",").any():
            decimal = "."
        # Other separators come from places where 1.234 may well be a thousand and more.
        return _with_numbers(column, decimal, point_is_safe=self.separator in (",", None))


def read_cells(path: PathLike, sheet: str | None = None) -> Cells:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    require_within(path.stat().st_size, FILE_BYTES, f"bytes in {path.name}")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            table = table.reset_index(drop=not any(table.index.names))
            return Cells(table.rename(columns=tidy).set_axis(table.index + 1), is_typed=True)
        grid, separator = _read_sheet(path, sheet) if path.suffix.lower() in _WORKBOOKS else _read_text(path)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path.name} as a table: {str(error).strip()}") from error
    return Cells(_without_summary_row(_under_header(grid, path.name)), separator=separator)


def _read_sheet(path: Path, sheet: str | None) -> tuple[pd.DataFrame, None]:
    with pd.ExcelFile(path, engine="calamine") as book:
        if sheet is not None:
            require_choice("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        grids = {name: pd.read_excel(book, name, header=None, dtype=str, na_filter=False) for name in names}
    filled = [name for name, grid in grids.items() if grid.size]
    # A sheet of notes has one column.
    tables = [name for name in filled if grids[name].shape[1] > 1] or filled
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has tables on sheets {listing(tables)}. Choose one with --sheet or sheet=."
        )
    return (grids[tables[0]] if tables else pd.DataFrame()), None


def _read_text(path: Path) -> tuple[pd.DataFrame, str]:
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    text = io.StringIO(str(decoded).rstrip("\x1a"), newline=None)
    head = list(itertools.islice(text, _HEAD_ROWS))
    widths = {
        separator: Counter(
            len(row) for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if row
        )
        for separator in _SEPARATORS
    }
    if not widths[","]:
        return pd.DataFrame(), ","

    def regularity(separator: str) -> int:
        return max((rows for width, rows in widths[separator].items() if width > 1), default=0)

    separator = max(_SEPARATORS, key=regularity)
    text.seek(0)
    grid = pd.read_csv(
        text,
        sep=separator,
        header=None,
        names=range(max(widths[separator])),
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return grid, separator


def _under_header(grid: pd.DataFrame, file_name: str) -> pd.DataFrame:
    """The rows below the header, less any title, blank rows and blank columns."""
    grid = grid.astype("string[pyarrow]").fillna("").apply(lambda column: column.str.strip())
    grid.index += 1
    filled = (grid != "").astype(bool)
    rows, columns = filled.any(axis=1), filled.any(axis=0)
    grid, filled = grid.loc[rows, columns], filled.loc[rows, columns].to_numpy()
    if len(grid) < 2:
        raise InputError(f"{file_name} has no rows of data under a header.")
    # The header is the first row as full as the usual row. A saved index has no name, so its cell is excused.
    counts = filled[:_HEAD_ROWS].sum(axis=1)
    usual = np.median(counts[counts > counts.max() / 2])
    top = int(np.argmax(counts + (~filled[:_HEAD_ROWS, 0] & (counts > 0)) >= usual))
    header, body = grid.iloc[top], grid.iloc[top + 1 :]
    if not np.isnan(cells.as_numbers(header, ".")).any():
        raise InputError(
            f"{file_name} has no header: row {header.name} holds numbers. Add the columns' names."
        )
    if body.empty:
        raise InputError(f"{file_name} has no rows of data under its header in row {header.name}.")
    for position in np.flatnonzero(~filled[top, 1:]) + 1:
        if (spilled := filled[top + 1 :, position]).any():
            raise InputError(
                f"{file_name}, row {body.index[spilled.argmax()]}: cell {position + 1} has no name above it "
                f"in row {header.name}. Name the column, or quote the value that holds a separator."
            )
    body = body.set_axis([tidy(name) or "index" for name in header], axis=1)
    body = body.loc[:, filled[top:].any(axis=0)]
    # Joined exports repeat the header.
    is_header = (body == body.columns.to_numpy()).all(axis=1)
    return without_repeated_columns(body[~is_header].replace("", pd.NA))


def _averages_the_rest(column: pd.Series) -> bool:
    numbers = cells.as_numbers(column, cells.decimal_mark([column.head(5000)]) or ".")
    above = numbers[:-1][np.isfinite(numbers[:-1])]
    return len(above) > 0 and bool(np.isclose(numbers[-1], above.mean(), rtol=0.01))


def _without_summary_row(table: pd.DataFrame) -> pd.DataFrame:
    last = table.iloc[-1].dropna()
    label = last.iloc[0]
    # "Average" may be a category like any other.
    is_summary = _TOTAL_LABEL.fullmatch(label) or (
        _MEAN_LABEL.fullmatch(label) and any(_averages_the_rest(table[name]) for name in last.index[1:])
    )
    if len(table) > 2 and is_summary and (table[last.index[0]] == label).sum() == 1:
        warnings.warn(
            f"Row {last.name} is a summary ({label!r}) and was left out.", DataWarning, stacklevel=3
        )
        return table.iloc[:-1]
    return table


def _with_numbers(column: pd.Series, decimal: str | None, point_is_safe: bool) -> pd.Series:
    numbers = cells.as_numbers(column, decimal, point_is_safe)
    # Long runs of digits are codes, and floats would round them together.
    is_code = np.any(numbers >= 1e15) and column.str.fullmatch(r"\d{16,}").all()
    if is_code or not cells.is_mostly(numbers, column):
        return column
    parsed, stray = pd.Series(numbers, column.index), cells.strays(numbers, column)
    # Stray words stay, for the encoder to refuse unless the column is dropped or categorical.
    return parsed.astype(object).mask(stray, column) if stray.any() else parsed


def with_target(table: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    known = cells.present(table[target])
    if not known.any():
        raise InputError(f"The target {target!r} is empty.")
    if not known.all():
        warnings.warn(f"Dropped {sum(~known)} row(s) with no value of {target!r}.", DataWarning, stacklevel=1)
    return table[known]
