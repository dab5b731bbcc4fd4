import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import wavy
from numpy.testing import assert_allclose

import bnnstan
from bnnstan.cli import main

QUICK = "--hidden 8 --effort 0.1 --chains 2 --seed 0"
FIT = f"fit data.csv --no-verdict {QUICK}"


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
    assert "Dropped 3 row(s)" in output.err and "modelled as a number" in output.out
    assert run("predict new.nc data.csv --out out.csv --level 0.8") == 0
    expected = fitted.predict_distribution(X).to_frame(0.8)
    assert list(expected)[:6] == ["mean", "sd", "epistemic_sd", "aleatoric_sd", "lower", "upper"]
    assert_allclose(pd.read_csv("out.csv").astype(float), expected.assign(row=range(2, 202)).astype(float))


def test_columns_can_be_chosen_dropped_and_marked():
    pd.read_csv("data.csv").assign(zone=[1, 2] * 100, w=[1, 1, 2, 0] * 50).to_csv("data.csv", index=False)
    assert run(f"{FIT} --target y --out 1.nc --drop idle,kind --categorical zone --weights w") == 0
    assert run(f"{FIT} --target y --out 2.nc --columns a --log-target --no-training-data") == 0
    first, second = (bnnstan.load(name).fit_ for name in ("1.nc", "2.nc"))
    assert (first.design.encoder.feature_names, first.training_rows) == (["a", "zone=2"], 150)
    assert (second.design.encoder.feature_names, second.design.target.has_log_link, second.training) == (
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
    assert "The intervals miss too often" in page and "100 given rows" in page


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit data.csv --target z --out new.nc", "Its columns are: 'a', 'idle', 'kind', 'y'"),
        ("fit nothing.csv --target y --out new.nc", "no file nothing.csv"),
        ("fit data.csv --target y --out no/such/folder.nc", "Cannot write"),
        ("fit data.csv --target y --out ./data.csv", "would overwrite"),
        ("fit data.csv --target y --out other.csv", "must end in .nc"),
        ("fit data.csv --target kind --out new.nc --log-target", "holds classes"),
        ("fit data.csv --target kind --out new.nc --levels u,v", "'w'"),
        ("fit data.csv --target y --out new.nc --max-depth 3", "method 'nuts'"),
        ("fit data.csv --target y --out new.nc --keep-inputs --no-training-data", "not both"),
        ("predict model.nc data.csv --out data.csv", "would overwrite"),
        ("predict model.nc data.csv --out linked.csv", "would overwrite"),
        ("predict model.nc data.csv --out model.nc", "would overwrite"),
        ("predict model.nc data.csv --out out.csv --level 95", "between 0 and 1"),
        ("predict data.csv data.csv --out out.csv", "not a bnnstan model"),
        ("evaluate data.csv --target y --group kind", "only 3 groups"),
    ],
)
def test_a_mistake_is_named_before_any_fit(command, cause, capsys, folder, monkeypatch):
    monkeypatch.setattr("bnnstan.estimators.fitting.run_method", None)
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


def test_predicting_one_row_imports_no_heavy_library(folder):
    pd.read_csv("data.csv").head(1).to_csv("one.csv", index=False)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "bnnstan",
        "predict",
        "model.nc",
        "one.csv",
        "--out=out.csv",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported and len(pd.read_csv("out.csv")) == 1
    assert not imported & {"sklearn", "matplotlib", "arviz", "arviz_stats", "xarray", "numba", "scipy.stats"}


@pytest.mark.filterwarnings("ignore::bnnstan.DataWarning")
def test_predictions_line_up_with_the_rows(fitted, folder):
    (folder / "new.csv").write_text("a,idle,kind\n1,0,u\n,,\n-1,0,Total\n0.5,0,v\n")
    assert run("predict model.nc new.csv --out out.csv") == 0
    written = pd.read_csv("out.csv")
    assert written["row"].tolist() == [2, 3, 4, 5]
    assert_allclose(written["mean"], fitted.predict(pd.read_csv("new.csv")))


@pytest.mark.parametrize(
    ("labels", "flags", "columns"),
    [
        (["No", "Yes"], "", ["prediction", "probability_No", "lower_Yes"]),
        ([False, True], "", ["prediction", "probability_True"]),
        ([3, 7], "--outcome class", ["prediction", "probability_7"]),
        ([0, 1], "", ["mean", "probability_0", "probability_1"]),
        (["poor", "good"], "--levels poor,good", ["mean", "probability_poor", "probability_good"]),
    ],
)
def test_classes_and_ratings(labels, flags, columns):
    table = pd.read_csv("data.csv")
    is_high = table["y"] > 10.2
    table.assign(y=[labels[each] for each in is_high]).to_csv("data.csv", index=False)
    assert run(f"{FIT} --target y --out new.nc {flags}") == run("predict new.nc data.csv --out out.csv") == 0
    written = pd.read_csv("out.csv")
    assert set(columns) < set(written)
    assert ((written[f"probability_{labels[1]}"] > 0.5) == is_high).mean() > 0.85
    assert run("report new.nc data.csv") == 0


def test_censored_rows_through_every_command(capsys):
    table = pd.read_csv("data.csv")
    table = table.assign(
        y=table["y"].clip(upper=10.8), state=(table["y"] > 10.8).map({True: "right", False: "none"})
    )
    table[:150].to_csv("data.csv", index=False)
    table[150:].to_csv("held.csv", index=False)
    table[["a", "idle", "kind"]].to_csv("new.csv", index=False)
    assert run(f"{FIT} --target y --out new.nc --censored state --columns a,kind --effort 0.3") == 0
    assert run("predict new.nc new.csv --out out.csv") == run("report new.nc held.csv") == 0
    assert pd.read_csv("out.csv")["mean"].max() > 11.1
    assert run(f"evaluate data.csv --target y --censored state --folds 2 {QUICK}") == 0
    assert run("calibrate new.nc held.csv --out calibrated.nc") == 2
    assert "Censored rows cannot calibrate" in capsys.readouterr().err


def test_a_missing_code_is_settled_once_and_saved(capsys):
    table = pd.read_csv("data.csv")
    table.loc[::10, "idle"] = -999
    table.to_csv("data.csv", index=False)
    assert run(f"{FIT} --target y --out new.nc") == 2 and "--missing" in capsys.readouterr().err
    assert run(f"{FIT} --target y --out new.nc --missing -999") == 0
    model = bnnstan.load("new.nc")
    assert np.array_equal(model.predict(table), model.predict(table.replace(-999, np.nan)))


def test_doctor(capsys):
    assert run("doctor") == 0
    assert "compiled" in (facts := capsys.readouterr().out) and "CmdStan    2." in facts


def test_category_codes_keep_their_spelling(capsys):
    pd.read_csv("data.csv").assign(code=["250.1", "250.10"] * 100).to_csv("data.csv", index=False)
    assert run(f"{FIT} --target y --out new.nc --categorical code") == 0
    assert bnnstan.load("new.nc").fit_.design.encoder.columns[-1].levels == ["250.1", "250.10"]
    assert run("predict new.nc data.csv --out out.csv") == 0
    assert "unseen" not in capsys.readouterr().err
