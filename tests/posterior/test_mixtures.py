"""The mixtures on plain arrays, against SciPy. Nothing here compiles Stan."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.interpolate import make_interp_spline

from bnnstan.model.outcome import Outcome
from bnnstan.posterior import compiled
from bnnstan.posterior.counts import AddedMasses, NegativeBinomials
from bnnstan.posterior.crps import crps
from bnnstan.posterior.latent import LatentMixture, Shape
from bnnstan.posterior.link import Link
from bnnstan.posterior.noise import FINE_GRID, NOISE_GRID, Noise
from bnnstan.posterior.sampled import SampledMixture

REAL = Outcome("y", 0.0, 1.0, False, 0.0)
# The second is skewed, so that no symmetry can be relied on.
FAMILIES = [stats.logistic(), stats.gumbel_r()]
NOISE = Noise(np.array([[family.cdf(FINE_GRID.clip(-700)) for family in FAMILIES]]))
OUTCOMES = {
    "real": REAL,
    "bounded": replace(REAL, lower=1.0, upper=150.0),
    "positive": replace(REAL, kind="positive", lower=0.0),
    "count": replace(REAL, kind="count", lower=0.0),
    "capped count": replace(REAL, kind="count", lower=1.0, upper=30.0),
    "signed count": replace(REAL, kind="count"),
    "ordinal": replace(REAL, kind="ordinal", lower=1.0, upper=10.0, levels=[1.0, 2.0, 2.5, 7.0, 10.0]),
}


def linked(seed, outcome, noise_size=0.3, draws=3, rows=4):
    """Two parts, through a link whose slopes differ by a factor of a million."""
    rng = np.random.default_rng(seed)
    knots = np.r_[0, 1e-4, 0.5, 1.7, 2.2, 6, 25, 25.001, 90, 200]
    rises = rng.lognormal(-1, 0.5, (draws, len(knots))) * np.where(np.arange(len(knots)) == 6, 1e-4, 1)
    link = Link(knots, rises.cumsum(axis=1) - 2)
    location, scale = rng.normal(0, 1, (draws, 2, rows)), noise_size * rng.lognormal(0, 0.5, (draws, 2, rows))
    weight = np.ascontiguousarray(rng.dirichlet([2, 1], (draws, rows)).transpose(0, 2, 1))
    return LatentMixture(weight, location, scale, Shape(NOISE, link, outcome))


def true_cdf(mixture, values, row):
    """By draw and value."""
    link = mixture.shape.link
    latent = make_interp_spline(link.knots, link.heights, 1, axis=1)(values)
    weight, location, scale = (
        each[..., row, None] for each in (mixture.weight, mixture.location, mixture.scale)
    )
    with np.errstate(over="ignore"):
        return sum(
            weight[:, part] * family.cdf((latent - location[:, part]) / scale[:, part])
            for part, family in enumerate(FAMILIES)
        )


def true_masses(mixture, row):
    """Values of y, and each draw's probability of each, from a fine cut of the line."""
    outcome, knots = mixture.shape.outcome, mixture.shape.link.knots
    if outcome.is_discrete:
        cuts = np.arange(-300, 30_000, 0.25)
    else:
        ends = np.unique(np.r_[-1, -0.01, -1e-3, knots, 1, 150, 400, 2000, 30_000])
        cuts = np.unique(np.linspace(ends[:-1], ends[1:], 4000))
    return outcome.snap((cuts[1:] + cuts[:-1]) / 2), np.diff(true_cdf(mixture, cuts, row))


@pytest.mark.parametrize("noise_size", [0.01, 0.3])
@pytest.mark.parametrize("kind", OUTCOMES)
def test_moments_through_a_link(kind, noise_size):
    mixture = linked(0, OUTCOMES[kind], noise_size)
    means, variances = mixture.moments()
    for row in range(means.shape[1]):
        y, masses = true_masses(mixture, row)
        mean = masses @ y
        variance = np.sum(masses * (y - mean[:, None]) ** 2, axis=1)
        assert np.all(np.abs(means[:, row] - mean) < 1e-4 * variance**0.5 + 1e-7)
        assert_allclose(variances[:, row], variance, rtol=2e-3, atol=1e-7)


