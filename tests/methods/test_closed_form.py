"""With no hidden layer and known noise, the posterior is Gaussian in closed form."""

import numpy as np
import oracle
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from bnnstan import BNNRegressor

NOISE = 0.5


def fit_line(rows=60, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) + rng.normal(size=(rows, 1))
    y = X @ [1, -1, 0.5, 0] + rng.normal(size=rows)
    known_noise = {"noise_floor": NOISE, "noise_prior_scale": 1e-6}
    model = BNNRegressor(
        likelihood="gaussian", hidden=(), prior="isotropic", stan_data=known_noise, random_state=0, **options
    )
    draws = model.fit(X, y).fit_.parameters
    truth = oracle.linear_posterior((X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std(), NOISE)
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


@pytest.mark.parametrize("full_rank", [False, True])
def test_advi(full_rank):
    draws, mean, covariance = fit_line(method="advi", full_rank=full_rank, draws=1000)
    sd = np.sqrt(np.diag(covariance))
    # A mean-field fit has the conditional variances, which are smaller.
    expected = sd if full_rank else np.diag(np.linalg.inv(covariance)) ** -0.5
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 0.3 * sd)
    # Each chain is a fit of its own.
    assert_allclose(draws.std(axis=1).mean(axis=0), expected, rtol=0.1)
