"""What the learned prior should find, against the truth of a simulation."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bnnstan import BNNRegressor
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import Spec


def fit(X, y, effort=0.3):
    return BNNRegressor(effort=effort, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    x = rng.random((200, 1))
    return fit(x, 2 * x[:, 0] + rng.normal(0, 0.1, 200))


def test_a_trend_goes_on_and_its_interval_grows(line):
    x = np.array([0.5, 1.5, 3, 10])
    predicted = line.predict_distribution(x[:, None])
    lower, upper = predicted.interval(0.99)
    assert np.all((lower < 2 * x) & (2 * x < upper)) and np.all(np.diff(upper - lower) > 0)
    assert predicted.mean == pytest.approx(2 * x, rel=0.25)


def test_a_wild_input_widens_the_interval_but_leaves_the_mean_in_reach(line):
    predicted = line.predict_distribution(np.array([[10.0], [1e9]]))
    assert predicted.mean[1] < 3 * predicted.mean[0] and predicted.std[1] > predicted.std[0]


def test_a_holiday_is_forecast_on_its_date_and_leap_years_do_not_shift_it():
    dates = pd.Series(pd.date_range("2017-01-01", "2024-12-31"), name="date")
    is_holiday, is_past = dates.dt.strftime("%m-%d").isin(["01-01", "07-04", "12-25"]), dates < "2024"
    y = (
        50
        + 5 * (dates.dt.day_of_week < 5)
        - 20 * is_holiday
        + np.random.default_rng(0).normal(size=len(dates))
    )
    model = fit(dates[is_past].to_frame(), y[is_past], 0.5)
    # A Wednesday, Thursday and Friday.
    before, on, after = model.predict(pd.DataFrame({"date": pd.date_range("2024-07-03", periods=3)}))
    assert on < 45 and (before, after) == pytest.approx((55, 55), abs=2)
    assert "date=12-25" in model.idata_["posterior"]["level"]


def grouped(as_numbers, spread=1.0):
    rng = np.random.default_rng(1)
    level, effects = np.repeat(np.arange(150), 5), spread * rng.normal(size=150)
    X = pd.DataFrame({"x": rng.normal(size=750), "place": level if as_numbers else [f"p{n}" for n in level]})
    return X, X["x"] + effects[level] + rng.normal(0, 0.3, 750), effects


def test_levels_are_pooled_and_a_new_one_is_a_shared_draw():
    X, y, effects = grouped(as_numbers=False)
    model = fit(X, y, 0.5)
    seen = model.predict(X[::5].assign(x=0.0))
    # Five rows with noise of 0.3 leave an error of 0.13.
    assert np.sqrt(np.mean((seen - effects) ** 2)) < 0.18
    draws = model.predict_distribution(pd.DataFrame({"x": 0.0, "place": ["a", "a", "b"]})).mean_draws()
    assert np.array_equal(draws[:, 0], draws[:, 1])
    assert draws.std(axis=0) == pytest.approx(effects.std(), rel=0.3)
    assert abs(np.corrcoef(draws[:, 0], draws[:, 2])[0, 1]) < 0.4


def test_whole_numbers_are_pooled_only_if_they_behave_like_codes():
    X, y, _ = grouped(as_numbers=True)
    assert [group.count for group in prepare(Spec(), X, y).design.groups] == [150]
    X, y, _ = grouped(as_numbers=True, spread=0)
    assert prepare(Spec(), X, y + np.sin(X["place"] / 10)).design.groups == []


def test_a_wide_table_is_screened_for_lines_and_bowls():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(400, 150))).add_prefix("x")
    design = prepare(Spec(), X, X["x7"] + X["x90"] ** 2 + rng.normal(0, 0.5, 400)).design
    leading = set(np.flatnonzero(design.constants["is_leading"]))
    assert {7, 90} <= leading and len(leading) < 8


def test_noise_is_not_memorised():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(500, 8))
    y = X[:, 0] + np.sin(X[:, 1]) + rng.normal(0, 0.7, 500)
    assert np.std(y - fit(X, y, 0.5).predict(X)) > 0.58


def test_one_far_outlier_does_not_inflate_every_mean():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(200, 1))
    y = np.r_[1000, 10 + x[1:, 0] + rng.normal(0, 0.3, 199)]
    # The outlier adds 5 to the observed mean.
    assert 9.5 < np.median(fit(x, y).predict(x)) < 25


def test_a_narrow_log_target_keeps_its_signal():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(200, 1))
    model = BNNRegressor(log_target=True, effort=0.1, random_state=0).fit(
        x, 1e5 + x[:, 0] + rng.normal(0, 0.1, 200)
    )
    assert np.std(model.predict(x) - x[:, 0]) < 0.1


def test_gaps_in_a_code_are_a_level_of_their_own():
    X, y, _ = grouped(as_numbers=True)
    prepared = prepare(Spec(), X.assign(place=X["place"].where(X.index % 20 > 0)), y)
    assert set(prepared.design.model(prepared.merged).rows["level"].ravel()) == set(range(1, 152))


def test_minibatches_do_not_throw_the_scales_far_into_their_tails():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(500, 12))
    model = fit(X, np.tanh(X[:, 0]) + rng.normal(0, 0.5, 500), 0.6)
    # The prior gives a scale one chance in 10^10 of being this large.
    assert model.settings_["minibatch"] and model.fit_.parameters["network_scale"].max() < 1e5


def test_predictions_read_no_freed_memory(saved):
    """glibc is told to overwrite memory as it is freed. Other C libraries ignore these settings."""
    code = (
        "import sys, bnnstan, pandas\n"
        "rows = pandas.DataFrame({'a': [0.0, 5.0, -9.0], 'idle': [0.0, 0.0, 30.0], 'kind': 'u'})\n"
        "print(bnnstan.load(sys.argv[1]).predict_distribution(rows).to_frame().to_csv())"
    )
    poisoned = {"MALLOC_PERTURB_": "1", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    plain, checked = (
        subprocess.check_output([sys.executable, "-c", code, saved], env=os.environ | extra)
        for extra in ({}, poisoned)
    )
    assert plain == checked
