import os
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers import wavy
from numpy.testing import assert_allclose

import bnnstan
from bnnstan.cli import main

QUICK = "--hidden 8 --effort 0.1 --chains 2 --seed 0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    X, y = wavy(200)
    X.assign(y=y).to_csv("data.csv", index=False)
    shutil.copy(saved, "model.nc")
    return tmp_path


def run(command):
    return main(shlex.split(command))


def test_fit_and_predict_equal_python_on_an_untidy_file(fitted, capsys):
    X, y = wavy(200)
    untidy = pd.concat([X.assign(y=y), X.head(3)]).rename(columns=str.upper)
    untidy.to_csv("untidy.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    assert run(f"fit untidy.csv --target y --out new.nc {QUICK} --effort 0.3") == 0
    output = capsys.readouterr()
    assert "Dropped 3 row(s)" in output.err and "Monte Carlo error" in output.out
    assert run("predict new.nc data.csv --out out.csv --level 0.8") == 0
    expected = fitted.predict_distribution(X).to_frame(0.8)
    assert list(expected)[:6] == ["mean", "sd", "epistemic_sd", "aleatoric_sd", "lower", "upper"]
    assert_allclose(pd.read_csv("out.csv").astype(float), expected.astype(float))


def test_columns_can_be_chosen_dropped_and_marked():
    pd.read_csv("data.csv").assign(zone=[1, 2] * 100, w=[1, 1, 2, 0] * 50).to_csv("data.csv", index=False)
    assert (
        run(f"fit data.csv --target y --out 1.nc --drop idle,kind --categorical zone --weights w {QUICK}")
        == 0
    )
    assert run(f"fit data.csv --target y --out 2.nc --columns a --log-target --no-training-data {QUICK}") == 0
    first, second = (bnnstan.load(name).fit_ for name in ("1.nc", "2.nc"))
    assert (first.design.encoder.feature_names, first.training_rows) == (["a", "zone=2"], 150)
    assert (second.design.encoder.feature_names, second.design.target.is_log, second.training) == (
        ["a"],
        True,
        None,
    )


@pytest.mark.parametrize(
    "splits", ["--folds 2", "--holdout 0.3", "--group kind --folds 2", "--time idle --folds 2"]
)
def test_evaluate(splits, capsys):
    assert run(f"evaluate data.csv --target y --out scores.csv {splits} {QUICK}") == 0
    rmse = pd.read_csv("scores.csv").groupby("model")["rmse"].mean()
    assert rmse["bnnstan"] < rmse["linear"]
    assert "coverage_95" in capsys.readouterr().out


def test_users_text_stays_text(folder):
    X, y = wavy(60)
    table = X.rename(columns={"a": "<script>a</script>", "idle": r"$\oops{$"}).assign(y=y)
    table["kind"] = table["kind"].replace("u", "<img src=x>")
    table.assign(**{"=name": "=1+1", "code": "007"}).to_csv("data.csv", index=False)
    assert run(f"fit data.csv --target y --out new.nc --report report.html {QUICK}") == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in page and "<script" not in page and "<img src=x" not in page
    assert run("predict new.nc data.csv --out out.csv --keep =name,code") == 0
    header, first = (folder / "out.csv").read_text().splitlines()[:2]
    assert header.startswith("'=name,code,mean") and first.startswith("'=1+1,007,")


def test_the_report_judges_held_out_rows(folder):
    X, y = wavy(100, seed=1)
    X.assign(y=y + 0.3).to_csv("shifted.csv", index=False)
    assert run("report model.nc shifted.csv") == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "100 rows checked: too few" in page and page.count("data:image/png") == 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit data.csv --target z --out new.nc", "Its columns are: 'a', 'idle', 'kind', 'y'"),
        ("fit nothing.csv --target y --out new.nc", "no file nothing.csv"),
        ("fit data.csv --target y --out no/such/folder.nc", "Cannot write"),
        ("fit data.csv --target y --out ./data.csv", "would overwrite"),
        ("fit data.csv --target y --out other.csv", "must end in .nc"),
        ("fit data.csv --target kind --out new.nc", "is not a number"),
        ("predict model.nc data.csv --out data.csv", "would overwrite"),
        ("predict model.nc data.csv --out linked.csv", "would overwrite"),
        ("predict model.nc data.csv --out model.nc", "would overwrite"),
        ("predict model.nc data.csv --out out.csv --level 95", "between 0 and 1"),
        ("predict data.csv data.csv --out out.csv", "not a bnnstan model"),
        ("evaluate data.csv --target y --group kind", "only 3 groups"),
    ],
)
def test_a_mistake_is_named_before_any_fit(command, cause, capsys, folder, monkeypatch):
    monkeypatch.setattr("bnnstan.estimators.regressor.METHODS", {})
    os.link("data.csv", "linked.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(command) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bnnstan", "fit", "--help"], capture_output=True, text=True
    )
    assert "--target" in done.stdout
    assert "argparse" in done.stderr and "numpy" not in done.stderr


def test_doctor(capsys):
    assert run("doctor") == 0
    assert "compiled" in (facts := capsys.readouterr().out) and "CmdStan    2." in facts


def test_category_codes_keep_their_spelling(capsys):
    pd.read_csv("data.csv").assign(code=["250.1", "250.10"] * 100).to_csv("data.csv", index=False)
    assert run(f"fit data.csv --target y --out new.nc --categorical code {QUICK}") == 0
    assert bnnstan.load("new.nc").fit_.design.encoder.columns[-1].levels == ["250.1", "250.10"]
    assert run("predict new.nc data.csv --out out.csv") == 0
    assert "unseen" not in capsys.readouterr().err
