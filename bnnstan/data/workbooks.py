"""From a workbook's sheet to a grid. Typed cells keep their types."""

import contextlib
import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from bnnstan import limits
from bnnstan.data import cells
from bnnstan.data.grid import Grid, require_size
from bnnstan.data.names import listing
from bnnstan.errors import InputError, require_choice

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def read_workbook(path: Path, sheet: str | None) -> Grid:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.require_within(unpacked, limits.FILE_BYTES, f"bytes in {path.name} once unpacked")
    # calamine does not know an OpenDocument sheet's merged cells.
    has_merges = path.suffix.lower() != ".ods"
    with path.open("rb") as file, contextlib.closing(calamine.CalamineWorkbook.from_filelike(file)) as book:
        if sheet is not None:
            require_choice("sheet", sheet, book.sheet_names)
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
            and each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {}
        for name in shown if sheet is None else [sheet]:
            _require_compact(path, name)
            sheets[name] = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    filled = [name for name, own in sheets.items() if own.height]
    # A sheet of notes has one column.
    tables = [name for name in filled if sheets[name].width > 1] or filled
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has tables on sheets {listing(tables)}. Choose one with --sheet or sheet=."
        )
    if not tables:
        raise InputError(f"{path.name} has no rows of data.")
    chosen = sheets[tables[0]]
    return _as_grid(chosen, chosen.merged_cell_ranges if has_merges else [], path.name)


def _require_compact(path: Path, sheet: str) -> None:
    """calamine sets memory aside for the whole rectangle of a sheet, so its corners are looked for first."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if (member := _member_of(archive, sheet)) is None:
            return
        height, letters, count, rest = 0, {b"A"}, 0, b""
        with archive.open(member) as stream:
            while block := stream.read(1 << 22):
                found = _FILLED_CELL.findall(rest + block)
                rest, count = block[-200:], count + len(found)
                height = max([height, *(int(row) for _, row in found)])
                letters.update(column for column, _ in found)
                last = max(letters, key=lambda own: (len(own), own)).decode()
                width = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(last)))
                if height * width > max(2_000_000, 100 * count):
                    raise InputError(
                        f"Sheet {sheet!r} of {path.name} has {count:,} cells, but reaches to row "
                        f"{height:,} and column {last}. Delete the stray cells far from the table."
                    )
                limits.require_within(height * width, limits.SHEET_CELLS, f"cells or more in {path.name}")


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The part of an .xlsx file that holds this sheet."""
    with contextlib.suppress(KeyError, StopIteration):
        book, links = (
            ElementTree.fromstring(archive.read(name))
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
        link = next(value for key, value in entry.attrib.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        return archive.getinfo(str(PurePosixPath("/xl", target))[1:]).filename
    return None


def _as_grid(sheet: Any, merged: list[Any], name: str) -> Grid:
    height, width = (last + 1 for last in sheet.end)
    require_size(height, width, name)
    limits.require_within(height * width, limits.SHEET_CELLS, f"cells in {name}")
    values = np.array(sheet.to_python(skip_empty_area=False), object)
    for (top, left), (bottom, _) in merged:
        if top < height and left < width:
            values[top : bottom + 1, left] = values[top, left]
    text = [cells.stripped(pa.array(list(map(cells.spelled, own)), pa.large_string())) for own in values.T]
    return Grid(name, text, values=values)
