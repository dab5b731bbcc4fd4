"""Properties of reading: any spelling gives the same table, a row stands alone, and no file crashes it."""

import csv
import datetime
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bnnstan import InputError
from bnnstan.data import read_table
from bnnstan.data.encoder import choose_columns
from bnnstan.data.inference import Hints
from bnnstan.data.tables import read_cells

pytestmark = pytest.mark.filterwarnings("ignore::bnnstan.DataWarning")

LAYOUTS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y%m%d",
    "%Y/%m/%d 00:00",
]
AMOUNTS = st.integers(-(10**8), 10**8).map(lambda cents: cents / 100)
DAYS = st.dates(datetime.date(1985, 1, 1), datetime.date(2020, 1, 1))
TOWNS = st.sampled_from(["Köln", "St. Gallen", "a;b", 'the "Hub"', "x, y", "two\nlines", "None"])
# These settle the decimal mark and the order of day and month, and keep a chance total from ending the table.
FIRST, LAST = (0.25, datetime.date(1999, 12, 31), "Bonn"), (0.75, datetime.date(2003, 1, 25), "Bonn")


def spelled(amount, decimal, thousands, currency):
    return currency.format(f"{amount:,.2f}".translate({ord(","): thousands, ord("."): decimal}))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(st.none() | AMOUNTS, DAYS, TOWNS), max_size=6),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]),
    currency=st.sampled_from(["{}", "${}", "{} €"]),
    layout=st.sampled_from(LAYOUTS),
    gap=st.sampled_from(["", "NA", "#N/A", "null"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Sales by town\n\n"]),
)
def test_any_spelling_reads_back_the_same(
    tmp_path_factory, rows, separator, marks, currency, layout, gap, quoting, line_end, encoding, title
):
    rows, text = [FIRST, *rows, LAST], io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerow(["amount", "day", "town"])
    for amount, day, town in rows:
        writer.writerow(
            [gap if amount is None else spelled(amount, *marks, currency), day.strftime(layout), town]
        )
    path = tmp_path_factory.getbasetemp() / "spelled.csv"
    path.write_bytes((title + text.getvalue()).encode(encoding))
    table, _ = read_cells(path).read(["amount", "day", "town"], None)
    amounts, days, towns = zip(*rows, strict=True)
    assert_array_equal(table["amount"], np.array(amounts, float))
    assert (tuple(table["day"].dt.date), tuple(table["town"])) == (days, towns)


TRAINING = [
    ["1.5", "2.25"],
    ["1,5", "1.200,25"],
    ["5", "1200"],
    ["13/01/2020", "02/03/2021"],
    ["2020-01-13", "2021-03-02"],
    ["0:07:01", "26:00:00"],
    ["01", "02", "NO"] * 2,
    ["yes", "no"],
]
CELLS = [
    "5.000",
    "5,000",
    "1,5",
    "1.5",
    "7",
    "",
    "NA",
    "01/02/2020",
    "25/02/20",
    "02/25/2020",
    "1:30",
    "1",
    "no",
]


@pytest.mark.parametrize("training", TRAINING, ids=str)
def test_a_row_never_depends_on_its_neighbours(training):
    encoder = choose_columns(pd.DataFrame({"v": training}), Hints())[0]
    read = {}
    for cell in [*CELLS, *training[:2]]:
        for neighbour in [cell, *CELLS]:
            with suppress(InputError):
                read.setdefault(cell, set()).add(str(encoder.read(pd.DataFrame({"v": [cell, neighbour]}))[0]))
    assert all(len(read[cell]) == 1 for cell in training[:2])
    assert max(map(len, read.values())) == 1


PIECES = [
    *',,;\t\n\n\n" #-.:/%$(é\0',
    "1",
    "25",
    "999",
    "2020",
    "1e999",
    "a",
    "Total",
    "NA",
    "Jan",
    "Z",
    "kg",
]
FUZZ_CELLS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
FUZZ_ROWS = st.lists(st.lists(FUZZ_CELLS, min_size=2, max_size=2).map(",".join), max_size=6)
FUZZ = st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | FUZZ_ROWS.map(
    lambda rows: "\n".join(["a,b", *rows])
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(FUZZ.map(str.encode) | st.binary(max_size=30))
@example(b"")
def test_any_file_gives_a_table_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(content)
    try:
        source = read_cells(path)
        assert read_table(path).shape == source.table.shape
        encoder, codes, _ = choose_columns(source.table, source.hints)
    except InputError as error:
        assert not isinstance(error.__cause__, LookupError | TypeError | ValueError)
    else:
        assert_array_equal(encoder.read(source.table), codes)
        assert not encoder.scaled_to(codes).outside(codes).any()
