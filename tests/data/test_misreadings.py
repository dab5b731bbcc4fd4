"""Files that are easily misread, through the calls that `fit` and `predict` make."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import re
import subprocess
import sys
import warnings
import zipfile
from argparse import Namespace
from dataclasses import asdict

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from bnnstan import DataWarning, InputError
from bnnstan.cli import main
from bnnstan.cli.reading import read_columns, read_for_encoder
from bnnstan.data.encoder import Encoder
from bnnstan.data.inputs import encode_training
from bnnstan.data.tables import read_cells

pytestmark = pytest.mark.filterwarnings("ignore::bnnstan.DataWarning")

RNG = np.random.default_rng(3)
CLEAN = pd.DataFrame(
    {
        "shop": RNG.choice(["east", "north", "west"], 30),
        "area": RNG.uniform(10, 90, 30).round(2),
        "staff": RNG.integers(2, 60, 30),
        "y": RNG.uniform(100, 900, 30).round(2),
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines()
BODY = "\n".join(LINES) + "\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(content, name="table.csv"):
    if isinstance(content, openpyxl.Workbook):
        content.save(name := "table.xlsx")
        return name
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def flags(**given):
    return Namespace(**{"target": "y", "sheet": None, "decimal": None} | given)


def table_of(content, name="table.csv", **given):
    return read_columns(flags(data=written(content, name), **given))[0]


def trained(content, **given):
    """The encoder, after a trip through JSON as in a saved model."""
    _, training, params = read_columns(flags(data=written(content), **given))
    X, y = training["X"], training["y"].to_numpy()
    options = {name: params[name] for name in ("schema", "missing")}
    encoder = encode_training(X, y, np.ones(len(y)), (), True, **options)[0]
    return Encoder.from_dict(json.loads(json.dumps(asdict(encoder))))


def to_predict(encoder, content, *others, **given):
    source = read_cells(written(content, "new.csv"), every_row=True)
    return read_for_encoder(encoder, source, flags(**given), *others)


def with_column(cells, name="v"):
    return CLEAN.assign(**{name: np.resize(np.array(cells, object), len(CLEAN))})


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    return book


def assert_clean(table):
    assert table[list(CLEAN)].to_numpy().tolist() == CLEAN.to_numpy().tolist()


def summary(label, statistic):
    return ",".join([label, *(f"{value:.2f}" for value in CLEAN.iloc[:, 1:].agg(statistic))]) + "\n"


def subtotalled():
    blocks = [CLEAN[:10], CLEAN[10:]]
    totals = [
        f"Part total,{own['area'].sum():.2f},{own['staff'].sum()},{own['y'].sum():.2f}\n" for own in blocks
    ]
    parts = [own.to_csv(index=False, header=False) + total for own, total in zip(blocks, totals, strict=True)]
    return f"{HEADER}\n{''.join(parts)}{summary('All', 'sum')}"


Y_FIRST = CLEAN.iloc[:, ::-1].to_csv(index=False)
UNTIDY = {
    "total, then a note": (TEXT + summary("Total", "sum") + "\nSource: our own books\n", "summary"),
    "total with no label": (TEXT + summary("", "sum"), "summary"),
    "total in Finnish": (TEXT + summary("Yhteensä", "sum"), "summary"),
    "total of one column": (TEXT + f"Total,,,{CLEAN['y'].sum():.2f}\n", "summary"),
    "total at the top": (f"{HEADER}\n{summary('All shops', 'sum')}{BODY}", "summary"),
    "total labelled among numbers": (
        Y_FIRST + f"Total,{CLEAN['staff'].sum()},{CLEAN['area'].sum()},\n",
        "summary",
    ),
    "subtotals": (subtotalled(), "row 12, 33, 34 .* summary"),
    "mean and sd": (TEXT + summary("Mittel", "mean") + summary("Streuung", "std"), "row 32, 33 .* summary"),
    "range": (TEXT + "\n" + summary("Min", "min") + summary("Max", "max"), "summary"),
    "comments": ("# made on 2021-03-04, by us, v3, final\n# more\n" + TEXT, "above the header"),
    "comment among the rows": (TEXT.replace(LINES[4], "# recalibrated\n" + LINES[4]), "comment"),
    "details": ("Report,Shops,Year,2021\nRun by,JK,Page,1\n\n" + TEXT, "above the header"),
    "units": (f"{HEADER}\n,m2,people,EUR\n{BODY}", "units"),
    "one unit": (f"{HEADER}\n,-,-,$\n{BODY}", "units"),
    "bracketed units": (f"{HEADER}\n(name),(m2),(n),(EUR)\n{BODY}", "units"),
    "groups above the names": ("Place,Size,Size,Result\n" + TEXT, "above the header"),
    "merged groups above the names": (f"shop,Size,,y\n,area,staff,\n{BODY}", "above the header"),
    "footnote under a number": (Y_FIRST + "\nCounted in March 2021\n", "note below"),
    "repeated header": (TEXT.replace(LINES[9], f"{HEADER}\n{LINES[9]}"), "repeats the header"),
    "code fence": (f"```csv\n{TEXT}```\n", "note below"),
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_rows_that_are_no_data_are_left_out_with_a_note(kind):
    content, note = UNTIDY[kind]
    with pytest.warns(DataWarning, match=note):
        assert_clean(table_of(content))


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


SAVED = {
    "table.csv.gz": gzip.compress(TEXT.encode()),
    "table.csv.bz2": bz2.compress(TEXT.encode()),
    "table.csv.xz": lzma.compress(TEXT.encode()),
    "table.zip": zipped(TEXT),
    "r.tsv": CLEAN.to_csv(sep="\t", index_label=False, quoting=2),
    "r.txt": CLEAN.to_csv(sep=" ", index_label=False, quoting=2),
    "pandas.csv": CLEAN.to_csv(),
    "numpy.csv": "# " + TEXT,
    "excel.csv": "sep=;\r\n" + CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "padded.csv": CLEAN.to_csv(index=False, quoting=1).replace(",", " , "),
    "mac.csv": TEXT.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_programs_save_them(name):
    with warnings.catch_warnings(action="error"):
        table = table_of(SAVED[name], name)
    assert_clean(table.rename(columns={"# shop": "shop"}))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert_clean(read_columns(flags(data="-"))[0])


LOOK_ALIKES = {
    "a brand called Total": "brand,litres,y\nEsso,30,51\nShell,45,80\nAral,12,20\nTotal,33,57\n",
    "a centre point": "heat,time,y\n150,20,61\n170,20,72\n150,40,55\n170,40,69\n160,30,70\n",
    "a last row that is the largest": "x,y\n1,2\n2,4\n3,6\n4,8\n5,10\n",
    "a last row that is the smallest": "k,x,y\na,0,1\nb,1,0\na,1,1\nb,0,0\nc,0,0\n",
    "labels that begin with #": "tag,y\n#1,5\n#2,6\n#1,7\n#2,9\n",
    "years as names": "town,2019,2020,y\nA,1,2,3.5\nB,4,1,6.5\nA,7,2,1.5\n",
    "text over two lines": 'note,y\n"one, two\nthree",5\nb,6\nb,8\n',
}


@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_rows_of_data_stay(kind):
    expected = pd.read_csv(io.StringIO(LOOK_ALIKES[kind]))
    table = table_of(LOOK_ALIKES[kind])
    assert (list(table), table["y"].tolist()) == (list(expected), expected["y"].tolist())


def with_line(number, line):
    return TEXT.replace(LINES[number - 2], line)


REFUSED = {
    "row 5: a quote is not closed": with_line(5, '"east,1,2,3'),
    "row 6: a quote is not closed": with_line(6, '"east,1,2,3').replace(LINES[20], '"west,1,2,3'),
    "row 7: a quote runs on": with_line(7, '"east,1,2,3').replace(LINES[20], 'pipe 5",1,2,3'),
    "row 8: a quote runs on": with_line(8, '",1,2,3').replace(LINES[7], '",4,5,6'),
    "row 9: it has 3 cell.*header has 4": with_line(9, "east,7,300"),
    "row 31: it has 2 cell": with_line(31, "east,7"),
    "row 4: cell 5 has no name": with_line(4, "east,7,5,3,300"),
    "row 2: cell 2 has no name above it in row 1": "shop,,staff,y\n" + BODY,
    "row 2: cell 2 has no name above it": "x,,y\n1,2,3\n4,5,6\n7,8,0\n",
    "no header": BODY,
    "'y', row 5: 'pending' is not a number": "k,y\nu,1\nv,2\n\nw,pending\nu,4\nv,5\nu,7\nv,1\n",
    "'v', row 2: '<0.05'.* not a number": with_column(["<0.05", "<0.05", "<0.05", 0.2, 1.5]),
    "'v', row 2: 'ND'.* not a number": with_column([*["ND"] * 20, *np.arange(10) / 7]),
    "'area', row 2: 'twelve' is not a number": with_line(2, "south,twelve,3,4"),
    "'v', row 3: '-999'.* --missing -999.* --no-missing": with_column([1.5, -999, 2.5]),
    "'v', row 3: '9999'.* --missing 9999": with_column([15, 9999, 25]),
    "'y', row 2: '-999'.* --missing -999": with_line(2, "east,1,2,-999"),
    "'9999-12-31'.* --missing 9999-12-31": with_column(["2020-01-05", "2021-03-04", "9999-12-31"]),
    "day first or month first.* --schema v:order=dmy": with_column(["01/02/2024", "03/04/2024"]),
    "'01/13/2024'.* not a date in the order dmy": with_column(["13/01/2024", "14/01/2024", "01/13/2024"]),
    "this century or the last.* v:first_year": with_column([f"13/01/{year:02}" for year in range(10, 60, 2)]),
    "year first or year last": with_column([f"21-03-{day:02}" for day in range(1, 29)]),
    "'3.5 lb'.* has the unit lb, but the column is in kg": with_column(
        [*(f"{n}.5 kg" for n in range(20)), "3.5 lb"]
    ),
    "'€3'.* has the unit €": with_column(["$1", "$2", "€3"]),
    "'5k'.* has the unit k": with_column([*(f"{n}k" for n in range(5, 25)), "800"]),
    "'7'.* has no % sign": with_column(["5%", "6%", "7"]),
    "'59:30'.* minutes and seconds": with_column(["59:30", "1:02:03"]),
    "'2,5'.* another decimal mark": with_column(["1.5", "3.5", "2,5"]),
    "'v', row 2: '7,125'.* --decimal": "v;y\n7,125;1.5\n6,850;2.5\n",
    "'y', row 2: '250.000'.* --decimal": "v;y\n1,5;250.000\n2,5;310.500\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_could_be_misread_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        table_of(REFUSED[cause])


def test_quotes_in_a_tab_separated_file_can_be_plain_characters():
    rows = CLEAN.assign(shop=CLEAN["shop"].mask(CLEAN.index % 12 == 3, '"big'))
    table = table_of(rows.to_csv(sep="\t", index=False, quoting=3), "table.tsv")
    assert table.to_numpy().tolist() == rows.to_numpy().tolist()


def days(*texts):
    return [pd.Timestamp(text) for text in texts]


COLUMNS = {
    "postcodes": (["02134", "10001", "01", "001"], "category", None),
    "countries": (["NO", "NA", "SE"], "category", None),
    "the level None": (["None", "Low", ""], "category", ["None", "Low", pd.NA]),
    "gaps as R writes them": (["high", "low", "NA"], "category", ["high", "low", pd.NA]),
    "signs": (["+", "-"], "category", None),
    "versions": (["1.2.10", "1.3.11", "2.1.10"], "category", None),
    "seats": (["12A", "3B", "7C"], "category", None),
    "age bands": (["<18", "18-25", "26-64", "65+"], "category", None),
    "long codes": (["4000123412341234567", "4000123412341234568"], "category", None),
    "answers": (["Yes", "no", "NO"], "boolean", ["true", "false", "false"]),
    "weights": (["5.09 kg", "8.6kg", "12 kg"], "number", [5.09, 8.6, 12]),
    "terms": (["1 year", "2 years"], "number", [1, 2]),
    "money": (["$1,200.50", "($30.00)", "-$4"], "number", [1200.5, -30, -4]),
    "shares": (["12.3%", "7 %"], "number", [0.123, 0.07]),
    "spreadsheet errors": (["1.5", "#DIV/0!", "2"], "number", [1.5, np.nan, 2]),
    "times": (["00:30", "13:15", "9:45 pm"], "time", [0.5, 13.25, 21.75]),
    "durations": (["0:07:01", "26:00:00"], "duration", [421, 93600]),
    "durations in words": (["1h 30m", "45 min", "2m 5s"], "duration", [5400, 2700, 125]),
    "lengths": (["5.5 m", "12 m"], "number", [5.5, 12]),
    "accounts": (["$1,200", "$ -"], "number", [1200, 0]),
    "thousands": (["1,200", "980"], "number", [1200, 980]),
    "school years": (["4th", "5th"], "category", None),
    "laps": (["1:23.5", "0:59.0"], "duration", [83.5, 59]),
    "yyyymmdd": ([20200131, 20211201], "date", days("2020-01-31", "2021-12-01")),
    "births": (["14/01/50", "15/12/71", "02/03/04"], "date", days("1950-01-14", "1971-12-15", "2004-03-02")),
    "months": (["Jan-20", "Dec-21"], "date", days("2020-01", "2021-12")),
    "quarters": (["2020 Q1", "2021-Q3"], "date", days("2020-01", "2021-07")),
    "dotted dates": (["01.02.2020", "03.04.2020"], "date", days("2020-02-01", "2020-04-03")),
    "UTC": (
        ["2020-01-14 10:00:00 UTC", "2020-02-01T23:00Z"],
        "date",
        days("2020-01-14 10:00", "2020-02-01 23:00"),
    ),
    "midnight": (["14/01/2020", "01/02/2020 03:00"], "date", days("2020-01-14", "2020-02-01 03:00")),
    "mixed dates": (
        ["2020-01-14", "1/31/2020 1:05 PM", "17 Feb 2020", "Monday, March 2nd, 2020"],
        "date",
        days("2020-01-14", "2020-01-31 13:05", "2020-02-17", "2020-03-02"),
    ),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_kinds_of_column(kind):
    cells, expected_kind, values = COLUMNS[kind]
    encoder = trained(with_column(cells))
    assert encoder.schema.loc["v", "kind"] == expected_kind
    for table in (table_of(with_column(cells)), to_predict(encoder, with_column(cells))):
        assert (
            table["v"]
            .head(len(cells))
            .astype(object)
            .equals(pd.Series(values or cells, table.index[: len(cells)], object))
        )


def test_one_column_does_not_rescale_another():
    lists = 'options,ph,y\n"1,2",7.125,10\n"2,3",6.850,12\n'
    mixed = "ph;price;y\n7.125;5,09;52,27\n6.850;8,6;73,8\n"
    book = workbook([["price", "ph", "y"], ["5,09", 7.125, 1], ["8,6", 6.85, 2], ["1,5", "6,5", 4]])
    for content in (lists, mixed, book):
        assert table_of(content)["ph"].tolist()[:2] == [7.125, 6.85]


def test_prediction_uses_the_training_marks():
    encoder = trained('income,rate,y\n2.249,"1,32","23,8"\n950,"1,71","9,3"\n8.817,"1,02","89,2"\n')
    for content in ("income,rate\n5.000,2\n", 'income,rate\n5.000,2\n6.000,"1,5"\n'):
        assert to_predict(encoder, content)["income"].iloc[0] == 5000
    assert to_predict(encoder, 'income,rate,y\n1,2,"1,250"\n', "y")["y"].tolist() == [1.25]


def test_a_new_file_in_another_convention_is_read_or_refused():
    encoder = trained(TEXT)
    assert to_predict(encoder, "shop;area;staff\neast;12,5;3\n")["area"].tolist() == [12.5]
    for content in ("shop;area;staff\neast;12,125;3\n", "shop;area;staff\neast;12,125;3\neast;12,5;3\n"):
        with pytest.raises(InputError, match=r"'12,125'.* --decimal"):
            to_predict(encoder, content)
        assert to_predict(encoder, content, decimal=",")["area"].iloc[0] == 12.125


def test_dates_at_prediction_follow_the_training_order():
    encoder = trained(with_column(["01/13/2020", "02/14/2021"]))
    assert to_predict(encoder, with_column(["03/04/21"]))["v"].iloc[0] == pd.Timestamp("2021-03-04")
    with pytest.raises(InputError, match="not a date in the order mdy"):
        to_predict(encoder, with_column(["03/04/2021", "25/04/2021"]))
    new = to_predict(encoder, with_column(["03/04/2021"]), schema=["v:order=dmy"])
    assert new["v"].iloc[0] == pd.Timestamp("2021-04-03")


def test_every_row_is_predicted_under_its_own_number():
    content = f"{HEADER}\n{LINES[0]}\n,,,\n{LINES[1]}\n\n{LINES[2]}\n{summary('Total', 'sum')},,,\n"
    table = to_predict(trained(TEXT), content)
    assert table.index.tolist() == [2, 3, 4, 6, 7]
    assert table.loc[3].isna().all() and table.loc[7, "shop"] == "Total"


def test_a_code_for_a_gap_is_settled_either_way_and_saved():
    content = with_column([1.5, -999, 2.5]).assign(y=CLEAN["y"].mask(CLEAN.index == 0, -999))
    table = table_of(content, missing=["-999"])
    assert (len(table), table["v"].isna().sum()) == (29, 10)
    assert table_of(content, missing=[])["v"].min() == -999
    assert to_predict(trained(content, missing=["-999"]), with_column(["-999.0"]))["v"].isna().all()
    assert to_predict(trained(content, missing=[]), with_column([-999]))["v"].min() == -999
    with pytest.raises(InputError, match=r"'area', row 2: '-999' .*looks like a code"):
        to_predict(trained(TEXT), CLEAN.assign(area=-999))
    assert to_predict(trained(TEXT), CLEAN.assign(area=-999), missing=[])["area"].min() == -999
    never = with_column(["2020-01-05", "2021-03-04", "9999-12-31"])
    assert table_of(never, missing=["9999-12-31"])["v"].isna().sum() == 10


@pytest.mark.parametrize(
    ("cells", "flag", "first"),
    [
        (["02134", "10001"], "v:number", 2134),
        ([20200131, 20211201], "v:number", 20200131),
        (["<0.05", "0.2"], "v:category", "<0.05"),
        (["01/02/2024", "03/04/2024"], "v:order=mdy", pd.Timestamp("2024-01-02")),
        (["13/01/30", "13/01/60"], "v:first_year=2000", pd.Timestamp("2030-01-13")),
        (["2020-06-01T10:00Z", "2020-06-02T10:00Z"], "v:zone=Europe/Paris", pd.Timestamp("2020-06-01 12:00")),
        (["59:30", "1:02:03"], "v:unit=m:ss", 3570),
        (["7.125", "6.850"], "v:decimal=,", 7125),
    ],
)
def test_any_part_of_the_schema_can_be_given(cells, flag, first):
    assert table_of(with_column(cells), schema=[flag])["v"].iloc[0] == first


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("area", "COLUMN:KIND"),
        ("aera:number", "no column 'aera'"),
        ("area:float", "Choose from: number, category"),
        ("area:colour=red", "Unknown setting"),
        ("area:zone=Mars/Base", "Unknown time zone"),
        ("shop:levels=east,west", "'north'.* none of the levels"),
    ],
)
def test_a_wrong_override_is_named(flag, cause):
    with pytest.raises(InputError, match=cause):
        trained(TEXT, schema=[flag])


def test_labels_reach_the_classifier_as_written():
    assert set(table_of(with_column(["Yes", "No", "yes", "Yes", "NA"], "y"))["y"]) == {"Yes", "No"}
    assert set(table_of(with_column(["01", "02"], "y"), outcome="class")["y"]) == {"01", "02"}
    assert set(table_of(with_column(["none", "right"]), censored="v")["v"]) == {"none", "right"}


def test_inspect_shows_the_schema(capsys):
    table = with_column(["02134", "10001"], "zip").assign(one=1, mass=CLEAN["area"].astype(str) + " kg")
    assert main(["inspect", written(table), "--target", "y", "--schema", "staff:category"]) == 0
    count, _, _, *lines = capsys.readouterr().out.splitlines()
    shown = {line.split()[0]: re.split(" {2,}", line)[1:] for line in lines}
    assert count.startswith("30 rows") and set(shown) == set(table)
    assert shown["zip"] == ["category", "codes with leading zeros", "2 levels: '02134', '10001'"]
    assert shown["one"] == ["left out", "it is constant"]
    assert shown["staff"][:2] == ["category", "you said so"]
    assert shown["mass"][2] == f"{CLEAN['area'].min()} to {CLEAN['area'].max()}; in kg"


def test_a_long_table_loses_only_its_total():
    rows = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (25_000, 2)).round(2), columns=["x", "y"])
    for last in ([], [rows.sum().round(2)], [rows.mean().round(4)]):
        assert len(table_of(pd.concat([rows, pd.DataFrame(last)]))) == len(rows)


def clean_book(*above):
    return workbook([*above, *CLEAN.to_numpy()])


def test_a_hidden_sheet_and_a_side_note_are_passed_over():
    book = clean_book(list(CLEAN))
    book.active["F4"], book.active["G4"] = "checked", 1
    hidden = book.create_sheet("lookup")
    hidden.sheet_state = "hidden"
    hidden["A1"], hidden["B1"], hidden["Z1048576"] = "key", "value", 1
    with pytest.warns(DataWarning, match=r"column 6.*'checked'.*beside the table"):
        assert_clean(table_of(book))


def test_merged_cells():
    book = clean_book(["shop", "Size", None, "y"], [None, "area", "staff", None])
    for cells in ("A1:A2", "B1:C1", "D1:D2"):
        book.active.merge_cells(cells)
    assert_clean(table_of(book))
    book.active.merge_cells("A3:A12")
    assert table_of(book)["shop"].tolist() == [CLEAN["shop"][0]] * 10 + CLEAN["shop"][10:].tolist()


def test_an_opendocument_sheet():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = (
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in [CLEAN, *CLEAN.to_numpy()]
    )
    sheet = f'<table:table table:name="shops">{"".join(rows)}</table:table>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert_clean(table_of(buffer.getvalue(), "table.ods"))


def test_typed_cells_keep_their_types():
    rows = [
        [datetime.date(2020, 1, 2), datetime.time(13, 30), datetime.timedelta(hours=30), True, "007", 1.0],
        [datetime.datetime(2020, 3, 4, 5, 6), datetime.time(1), datetime.timedelta(minutes=1), False, 8, 2.5],
    ]
    table = table_of(workbook([["day", "at", "took", "ok", "code", "y"], *rows]))
    assert table.to_numpy().tolist() == [
        [pd.Timestamp("2020-01-02"), 13.5, 108000, "true", "007", 1],
        [pd.Timestamp("2020-03-04 05:06"), 1, 60, "false", "8", 2.5],
    ]


def test_oversized_files_are_refused_within_little_memory():
    for name, cell in (("far.xlsx", "Z1048576"), ("corner.xlsx", "XFD1048576")):
        book = clean_book(list(CLEAN))
        book.active[cell] = 1
        book.save(name)
    with pa.parquet.ParquetWriter("long.parquet", pa.schema({"y": pa.int8()})) as writer:
        for _ in range(3):
            writer.write_table(pa.table({"y": np.zeros(1_000_000, np.int8)}))
    written((",".join(map(str, range(20_000))) + "\n") * 3, "wide.csv")
    written(gzip.compress(b"1,2\n" * 1_000_000) * 200, "long.csv.gz")
    script = """
