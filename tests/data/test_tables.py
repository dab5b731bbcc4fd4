import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from bnnstan import InputError, limits
from bnnstan.data import read_table

CLEAN = "größe,town,price\n1.5,Köln,1200.25\n-2.25,Bonn,980\n3,Köln,\n"
EXPECTED = pd.DataFrame(
    {"größe": [1.5, -2.25, 3], "town": ["Köln", "Bonn", "Köln"], "price": [1200.25, 980, None]}
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, **options)


def assert_clean(table):
    assert_frame_equal(table.reset_index(drop=True), EXPECTED, check_dtype=False, check_column_type=False)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN,
    "thousands marks": GERMAN.replace("1200", "1.200"),
    "currency": CLEAN.replace("1200.25", '"$1,200.25"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "House prices\nExported by the office,,\n\n" + CLEAN,
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spelled gap": CLEAN.replace(",\n", ",N/A\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_files_as_people_save_them(tmp_path, variant):
    assert_clean(read(tmp_path, VARIANTS[variant]))


def test_workbooks_and_parquet(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    assert_clean(read_table(tmp_path / "table.parquet"))
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="sales", index=False, startrow=2, startcol=1)
        book.sheets["sales"]["A1"] = "House prices"
    assert_clean(read_table(tmp_path / "table.xlsx"))
    with pd.ExcelWriter(tmp_path / "table.xlsx", mode="a") as book:
        EXPECTED.head(2).to_excel(book, sheet_name="old")
    with pytest.raises(InputError, match="sheets 'sales', 'old'"):
        read_table(tmp_path / "table.xlsx")
    assert_clean(read_table(tmp_path / "table.xlsx", sheet="sales"))


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=8), st.sampled_from([(",", "."), (";", ",")]))
def test_numbers_survive_either_convention(tmp_path_factory, numbers, marks):
    table = pd.DataFrame({"a": [0.5, *numbers], "b": 1.0})
    text = table.to_csv(index=False, sep=marks[0], decimal=marks[1])
    assert read(tmp_path_factory.mktemp("numbers"), text)["a"].tolist() == table["a"].tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n5,6\n", "no header"),
        ("a;b\n1,234;5\n2,345;6\n", "'1,234'.* decimal mark or a thousands mark"),
        ("a,a,b\n1,2,3\n4,5,6\n", "Two columns are named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "row 3: cell 3 has no name"),
    ],
)
def test_an_unclear_file_gets_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_the_decimal_option_settles_an_unclear_file(tmp_path):
    assert read(tmp_path, "a;b\n1,234;5\n2,345;6\n", decimal=",")["a"].tolist() == [1.234, 2.345]


def test_a_totals_row_is_left_out(tmp_path):
    with pytest.warns(UserWarning, match="summary"):
        assert len(read(tmp_path, "town,price\nA,1\nB,2\nC,3\nTotal,6\n")) == 3


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit is 1,000,000,000"):
        read_table(tmp_path / "huge.csv")


def test_one_typo_does_not_change_the_decimal_mark(tmp_path):
    with pytest.raises(InputError, match=r"'1,200'.* decimal mark or a thousands mark"):
        read(tmp_path, 'a,b\n"1,200",0.5\n"2,350",1.5\n"1,25",2.5\n')


def test_average_can_be_a_category(tmp_path):
    assert len(read(tmp_path, "quality,area\nGood,50\nPoor,60\nAverage,70\n")) == 3
    with pytest.warns(UserWarning, match="summary"):
        assert len(read(tmp_path, "quality,area\nGood,50\nPoor,60\nAverage,55\n")) == 2
