import copy

import numpy as np
import pytest
from helpers import quick, wavy
from hypothesis import given
from hypothesis import strategies as st
from mapie.conformity_scores import ResidualNormalisedScore
from mapie.regression import SplitConformalRegressor
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin

import bnnstan
from bnnstan.cli import main
from bnnstan.posterior.conformal import threshold


def spiky(rows, seed):
    """Mostly tiny noise that grows with x, and sometimes huge noise: far from Gaussian."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 2, (rows, 1))
    return X, X[:, 0] + (0.2 + X[:, 0]) * np.where(rng.random(rows) < 0.2, 1, 0.05) * rng.normal(size=rows)


@pytest.fixture(scope="module")
def wrong():
    return quick(likelihood="heteroscedastic", draws=40).fit(*spiky(400, 0))


def test_known_ranks():
    assert [threshold(np.arange(1, 20), level) for level in (0.75, 0.9)] == [15, 18]
    assert threshold(np.arange(1, 9), 0.9) == np.inf


@given(st.integers(1, 300), st.integers(1, 99))
def test_the_rank_is_the_smallest_that_holds_the_level(count, percent):
    rank = min(threshold(np.arange(1, count + 1), percent / 100), count + 1)
    assert 100 * (rank - 1) < percent * (count + 1) <= 100 * rank


def test_the_level_holds_under_a_wrong_likelihood(wrong):
    test, calibrated = spiky(3000, 2), copy.copy(wrong).calibrate(*spiky(2000, 1))
    before, after = wrong.scores(*test), calibrated.scores(*test)
    assert before["coverage_50"] > 0.75
    for level in (50, 80, 95):
        assert after[f"coverage_{level}"] == pytest.approx(level / 100, abs=0.035)
    lower, upper = calibrated.predict_distribution([[0.1], [1.9]]).interval()
    assert (upper - lower)[1] > 2 * (upper - lower)[0]
    needed = calibrated.predict_distribution(test[0]).level_needed(test[1])
    assert np.mean(needed < 0.8) == after["coverage_80"]


class Fitted(RegressorMixin, BaseEstimator):
    def __init__(self, predict):
        self.predict, self.n_features_in_ = predict, 1

    def fit(self, X, y):
        return self


def test_mapie_gives_the_same_intervals(wrong):
    def spread(X):
        return np.diff(wrong.predict_distribution(X).interval(0.6826), axis=0)[0] / 2

    median = Fitted(lambda X: wrong.predict_distribution(X).quantile(0.5))
    score = ResidualNormalisedScore(Fitted(spread), prefit=True)
    mapie = SplitConformalRegressor(median, 0.9, score, prefit=True).conformalize(*spiky(200, 1))
    X = spiky(50, 2)[0]
    ours = copy.copy(wrong).calibrate(*spiky(200, 1)).predict_distribution(X).interval(0.9)
    assert_allclose(np.transpose(ours), mapie.predict_interval(X)[1][:, :, 0], rtol=1e-5)


def test_training_rows_are_refused_and_a_refit_forgets(wrong):
    with pytest.raises(bnnstan.InputError, match="used to fit"):
        copy.copy(wrong).calibrate(*spiky(400, 0))
    with pytest.warns(bnnstan.DataWarning, match="infinite"):
        model = copy.copy(wrong).calibrate(*spiky(10, 1))
    assert model.predict_distribution([[1.0]]).interval()[1] == np.inf
    assert model.fit(*spiky(50, 0)).predict_distribution([[1.0]]).interval()[1] < np.inf


def test_the_command_keeps_it_in_the_file(fitted, saved, tmp_path):
    X, y = wavy(100, seed=1)
    X.assign(y=10 + 1.5 * (y - 10)).to_csv(data := tmp_path / "held out.csv", index=False)
    assert main(["calibrate", str(saved), str(data), "--out", str(tmp_path / "wide.nc")]) == 0
    loaded = bnnstan.load(tmp_path / "wide.nc").predict_distribution(X).to_frame()
    expected = copy.copy(fitted).calibrate(X, 10 + 1.5 * (y - 10)).predict_distribution(X).interval()
    assert_allclose(loaded[["lower", "upper"]].T, expected)
    assert np.all(loaded["upper"] > fitted.predict_distribution(X).interval()[1])