import resource, sys
from bnnstan.data import read_table
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for name in sys.argv[1:]:
    try:
        read_table(name)
    except ValueError as error:
        print(error)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before, {"sklearn", "scipy"} & set(sys.modules))
"""
    names = ["far.xlsx", "corner.xlsx", "long.parquet", "wide.csv", "long.csv.gz"]
    done = subprocess.run([sys.executable, "-c", script, *names], capture_output=True, text=True, check=True)
    *errors, last = done.stdout.splitlines()
    causes = ["column Z. Delete", "column XFD", "3,000,000 rows", "20,000 columns", "limit is 2,000,000"]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 5
    growth, heavy_imports = last.split(" ", 1)
    assert float(growth) < 2 and heavy_imports == "set()"


@pytest.mark.parametrize("odd", ["3+", "3more", "3 or more", ">2", "unknown"])
def test_a_short_scale_is_a_category_but_a_slip_is_refused(odd):
    scale = ["0", "1", "2", odd, "1"] * 6
    assert trained(CLEAN.assign(staff=scale)).columns[2].levels == sorted(set(scale))
    with pytest.raises(InputError, match="'staff', row 5"):
        trained(CLEAN.assign(staff=scale[:5] + ["1"] * 25))


@pytest.mark.parametrize(
    ("layout", "step"), [("%G-W%V", "W-MON"), ("%GW%V", "W-MON"), ("%YM%m", "MS"), ("%Y %b", "MS")], ids=str
)
def test_weeks_and_months_are_dates(layout, step):
    dates = pd.date_range("2020-11-01", periods=30, freq=step)
    assert table_of(CLEAN.assign(shop=dates.strftime(layout)))["shop"].tolist() == dates.tolist()


def test_codes_that_look_like_clocks_and_durations_are_a_category():
    assert trained(CLEAN.assign(staff=["8am", "6m", "7a"] * 10)).columns[2].levels == ["6m", "7a", "8am"]