def test_moments_of_counts_in_the_billions():
    link = Link(np.array([0.5, 1e9 + 0.5, 3e9 + 0.5]), np.array([[0.0, 1.0, 2.0]]))
    parts = np.full((1, 2, 1), 0.5), np.full((1, 2, 1), 1.2), np.full((1, 2, 1), 0.1)
    whole, smooth = (
        LatentMixture(*parts, Shape(NOISE, link, OUTCOMES[kind])) for kind in ("count", "positive")
    )
    assert_allclose(whole.moments(), smooth.moments(), rtol=1e-6)


def test_a_log_link_gives_the_lognormal():
    knots = np.r_[0, np.exp(np.linspace(-8, 8, 1601))]
    link = Link(knots, np.r_[-1e6, np.log(knots[1:])][None])
    shape = Shape(Noise(special.ndtr(FINE_GRID)[None, None]), link, OUTCOMES["positive"])
    mixture = LatentMixture(*np.array([1, 0.4, 0.9]).reshape(3, 1, 1, 1), shape)
    truth = stats.lognorm(0.9, scale=np.exp(0.4))
    assert_allclose(np.ravel(mixture.moments()), truth.stats(), rtol=1e-4)
    assert_allclose(mixture.quantile(0.99), truth.ppf(0.99), rtol=1e-4)
    assert_allclose(mixture.log_means(), 0.4)


@given(st.integers(0, 1000), st.floats(0.001, 0.999), st.sampled_from([0.001, 0.1, 3]))
def test_quantiles_invert_the_cdf_through_a_link(seed, probability, noise_size):
    mixture = linked(seed, REAL, noise_size)
    quantile, rows = mixture.quantile(probability), np.arange(4)
    truth = np.hstack([true_cdf(mixture, quantile[[row]], row) for row in rows])
    assert_allclose(truth.mean(axis=0), probability, atol=1e-5)
    assert_allclose(mixture.draw_cdf(quantile, rows), truth, atol=1e-5)


def location_scale(location, scale, family):
    noise = Noise(family.cdf(NOISE_GRID)[None, None], np.zeros(len(scale)), np.full(len(scale), family.var()))
    shape = Shape(noise, Link.identity(len(scale)), REAL)
    return LatentMixture(np.ones_like(scale)[:, None], location[:, None], scale[:, None], shape)


@given(st.integers(0, 1000), st.floats(0.001, 0.999), st.sampled_from([2.1, 5, 1000]), st.floats(0, 20))
def test_quantiles_invert_a_location_scale_cdf(seed, probability, nu, spread):
    rng = np.random.default_rng(seed)
    location, scale = rng.normal(0, spread, (7, 5)), rng.lognormal(0, 1.5, (7, 5))
    quantile = location_scale(location, scale, stats.t(nu)).quantile(probability)
    assert_allclose(stats.t(nu, location, scale).cdf(quantile).mean(axis=0), probability, atol=5e-5)


@pytest.mark.parametrize("kind", ["bounded", "count"])
def test_python_and_numba_agree_to_the_bit(kind, monkeypatch):
    results = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "_PATIENCE_SECONDS", patience)
        mixture = linked(1, OUTCOMES[kind])
        results.append(np.vstack([*mixture.moments(), mixture.quantile(0.9)]))
    assert_array_equal(*results)


@pytest.mark.parametrize("kind", ["real", "count"])
def test_values_that_are_not_finite_spoil_only_their_row(kind):
    mixture, clean = linked(0, OUTCOMES[kind]), linked(0, OUTCOMES[kind])
    mixture.location[0, 0, :2], mixture.scale[1, 1, 2] = (np.nan, np.inf), np.inf
    with np.errstate(all="ignore"):
        assert mixture.moments()[0][0, 3] == clean.moments()[0][0, 3]
        assert mixture.quantile(0.3)[3] == pytest.approx(clean.quantile(0.3)[3])


def scored(family, y, step=0):
    ends = (np.array([family.ppf(each)]) for each in (1e-4, 1 - 1e-4))
    return crps(lambda values, _: family.cdf(values), np.array([float(y)]), *ends, step)[0]


