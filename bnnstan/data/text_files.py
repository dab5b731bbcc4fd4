"""From delimited text to a grid. The standard library's strict reader splits the cells."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnnstan import limits
from bnnstan.data import cells
from bnnstan.data.grid import Grid, require_size
from bnnstan.errors import InputError

# In order of preference: a comma is the likeliest to be part of a value.
_SEPARATORS = "\t;|,"
_HEAD_LINES = 200
_QUOTE_ADVICE = 'Remove the stray ", or put the whole cell in quotes and write the " twice.'


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{path.name} holds {len(names)} files. Unpack the one with the table.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _read_bytes(path: Path, name: str) -> bytes:
    opener = _OPENERS.get(path.suffix.lower(), lambda path: path.open("rb"))
    content, lines = io.BytesIO(), 0
    with sys.stdin.buffer if str(path) == "-" else opener(path) as stream:
        while block := stream.read(1 << 24):
            content.write(block)
            lines += block.count(b"\n")
            limits.require_within(content.tell(), limits.FILE_BYTES, f"bytes or more in {name}")
            # A quoted cell may span lines, so lines only bound the rows loosely.
            if lines > 4 * limits.ROWS:
                require_size(lines, 1, name)
    return content.getvalue()


def read_text(path: Path, name: str) -> Grid:
    content = _read_bytes(path, name)
    decoded = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1, preemptive_behaviour=False
    )
    # Its own ranking can put Windows-1252 above valid UTF-8, which turns € into three letters.
    if (best := min(decoded, key=lambda match: match.encoding == "cp1252", default=None)) is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    # DOS ended its files with this character.
    content = str(best).rstrip("\x1a").encode()
    del decoded, best

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8")

    head = list(itertools.islice(lines(), _HEAD_LINES))
    separator = _separator(head, allows_spaces=".csv" not in name.lower())
    if separator != " " and b'" ' in content:
        # The strict reader allows no padding after a closing quote.
        content = re.sub(rf'" +(?={re.escape(separator)}|[\r\n]|$)'.encode(), b'"', content)
    try:
        return _split(lines(), separator, csv.QUOTE_MINIMAL, name)
    except _StrayQuoteError:
        # Tab-separated files often have no quoting at all, and then a quote is a character like any other.
        if separator != "\t" or head[0].startswith('"'):
            raise
        return _split(lines(), separator, csv.QUOTE_NONE, name)


class _StrayQuoteError(InputError):
    pass


def _separator(head: list[str], allows_spaces: bool) -> str:
    """The one that gives most lines the same number of cells."""
    if head and (declared := re.fullmatch(r'"?sep=([^"\n])"?\s*', head[0])):
        return declared[1]
    unquoted = [line for line in re.sub(r'"[^"\n]*"', "x", "".join(head)).split("\n") if line.strip()]
    unquoted = [line for line in unquoted if not line.startswith("# ")] or unquoted

    def regularity(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=regularity)
    if regularity(best):
        return best
    # As R's write.table writes by default.
    widths = {len(line.split()) for line in unquoted[1:]}
    return " " if allows_spaces and len(widths) == 1 and min(widths) > 2 else ","


def _split(lines: Iterator[str], separator: str, quoting: Any, name: str) -> Grid:
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    blocks, widths, widest = [pa.array([], pa.large_string())], list[int](), 1
    while True:
        rows: list[list[str]] = []
        try:
            rows.extend(itertools.islice(reader, 20_000 // widest + 1 if widths else 10))
        except csv.Error as error:
            where = f"{name}, row {len(widths) + len(rows) + 1}"
            if "field limit" in str(error):
                raise InputError(f"{where}: a cell is too long ({error}). {_QUOTE_ADVICE}") from None
            raise _StrayQuoteError(
                f"{where}: a quote is not closed where its cell ends. {_QUOTE_ADVICE}"
            ) from None
        if not rows:
            break
        widths.extend(map(len, rows))
        widest = max(widest, *widths[-len(rows) :])
        require_size(len(widths), widest, name)
        blocks.append(pa.array(list(itertools.chain.from_iterable(rows)), pa.large_string()))
    flat, counts = pa.concat_arrays(blocks), np.array(widths, int)
    starts = np.cumsum(counts) - counts
    if reader.line_num > len(widths):
        _refuse_swallowed_rows(flat, starts, counts, separator, name)
    text = [cells.stripped(flat.take(pa.array(starts + at, mask=counts <= at))) for at in range(widest)]
    return Grid(name, text, counts, separator)


def _refuse_swallowed_rows(
    flat: pa.Array, starts: np.ndarray, widths: np.ndarray, separator: str, name: str
) -> None:
    """Two stray quotes can pair up into a valid cell. Its lines then have the shape of the table's rows."""
    spanning = pc.and_(pc.match_substring(flat, "\n"), pc.match_substring(flat, separator))
    for at in np.flatnonzero(cells.is_true(spanning)):
        row = int(np.searchsorted(starts, at, side="right")) - 1
        before, gaps = at - starts[row], widths[row] - 1
        cell = flat[int(at)].as_py()
        first, *middle, last = (line.count(separator) for line in re.split("\n+", cell))
        has_number = any(
            re.fullmatch(r"\s*-?[\d.,]+\s*", piece) for piece in re.split(f"[{separator}\n]", cell)
        )
        if first == gaps - before and set(middle) <= {gaps} and (has_number or middle) and last == before:
            raise _StrayQuoteError(f"{name}, row {row + 1}: a quote runs on into later rows. {_QUOTE_ADVICE}")
