"""The default program on each shape of target: Python's distribution against Stan's own density and draws."""

import copy
from functools import cache

import numpy as np
import pytest
from helpers import quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bnnstan.posterior.consistency import check_consistency
from bnnstan.posterior.scores import covered_share, score

TARGETS = {
    "count": lambda z, rng: rng.poisson(np.exp(0.5 + z)),
    "rating": lambda z, rng: np.array([1, 2, 3, 5.0])[np.digitize(z + rng.normal(size=len(z)), [-1, 0, 1])],
    "cost": lambda z, rng: (rng.normal(size=len(z)) < z + 0.3) * rng.lognormal(5 + z, 0.8),
    "capped": lambda z, rng: np.clip(70 + 30 * z + 25 * rng.normal(size=len(z)), 0, 100),
}
OPTIONS = {"capped": {"bounds": (0, 100)}, "rating": {"outcome": "ordinal"}}


def rows(kind, count, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (count, 1))
    return X, TARGETS[kind](X[:, 0], rng).astype(float)


@cache
def fitted(kind):
    return quick(effort=0.2, draws=25, n_jobs=1, **OPTIONS.get(kind, {})).fit(*rows(kind, 1000, 0))


@pytest.mark.parametrize("kind", TARGETS)
def test_every_summary_agrees_with_stans_random_draws(kind):
    predictive, size = fitted(kind).predict_distribution([[-0.8], [0.6]]), 20_000
    drawn, y = predictive.sample(size, 0), np.array([0.0, 3.0])
    assert_array_equal(predictive.outcome.snap(drawn), drawn)
    assert np.all(np.abs(drawn.mean(axis=0) - predictive.mean) < 5 * predictive.std / size**0.5)
    squares = (drawn - predictive.mean) ** 2
    assert np.all(np.abs(squares.mean(axis=0) - predictive.std**2) < 7 * squares.std(axis=0) / size**0.5)
    for probability in (0.05, 0.5, 0.9):
        quantile = predictive.quantile(probability)
        below, through = predictive.cdf_range(quantile)
        assert_allclose([below, through], np.mean([drawn < quantile, drawn <= quantile], axis=1), atol=0.02)
        assert np.all((below < probability + 1e-5) & (through > probability - 1e-5))
    paired = np.abs(drawn - y) - np.abs(drawn - np.roll(drawn, size // 2 + 1, axis=0)) / 2
    assert np.all(np.abs(predictive.crps(y) - paired.mean(axis=0)) < 7 * paired.std(axis=0) / size**0.5)


@pytest.mark.parametrize("kind", TARGETS)
def test_the_cdf_agrees_with_stans_masses_and_densities(kind):
    X, y = rows(kind, 60, 1)
    predictive = fitted(kind).predict_distribution(X)
    mass = np.diff(predictive.cdf_range(y), axis=0)[0]
    slope = (predictive.cdf(y * (1 + 1e-6)) - predictive.cdf(y * (1 - 1e-6))) / (2e-6 * y + 1e-300)
    assert_allclose(np.where(mass > 1e-9, mass, slope), np.exp(predictive.logpdf(y)), rtol=0.02)
    for side, chance in ((1, 1 - predictive.cdf(y)), (-1, predictive.cdf(y))):
        inner = (chance > 1e-3) & (y < (predictive.outcome.upper or np.inf))
        assert_allclose(np.exp(predictive.logpdf(y, np.full(60, side)))[inner], chance[inner], rtol=1e-3)
    assert np.all(predictive.logpdf(-1) == -np.inf) and np.all(predictive.cdf(-1) == 0)


@pytest.mark.parametrize("kind", TARGETS)
def test_coverage_allows_for_masses(kind):
    X, y = rows(kind, 2000, 1)
    predictive = fitted(kind).predict_distribution(X)
    scores = score(predictive, y)
    assert scores["coverage_50"] == pytest.approx(0.5, abs=0.07)
    assert scores["coverage_95"] == pytest.approx(0.95, abs=0.03)
    lower, upper = predictive.interval(0.95)
    assert scores["inside_95"] == np.mean((lower <= y) & (y <= upper)) > scores["coverage_95"]
    assert stats.kstest(predictive.level_needed(y), "uniform").statistic < 0.08
    assert stats.kstest(predictive.level_needed(y[::-1]), "uniform").statistic > 0.08


@pytest.mark.parametrize("kind", TARGETS)
def test_a_copy_of_the_default_program_would_pass_the_check(kind):
    fit = fitted(kind).fit_
    check_consistency(fit.design.model(fit.training))


def test_censored_rows_are_scored_by_what_is_known_of_them():
    X, y = rows("cost", 2000, 1)
    predictive, censoring = fitted("cost").predict_distribution(X), (y > 150).astype(int)
    whole, cut, ignored = (
        score(predictive, y),
        *(score(predictive, y.clip(0, 150), None, c) for c in (censoring, None)),
    )
    assert cut["coverage_80"] == pytest.approx(whole["coverage_80"], abs=0.03)
    assert ignored["coverage_80"] > cut["coverage_80"] + 0.03
    sides = [predictive.crps(y, np.full(len(y), side)) for side in (1, -1)]
    assert_allclose(sum(sides), predictive.crps(y), rtol=2e-3)


def test_the_covered_share_of_a_count_averages_its_level_exactly():
    k, family = np.arange(40), stats.poisson(1.3)
    share = covered_share(np.array([family.cdf(k - 1), family.cdf(k)]), 0.1, 0.9)
    assert share @ family.pmf(k) == pytest.approx(0.8)


@pytest.mark.parametrize("kind", TARGETS)
def test_conformal_intervals_hold_their_level_within_the_support(kind):
    model = copy.copy(fitted(kind)).calibrate(*rows(kind, 1000, 2))
    X, y = rows(kind, 2000, 1)
    predictive = model.predict_distribution(X)
    lower, upper = ends = np.array(predictive.interval(0.9))
    assert_array_equal(predictive.outcome.snap(ends), ends)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.045)