@pytest.mark.parametrize("y", [0.0, 0.7, -3.0, 40.0, 1e7])
def test_crps_of_a_gaussian(y):
    exact = y * (2 * stats.norm.cdf(y) - 1) + 2 * stats.norm.pdf(y) - np.pi**-0.5
    assert scored(stats.norm(), y) == pytest.approx(exact, rel=5e-4)


@pytest.mark.parametrize("y", [-2, 0, 1, 2.25, 30, 900])
@pytest.mark.parametrize("family", [stats.poisson(0.2), stats.poisson(25), stats.nbinom(0.7, 0.001)])
def test_crps_of_counts(family, y):
    k = np.arange(40_000)
    exact = family.pmf(k) @ np.abs(k - y) - family.cdf(k) @ family.sf(k)
    assert scored(family, y, step=1) == pytest.approx(exact, rel=5e-4)


def test_crps_of_a_sharp_peak_beside_a_far_one():
    weights, places, sizes = np.array([0.9, 0.1]), np.array([0, 1000]), np.array([0.01, 50])

    def distance(gap, size):
        return stats.foldnorm.mean(np.abs(gap) / size, scale=size)

    y = np.array([0.005, 500, 1020])
    apart = weights @ distance(places[:, None] - places, np.hypot(sizes[:, None], sizes)) @ weights
    exact = distance(y[:, None] - places, sizes) @ weights - apart / 2
    ours = crps(
        lambda t, _: special.ndtr((t[:, None] - places) / sizes) @ weights, y, y * 0 - 1, y * 0 + 1300, 0
    )
    assert_allclose(ours, exact, rtol=1e-3)


@pytest.mark.parametrize("size", [0.4, 20, np.inf])
def test_negative_binomials(size):
    means = np.random.default_rng(0).lognormal(0, 0.3, (5, 1)) * [1e-3, 3, 80, 350, 2e6]
    truth = stats.poisson(means) if np.isinf(size) else stats.nbinom(size, size / (size + means))
    mixture, counts = NegativeBinomials(means, truth.var()), np.round(means[0])
    assert_allclose(mixture.draw_cdf(counts + 0.5, np.arange(5)), truth.cdf(counts), atol=1e-6)
    assert_allclose(mixture.log_mass(counts), truth.logpmf(counts), rtol=1e-6, atol=1e-5)
    for probability in (0.001, 0.5, 0.975):
        quantile = mixture.quantile(probability)
        assert np.all(truth.cdf(quantile - 1).mean(axis=0) < probability + 1e-7)
        assert np.all(truth.cdf(quantile).mean(axis=0) > probability - 1e-7)


def test_added_masses_serve_only_the_rows_that_they_complete():
    shapes = np.random.default_rng(0).uniform(1, 3, (4, 3))
    trials = np.array([1, 12, 500])
    truth = stats.betabinom(trials, shapes, 2)
    mixture, holds = AddedMasses.add_up(
        lambda k, rows: stats.betabinom.logpmf(k, trials[rows], shapes[:, rows], 2), 3, 0, 50
    )
    assert list(holds) == [True, True, False]
    assert_allclose(np.array(mixture.moments())[..., :2], np.array(truth.stats())[..., :2])
    assert_allclose(mixture.draw_cdf(np.array([0.0, 7]), np.arange(2)), truth.cdf([0, 7, 0])[:, :2])
    assert mixture.quantile(0.8)[1] == np.sum(
        truth.cdf(np.arange(13)[:, None, None]).mean(axis=1)[:, 1] < 0.8
    )


def test_sampled_means_keep_small_differences_between_draws():
    rng = np.random.default_rng(0)
    means = 10 * rng.lognormal(0, 0.02, (400, 1))
    truth = stats.gamma(2, scale=means / 2)
    mixture = SampledMixture(truth.rvs((25, 400, 1), rng), lambda y, _: truth.logpdf(y), REAL)
    ours, variances = mixture.moments()
    assert_allclose(ours - ours.mean(), means - means.mean(), atol=0.1)
    assert_allclose(ours.mean(), means.mean(), rtol=0.04)
    assert_allclose(variances, truth.var(), rtol=0.15)
