import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import quick, wavy
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

import bnnstan
from bnnstan.studies.folds import make_folds


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(quick(hidden=(3,), effort=0.03, draws=20), on_fail=None)
    # The array-API check runs only when SciPy is started in that mode.
    others = {each["check_name"]: each["exception"] for each in results if each["status"] != "passed"}
    others.pop("check_array_api_input", None)
    assert not others
    assert len(results) > 40


def test_pipelines_and_parallel_searches():
    X, y = wavy(150)
    X = X[["a", "idle"]]
    assert cross_val_score(make_pipeline(StandardScaler(), quick()), X, y, cv=2).min() > 0.6
    search = GridSearchCV(quick(), {"hidden": [(), (8,)]}, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"hidden": (8,)}


def test_showing_a_pipeline_builds_no_arviz_data():
    pipeline = make_pipeline(StandardScaler(), quick(effort=0.02)).fit(wavy(30)[0][["a"]], wavy(30)[1])
    assert "BNNRegressor" in estimator_html_repr(pipeline)
    assert "idata" not in vars(pipeline[-1].fit_)
    assert pipeline[-1].idata_ is vars(pipeline[-1].fit_)["idata"]


def test_pickle(fitted):
    X = wavy(5)[0]
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


def test_case_weights_pull_the_fit():
    rng = np.random.default_rng(0)
    X, is_high = rng.normal(size=(400, 1)), np.arange(400) % 2
    model = quick(likelihood="gaussian", hidden=(), effort=1).fit(
        X, is_high + 0.1 * rng.normal(size=400), 1 + 2 * is_high
    )
    assert model.predict([[0.0]])[0] == pytest.approx(0.75, abs=0.03)


def test_prior_draws_have_the_priors_variance():
    X = np.linspace(-1, 1, 5)[:, None]
    draws = quick(likelihood="gaussian", hidden=(), prior="isotropic").sample_prior(X, size=2000)
    # Slope, intercept and noise each have a prior second moment of 1.
    np.testing.assert_allclose(draws.var(axis=0), (X[:, 0] / X.std()) ** 2 + 2, rtol=0.25)


def test_the_default_says_what_it_used():
    model = bnnstan.BNNRegressor(effort=0.02).fit(*wavy(30))
    assert (
        model.settings_.items() >= {"method": "mclmc", "likelihood": "adaptive", "hidden": [20, 20]}.items()
    )
    again = bnnstan.BNNRegressor(effort=0.02, random_state=model.settings_["seed"]).fit(*wavy(30))
    assert np.array_equal(again.fit_.positions, model.fit_.positions)


def test_evaluate_beats_the_linear_baseline_on_a_curve():
    rmse = bnnstan.evaluate(quick(), *wavy(200), folds=2).groupby("model")["rmse"].mean()
    assert rmse["bnnstan"] < 0.2 < 0.5 < rmse["linear"]


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_folds_respect_groups_and_time(holdout):
    labels = np.random.default_rng(0).integers(12, size=100)
    for train, test, _ in make_folds(100, 0, 3, holdout, labels, None):
        assert len(test) and not set(labels[train]) & set(labels[test])
    dates = pd.Series(pd.to_datetime(labels * 10, unit="D")).dt.strftime("%d.%m.%Y")
    for train, test, _ in make_folds(100, 0, 3, holdout, None, dates):
        assert labels[train].max() < labels[test].min()


def test_evaluate_reads_dates_from_the_whole_table():
    X, y = wavy(30)
    X["day"] = pd.date_range("2024-01-01", periods=30).strftime("%d/%m/%Y")
    assert bnnstan.evaluate(quick(effort=0.01), X, y, folds=2, time=X["day"])["rows"].tolist() == [10] * 4
