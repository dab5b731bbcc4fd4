"""With no hidden layer and known noise, the posterior is Gaussian in closed form."""

import numpy as np
import oracle
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats

from bnnstan import BNNRegressor
from bnnstan.methods.subspace import Options, sample_subspace

NOISE = 0.5


def line_data(rows=60):
    """Already standardised."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) + rng.normal(size=(rows, 1))
    y = X @ [1, -1, 0.5, 0] + rng.normal(size=rows)
    return (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()


def line_model(seed=0, **options):
    known_noise = {"noise_floor": NOISE, "noise_prior_scale": 1e-6}
    return BNNRegressor(
        likelihood="gaussian",
        hidden=(),
        prior="isotropic",
        stan_data=known_noise,
        random_state=seed,
        **options,
    )


def fit_line(rows=60, **options):
    draws = line_model(**options).fit(*line_data(rows)).fit_.parameters
    truth = oracle.linear_posterior(*line_data(rows), NOISE)
    return np.concatenate([draws["W_direct"][..., 0], draws["b_out"]], axis=-1), *truth


def agrees(draws, truth, bias=0.0):
    """Whether the mean over chains and draws is within five Monte Carlo errors and this bias of the truth."""
    error = array_stats.mcse(draws, chain_axis=0, draw_axis=1)
    return np.all(np.abs(draws.mean(axis=(0, 1)) - truth) < bias + 5 * error)


def fits_agree(values, truth, bias):
    """Likewise for a value from each of some independent fits. Chance fails one in 100,000."""
    limit = stats.t.isf(5e-6, len(values) - 1) * stats.sem(values)
    return np.all(np.abs(values.mean(axis=0) - truth) < bias + limit)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "mclmc", "draws": 1000},
        {"method": "mclmc", "draws": 1000, "rows": 2000, "minibatch": True, "effort": 15, "warmup": 3000},
        {"method": "nuts", "warmup": 300, "draws": 1000, "effort": 0.2},
        {"method": "nuts", "warmup": 150, "draws": 500, "effort": 0.2, "rows": 2500, "chains": 2},
        {"method": "mclmc", "draws": 1000, "start": "vi", "chains": 4, "effort": 0.7},
        {"method": "nuts", "warmup": 300, "draws": 1000, "effort": 0.2, "start": "vi"},
        {"method": "hmc", "warmup": 300, "draws": 1000, "effort": 0.2, "leapfrog_steps": 7},
    ],
    ids=str,
)
def test_samplers(options, seed):
    draws, mean, covariance = fit_line(seed=seed, **options)
    errors = (draws - mean) / np.sqrt(np.diag(covariance))
    assert agrees(errors, 0, bias=0.02)
    assert agrees(errors**2, 1, bias=0.05)
    assert agrees(np.mean(errors**2, axis=-1), 1, bias=0.03)
    # The draws are enough to show a fault.
    assert not agrees(errors + 0.7, 0, bias=0.02)
    assert not agrees(np.mean((1.3 * errors) ** 2, axis=-1), 1, bias=0.03)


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
def test_gaussian_approximations(options, seed):
    draws, mean, covariance = fit_line(seed=seed, chains=24, draws=2000, **options)
    sd, full_rank = np.sqrt(np.diag(covariance)), "full_rank" in options or "rank" in options
    # A mean-field fit has the conditional variances, which are smaller.
    expected = sd if full_rank else np.diag(np.linalg.inv(covariance)) ** -0.5
    errors, ratios = (draws.mean(axis=1) - mean) / sd, draws.std(axis=1) / expected
    assert fits_agree(errors, 0, bias=0.03)
    assert fits_agree(ratios, 1, bias=0.03)
    assert fits_agree(ratios.mean(axis=1), 1, bias=0.015)
    # The fits are alike enough to show a fault.
    assert not fits_agree(errors + 0.3, 0, bias=0.03)
    assert not fits_agree(1.1 * ratios.mean(axis=1), 1, bias=0.015)


def test_the_elbo_shows_what_mean_field_loses(seed):
    """Differences cancel the constants that Stan drops: the mean-field ELBO falls short by a known KL."""
    X, y = line_data()
    mean_field, full = (
        line_model(seed, method="vi", rank=rank, chains=12)
        .fit(X, y)
        .fit_.traces["elbo"][:, -10:]
        .mean(axis=1)
        for rank in (None, 4)
    )
    precision = np.linalg.inv(oracle.linear_posterior(X, y, NOISE)[1])
    divergence = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    assert fits_agree(full - mean_field, divergence, bias=0.03)
    assert not fits_agree(full - mean_field, 0, bias=0.03)


def test_mle_is_least_squares_and_an_ensemble_is_the_posterior_mode(seed):
    X, y = line_data()
    least_squares = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
    estimate, mode, _ = fit_line(seed=seed, method="mle")
    assert np.abs(mode - least_squares).max() > 0.005
    assert_allclose(estimate[0, 0], least_squares, atol=0.001)
    assert_allclose(fit_line(seed=seed, method="ensemble", chains=2)[0][:, 0], [mode, mode], atol=0.001)


@pytest.mark.parametrize("temperature", [1, 10])
def test_a_subspace_of_a_linear_model(temperature, seed):
    X, y = line_data()
    fit = line_model(method="mle", effort=0.01).fit(X, y).fit_
    model, rng = fit.design.model(fit.training), np.random.default_rng(seed)
    directions = np.linalg.qr(rng.normal(size=(5, 3)))[0].T
    weights = np.r_[
        np.flatnonzero(model.coordinates == "W_direct"), np.flatnonzero(model.coordinates == "b_out")
    ]
    basis, origin = np.zeros((3, model.dimension)), np.where(model.coordinates == "sigma", -20.0, 0)
    basis[:, weights] = directions
    settings = Options(temperature=temperature)
    chains = [
        sample_subspace(model, origin, basis, settings, (500, 1000, 5), rng, lambda _: None) for _ in range(4)
    ]
    z = (np.array([chain.positions for chain in chains]) - origin) @ basis.T

    B = np.c_[X, np.ones(len(y))] @ directions.T
    covariance = np.linalg.inv(np.eye(3) + B.T @ B / (temperature * NOISE**2))
    mean = covariance @ B.T @ y / (temperature * NOISE**2)
    errors = (z - mean) / np.sqrt(np.diag(covariance))
    assert agrees(errors, 0, bias=0.02)
    assert agrees(errors**2, 1, bias=0.05)
    assert not agrees(2 * errors**2, 1, bias=0.05)
