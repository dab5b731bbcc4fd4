"""Reading CSV, TSV, Excel and Parquet files as people save them."""

import warnings
from collections.abc import Collection, Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnstan import limits
from bnnstan.data import cells
from bnnstan.data.grid import require_size
from bnnstan.data.inference import Guess, Hints, given_parts, infer, prevailing_mark
from bnnstan.data.layout import Layout
from bnnstan.data.names import find_column, listing, tidy, without_repeated_columns
from bnnstan.data.numerals import is_money
from bnnstan.data.summaries import summary_rows
from bnnstan.data.text_files import read_text
from bnnstan.errors import DataWarning, InputError
from bnnstan.files import PathLike

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: PathLike, sheet: str | None = None, decimal: str | None = None, missing: Any = None
) -> pd.DataFrame:
    """A file's table, indexed by the row numbers that a spreadsheet shows.

    Numbers become floats and gaps become nulls. Other cells stay as written, for a model's schema to read.
    `sheet` names a workbook's sheet, `decimal` is "." or ",", and `missing` lists codes for gaps, such as
    -999. Each is needed only where the file leaves it open.
    """
    source = read_cells(path, sheet)
    table, hints = source.table, replace(source.hints, decimal=decimal, missing=missing)
    if not hints.is_file and missing is None:
        return table
    mark = prevailing_mark(table, hints)
    guesses = [Guess(table[name], given, hints, mark) for name, given in given_parts(table, hints).items()]
    table = pd.DataFrame({guess.name: _plainly_read(guess) for guess in guesses})
    _tell([note for guess in guesses for note in guess.notes])
    return table


def _plainly_read(guess: Guess) -> pd.Series:
    column = guess.column
    if column.dtype.kind in "bmM":
        return column
    numerals, (kind, why) = guess.numerals, guess.kind()
    has_units = not all(
        unit == "%" or is_money(unit) for unit in pd.unique(numerals.units[numerals.units != ""])
    )
    is_spelled = kind in ("date", "time", "duration") or why == "text" or why.startswith("codes")
    if is_spelled or has_units:
        gaps = guess.gap_words() if kind == "category" else cells.GAP_WORDS
        return column.where(cells.as_labels(column, [*gaps, *guess.missing]).notna())
    parsed = pd.Series(numerals.values(guess.decimal_mark()[0]), column.index)
    # Stray words stay, for the model to refuse unless the column is dropped or categorical.
    return parsed.astype(object).mask(numerals.is_stray, column) if numerals.is_stray.any() else parsed


def _tell(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)


@dataclass(frozen=True)
class Cells:
    """A table as its file spells it."""

    table: pd.DataFrame
    hints: Hints

    def read(
        self, names: Sequence[Hashable], target: Hashable | None, **hints: Any
    ) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
        """These columns of the rows that have a target, converted; and the schema that was inferred.

        `hints` are fields of `Hints`. A model that is given the schema guesses nothing again.
        """
        limits.require_within(
            len(names), limits.FEATURES + 10, "columns to read", "Choose some with --columns."
        )
        known = replace(self.hints, target=target, **hints)
        # Settings may name a column that is not in use.
        given = {name: parts for name, parts in given_parts(self.table, known).items() if name in names}
        known = replace(known, schema=given, categorical=())
        table = self.table[list(names)]
        if target is not None:
            guess = Guess(table[target], given[target], known, prevailing_mark(table, known))
            table = table.loc[with_target(guess.settle()[1].to_frame(), target).index]
        found = infer(table, known)
        _tell(found.notes)
        return pd.DataFrame(found.values), {own.name: asdict(own) for own in found.readings.values()}

    def for_training(
        self, target: Hashable, drop: Collection[Hashable] = (), **hints: Any
    ) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
        """As `read`, for all columns but those in `drop`."""
        dropped = [find_column(self.table, name) for name in drop]
        names = [name for name in self.table if name not in dropped]
        return self.read(names, find_column(self.table, target), **hints)


def read_cells(path: PathLike, sheet: str | None = None, every_row: bool = False) -> Cells:
    """The path "-" is standard input. For prediction, `every_row` keeps blank rows and any like a total."""
    path = Path(path)
    name = "standard input" if str(path) == "-" else path.name
    if str(path) != "-":
        if not path.exists() or path.is_dir():
            raise InputError(f"There is no file {path}.")
        limits.require_within(path.stat().st_size, limits.FILE_BYTES, f"bytes in {name}")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return Cells(_read_parquet(path), Hints())
        if path.suffix.lower() in _WORKBOOKS:
            from bnnstan.data.workbooks import read_workbook

            grid = read_workbook(path, sheet)
        else:
            grid = read_text(path, name)
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read {name} as a table: {str(error).strip()}") from error
    layout = Layout(grid)
    table = layout.table(keeps_blank_rows=every_row)
    is_summary = np.zeros(len(table), bool)
    if not every_row:
        is_summary[summary_rows(table)] = True
    layout.require_full_rows(table.index[~is_summary].to_numpy() - 1)
    if is_summary.any():
        numbers = listing(table.index[is_summary], 5).replace("'", "")
        layout.notes.append(f"Left out row {numbers} of {name}: it is a summary of other rows.")
        table = table[~is_summary].infer_objects()
    _tell(layout.notes)
    return Cells(table, Hints(is_file=True, separator=grid.separator))


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    sizes = parquet.read_metadata(path)
    require_size(sizes.num_rows, sizes.num_columns, path.name)
    unpacked = sum(sizes.row_group(at).total_byte_size for at in range(sizes.num_row_groups))
    limits.require_within(unpacked, limits.FILE_BYTES, f"bytes in {path.name} once unpacked")
    table = pd.read_parquet(path)
    table = table.reset_index(drop=not any(table.index.names))
    return without_repeated_columns(table.rename(columns=tidy).set_axis(table.index + 1))


def with_target(table: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    known = cells.present(table[target])
    if not known.any():
        raise InputError(f"The target {target!r} is empty.")
    if not known.all():
        warnings.warn(f"Dropped {sum(~known)} row(s) with no value of {target!r}.", DataWarning, stacklevel=1)
    return table[known]
