"""With no hidden layer and known noise, the posterior is Gaussian in closed form."""

import numpy as np
import oracle
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from bnnstan import BNNRegressor
from bnnstan.methods.common import Settings
from bnnstan.methods.subspace import sample_subspace

NOISE = 0.5


def line_data(rows=60):
    """Already standardised."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) + rng.normal(size=(rows, 1))
    y = X @ [1, -1, 0.5, 0] + rng.normal(size=rows)
    return (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()


def line_model(**options):
    known_noise = {"noise_floor": NOISE, "noise_prior_scale": 1e-6}
    return BNNRegressor(
        likelihood="gaussian", hidden=(), prior="isotropic", stan_data=known_noise, random_state=0, **options
    )


def fit_line(rows=60, **options):
    draws = line_model(**options).fit(*line_data(rows)).fit_.parameters
    truth = oracle.linear_posterior(*line_data(rows), NOISE)
    return np.concatenate([draws["W_out"][..., 0], draws["b_out"]], axis=-1), *truth


def standard_errors_off(draws, mean):
    return np.abs(draws.mean(axis=(0, 1)) - mean) / array_stats.mcse(draws, chain_axis=0, draw_axis=1)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "mclmc", "draws": 1000},
        {"method": "mclmc", "draws": 500, "rows": 10_000, "minibatch": True, "chains": 2},
        {"method": "nuts", "warmup": 300, "draws": 1000, "effort": 0.2},
        {"method": "nuts", "warmup": 150, "draws": 500, "effort": 0.2, "rows": 2500, "chains": 2},
        {"method": "mclmc", "draws": 1000, "start": "vi", "chains": 4, "effort": 0.7},
        {"method": "nuts", "warmup": 300, "draws": 1000, "effort": 0.2, "start": "vi"},
        {"method": "hmc", "warmup": 300, "draws": 1000, "effort": 0.2, "leapfrog_steps": 7},
    ],
    ids=str,
)
def test_samplers(options):
    draws, mean, covariance = fit_line(**options)
    squares, variance = (draws - mean) ** 2, np.diag(covariance)
    assert standard_errors_off(draws, mean).max() < 4
    assert standard_errors_off(squares, variance).max() < 4
    assert np.mean(squares / variance) == pytest.approx(1, abs=0.15)
    assert standard_errors_off(draws, mean + np.sqrt(variance)).min() > 4


@pytest.mark.parametrize(
    "options",
    [
        {"method": "advi"},
        {"method": "advi", "full_rank": True},
        {"method": "vi"},
        {"method": "vi", "rows": 3000, "effort": 0.5},
        {"method": "vi", "rank": 4},
        {"method": "ivon"},
    ],
    ids=str,
)
def test_gaussian_approximations(options):
    draws, mean, covariance = fit_line(draws=1000, **options)
    sd, full_rank = np.sqrt(np.diag(covariance)), "full_rank" in options or "rank" in options
    # A mean-field fit has the conditional variances, which are smaller.
    expected = sd if full_rank else np.diag(np.linalg.inv(covariance)) ** -0.5
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 0.3 * sd)
    # Each chain is a fit of its own.
    assert_allclose(draws.std(axis=1).mean(axis=0), expected, rtol=0.1)


def test_the_elbo_shows_what_mean_field_loses():
    """Differences cancel the constants that Stan drops: the mean-field ELBO falls short by a known KL."""
    X, y = line_data()
    mean_field, full = (
        line_model(method="vi", rank=rank).fit(X, y).fit_.traces["elbo"][:, -5:].mean() for rank in (None, 4)
    )
    precision = np.linalg.inv(oracle.linear_posterior(X, y, NOISE)[1])
    divergence = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    assert divergence > 0.4
    assert full - mean_field == pytest.approx(divergence, abs=0.15)


def test_mle_is_least_squares_and_an_ensemble_is_the_posterior_mode():
    X, y = line_data()
    least_squares = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
    estimate, mode, _ = fit_line(method="mle")
    assert np.abs(mode - least_squares).max() > 0.005
    assert_allclose(estimate[0, 0], least_squares, atol=0.001)
    assert_allclose(fit_line(method="ensemble", chains=2)[0][:, 0], [mode, mode], atol=0.001)


@pytest.mark.parametrize("temperature", [1, 10])
def test_a_subspace_of_a_linear_model(temperature):
    X, y = line_data()
    fit = line_model(method="mle", effort=0.01).fit(X, y).fit_
    model, rng = fit.design.model(fit.training), np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(5, 3)))[0].T
    basis, origin = np.c_[directions, np.zeros(3)], np.r_[np.zeros(5), -20]
    settings = Settings(temperature=temperature)
    chains = [
        sample_subspace(model, origin, basis, settings, (500, 1000, 5), rng, lambda _: None) for _ in range(4)
    ]
    z = (np.array([chain.positions for chain in chains]) - origin) @ basis.T

    B = np.c_[X, np.ones(len(y))] @ directions.T
    covariance = np.linalg.inv(np.eye(3) + B.T @ B / (temperature * NOISE**2))
    mean = covariance @ B.T @ y / (temperature * NOISE**2)
    assert standard_errors_off(z, mean).max() < 4
    assert standard_errors_off((z - mean) ** 2, np.diag(covariance)).max() < 4
