import arviz
import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import faulty_line, quick, wavy
from numpy.testing import assert_allclose

import bnnstan
from bnnstan.cli import main
from bnnstan.model.choices import METHODS


def confounded(seed, rows=120):
    """A slope of 0.03 on x, which follows the nuisance's input."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(-2, 2, rows)
    X = pd.DataFrame({"x": 50 * (0.7 * z + rng.normal(size=rows)) + 400, "z": z})
    return X, (0.03 * X["x"] + 2 * np.sin(1.5 * z) + 0.4 * rng.normal(size=rows)).rename("y")


def test_intervals_cover_a_confounded_slope():
    tables = pd.concat(
        quick(linear=["x"], effort=0.4, random_state=seed).fit(*confounded(seed)).coefficients()
        for seed in range(25)
    )
    assert np.sum((tables["lower"] < 0.03) & (tables["upper"] > 0.03)) >= 21
    assert 0.6 < np.std((tables["mean"] - 0.03) / tables["sd"]) < 1.5
    # Without the network, the slope takes up the nuisance.
    X, y = confounded(0)
    assert quick(linear=["x"]).fit(X[["x"]], y).coefficients().loc["x", "lower"] > 0.033


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_an_interval(method):
    slope = (
        quick(method=method, likelihood="gaussian", linear=["x"], effort=0.3)
        .fit(*confounded(0))
        .coefficients()
        .loc["x"]
    )
    assert slope["mean"] == pytest.approx(0.03, abs=0.003)
    assert 0.0005 < slope["sd"] < 0.002
    assert np.isnan(slope["r_hat"]) == (method not in ("mclmc", "nuts", "hmc", "subspace"))


def test_a_purely_linear_model_matches_the_closed_form_in_the_users_units():
    X, y = confounded(0)
    known = {"noise_floor": 0.5, "noise_prior_scale": 1e-6}
    model = quick(likelihood="gaussian", hidden=(), linear=["z", "x"], stan_data=known, effort=1, draws=1000)
    table = model.fit(X, y).coefficients()
    mean, covariance = oracle.linear_posterior(
        (X - X.mean()) / X.std(ddof=0), (y - y.mean()) / y.std(ddof=0), 0.5
    )
    units = y.std(ddof=0) / X.std(ddof=0)
    assert np.all(np.abs(table["mean"] - mean[:2] * units) < 0.2 * table["sd"])
    assert_allclose(table["sd"], np.sqrt(np.diag(covariance))[:2] * units, rtol=0.12)


def test_categories_are_set_against_the_first():
    table = quick(linear=["kind"], effort=0.3).fit(*wavy(200)).coefficients()
    assert list(table.index) == ["kind=v", "kind=w"]
    assert_allclose(table["mean"], [0.5, 0], atol=0.06)


def test_a_column_in_both_parts_gets_the_best_linear_projection():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 3, 200)})
    model = quick(linear=["x"], keep_in_network=["x"], effort=0.3).fit(
        X, X["x"] ** 2 + 0.2 * rng.normal(size=200)
    )
    slopes = np.polyfit(X["x"], model.predict_distribution(X).mean_draws().T, 1)[0]
    assert_allclose(model.fit_.coefficients.ravel(), slopes)
    assert model.coefficients().loc["x", "mean"] == pytest.approx(
        np.polyfit(X["x"], X["x"] ** 2, 1)[0], abs=0.06
    )


def test_from_the_command_line(tmp_path, capsys):
    X, y = confounded(0)
    X.join(y).to_csv(data := tmp_path / "data.csv", index=False)
    arguments = [
        "--target",
        "y",
        "--linear",
        "x",
        "--effort",
        "0.1",
        "--hidden",
        "8",
        "--seed",
        "0",
        "--chains",
        "2",
    ]
    outputs = ["--out", str(tmp_path / "m.nc"), "--report", str(tmp_path / "r.html")]
    assert main(["fit", str(data), *arguments, *outputs]) == 0
    assert "r_hat" in capsys.readouterr().out and "Coefficients" in (tmp_path / "r.html").read_text(
        encoding="utf-8"
    )
    table, data = bnnstan.load(tmp_path / "m.nc").coefficients(), arviz.from_netcdf(tmp_path / "m.nc")
    assert table.loc["x", "mean"] == pytest.approx(0.03, abs=0.003)
    assert float(data["coefficients"]["beta"].sel(term="x").mean()) == pytest.approx(table.loc["x", "mean"])
    assert list(data["posterior"]["feature"].values[:2]) == ["z", "z:cos1"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (quick(linear=["nope"]), "nope"),
        (quick(linear=["flat"]), "constant"),
        (quick(keep_in_network=["x"]), "not a linear column"),
        (faulty_line(linear=["x"]), "X_linear"),
    ],
)
@pytest.mark.filterwarnings("ignore::bnnstan.DataWarning")
def test_bad_linear_columns(model, message):
    X, y = confounded(0)
    with pytest.raises(bnnstan.InputError, match=message):
        model.fit(X.assign(flat=1), y)


def test_a_slope_that_varies_by_group(tmp_path):
    """With much data on each subject, the mean slope is as uncertain as the mean of their own slopes."""
    rng = np.random.default_rng(0)
    subject, days = np.repeat(np.arange(16), 10), np.tile(np.arange(10.0), 16)
    slopes = rng.normal(10, 6, 16)
    y = rng.normal(250, 20, 16)[subject] + slopes[subject] * days + rng.normal(0, 5, 160)
    X = pd.DataFrame({"Days": days, "Subject": 300 + subject})
    model = quick(varying={"Days": "Subject"}, effort=1).fit(X, y)
    slope, error = model.coefficients().loc["Days"], slopes.std(ddof=1) / 4
    assert slope["mean"] == pytest.approx(slopes.mean(), abs=error)
    assert 0.6 * error < slope["sd"] < 1.7 * error
    assert_allclose(
        (model.predict(X.assign(Days=8)) - model.predict(X.assign(Days=1)))[::10] / 7, slopes, atol=2
    )
    assert model.idata_["posterior"]["slope_level"].values[0] == "Days:Subject=300"
