"""Verdicts and explanations of fitted models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import quick, wavy
from numpy.testing import assert_allclose
from scipy import stats

import bnnstan
from bnnstan import BNNRegressor, InputError
from bnnstan.estimators import refits
from bnnstan.estimators.harder_splits import harder_splits
from bnnstan.model.preparation import prepare
from bnnstan.posterior.effects import agreed_size
from bnnstan.posterior.held_out import leave_one_out


def regression(**options):
    return quick(likelihood="gaussian", hidden=(), prior="isotropic", **{"effort": 0.3, **options})


@pytest.fixture(scope="module")
def confounded():
    """Older people smoke more and cost more. Least squares is the exact answer."""
    rng = np.random.default_rng(0)
    age, idle = rng.normal(size=(2, 300))
    smokes, ward = rng.normal(age) > 0, rng.choice(list("abcd"), 300)
    X = pd.DataFrame({"age": age, "smoker": np.where(smokes, "yes", "no"), "ward": ward, "idle": idle})
    y = 3 * age + 2 * smokes + (ward == "a") + rng.normal(size=300)
    design = np.c_[age, smokes, idle, ward[:, None] == np.array(list("abcd"))]
    return regression(effort=0.5).fit(X, y), X, y, design


def test_a_contrast_agrees_with_least_squares(confounded):
    model, X, y, design = confounded
    beta, squares = np.linalg.lstsq(design, y)[:2]
    error = np.sqrt(squares[0] / 293 * np.linalg.inv(design.T @ design)[1, 1])
    change = model.contrast("smoker", "no", "yes")
    assert_allclose(change, beta[1] + 1.96 * error * np.array([0, -1, 1]), atol=0.7 * error)
    assert y[X["smoker"] == "yes"].mean() - y[X["smoker"] == "no"].mean() > change["upper"] + 1
    assert model.contrast("age", "1", -1)["mean"] == pytest.approx(-2 * beta[0], abs=0.1)
    with pytest.raises(InputError, match="no level 'often'"):
        model.contrast("smoker", "no", "often")


def test_group_effects_agree_with_least_squares(confounded):
    model, _, y, design = confounded
    levels, table = np.linalg.lstsq(design, y)[0][3:], model.group_effects("ward")
    assert list(table.index) == list("abcd")
    assert_allclose(table["mean"], levels - levels.mean(), atol=0.06)
    assert_allclose(table["upper"] - table["lower"], 2 * 1.96 * np.sqrt(3 / 300), rtol=0.35)
    with pytest.raises(InputError, match="no levels"):
        model.group_effects("age")


def test_importance_tells_real_columns_from_a_random_one(fitted):
    table = fitted.importance()
    assert list(table["distinguishable"]) == [True, True, False]
    assert table.loc["idle", "mean"] < 0.1 * table.loc["a", "mean"]


def test_draws_that_agree_on_nothing_have_no_size():
    noise = np.random.default_rng(0).normal(size=(400, 100))
    assert abs(agreed_size(noise).mean()) < 0.3 and np.linalg.norm(noise, axis=1).min() > 7
    assert agreed_size(noise + 0.5).mean() == pytest.approx(5, abs=0.3)


def test_leave_one_out_agrees_with_the_closed_form(confounded):
    model, _, y, design = confounded
    rows = leave_one_out(model.fit_, model.fit_.training)
    hat = design @ np.linalg.pinv(design)
    residuals = y - hat @ y
    exact = residuals / (1 - np.diag(hat))
    # The training residuals are 2.4% smaller.
    assert np.std(y - rows.prediction) == pytest.approx(exact.std(), rel=0.008)
    assert_allclose(rows.below, stats.norm.cdf(exact / exact.std()), atol=0.04)
    verdict = model.verdict()
    assert "leave-one-out" in verdict.basis and verdict.passed
    assert verdict.figures["rmse_linear"] == pytest.approx(exact.std(), rel=0.04)
    assert verdict.figures["rmse_constant"] == pytest.approx(y.std(), rel=0.02)


def test_an_overfitted_model_is_judged_on_rows_that_it_has_not_seen(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 30)), rng.normal(size=60)
    # Copies of a training row must not pass for new ones.
    with pytest.warns(bnnstan.DataWarning, match="repeat"):
        model = regression(method="mle", early_stopping=False, chains=1).fit(np.r_[X, X], np.r_[y, y])
    verdict = model.verdict()
    assert "refits" in verdict.basis and not verdict.passed and verdict["intervals"].status == "failed"
    assert verdict.figures["rmse"] > 1.4 * np.std(y - model.predict(X))
    model.save(tmp_path / "model.nc")
    loaded = bnnstan.load(tmp_path / "model.nc")
    assert loaded.verdict() == pickle.loads(pickle.dumps(model)).verdict() == verdict


def test_a_line_through_a_curve_fails_on_the_future():
    days = np.arange(120)
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * days, "D")})
    model = regression().fit(X, np.maximum(0, days - 90) + np.random.default_rng(0).normal(size=120))
    verdict = model.verdict()
    assert verdict["time"].status == "failed" and "last 24 rows by day" in verdict["time"].text
    assert verdict.figures["coverage_95_by_time"] < 0.3 and verdict.figures["coverage_95"] > 0.85
    assert verdict.forecast["mean"].notna().sum() == 24


def test_given_rows_are_judged_and_a_file_with_no_verdict_says_so(fitted, saved):
    X, y = wavy(150, seed=1)
    assert fitted.verdict(X, y).figures["rmse"] == pytest.approx(fitted.scores(X, y)["rmse"])
    assert fitted.verdict(X, y + 0.5)["total"].status == "failed"
    loaded = bnnstan.load(saved)
    loaded._restore_verdict(None)
    assert "has not been checked" in str(loaded.verdict())
    assert "given rows" not in loaded.verdict(*wavy(200)).basis


def test_fit_pays_for_no_check_and_a_notebook_shows_a_summary(monkeypatch):
    monkeypatch.setattr(refits._Refits, "__init__", None)
    X, y = wavy(40)
    model = regression(effort=0.05).fit(X, y.rename("<i>"))
    shown = model._repr_mimebundle_()["text/html"]
    assert "&lt;i&gt;, from 3 columns and 40 rows" in shown and "verdict()" in shown
    assert "BNNRegressor" in BNNRegressor()._repr_mimebundle_()["text/html"]


def test_which_tables_get_a_harder_split():
    rows = np.arange(200)
    table = pd.DataFrame(
        {
            "region": np.array(list("abcdefgh"))[rows % 8],
            "person": [f"p{each // 20}" for each in rows],
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rows // 4, "D"),
        }
    )

    def splits(X):
        prepared = prepare(regression().to_spec(), X, np.sin(rows))
        return harder_splits(prepared.design, prepared.observed.codes)

    by_time, by_group = splits(table)
    assert table["seen"][by_time.train].max() < table["seen"][by_time.test].min() and len(by_time.test) == 40
    assert not set(table["person"][by_group.train]) & set(table["person"][by_group.test])
    assert splits(table[["region"]]) == []
    assert splits(pd.DataFrame({"tree": [f"t{each // 4}" for each in rows]}))[0].topic == "groups"


def test_evaluate_scores_new_groups_without_being_asked():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(30), 4)
    X = pd.DataFrame({"person": [f"p{each}" for each in person], "x": rng.normal(size=120)})
    y = X["x"] + rng.normal(size=30)[person] + 0.1 * rng.normal(size=120)
    results = bnnstan.evaluate(regression(effort=0.1, n_jobs=1), X, y, holdout=0.2).set_index("model")
    assert list(results.index) == ["bnnstan", "linear", "bnnstan by person", "linear by person"]
    assert "6 values of person that were left out whole" in " ".join(results.attrs["verdict"].split())
    assert results.loc["bnnstan by person", "rmse"] > 1.5 * results.loc["bnnstan", "rmse"]
