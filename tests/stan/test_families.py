"""Programs that are not location-scale, and parameters of the user's own, on one small program."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bnnstan
from bnnstan.engine.model import Model, take
from bnnstan.engine.program import read_program
from bnnstan.model.preparation import prepare
from bnnstan.posterior.consistency import check_consistency

# Most fits here are too short to converge, which does not matter to exactness given the draws.
pytestmark = pytest.mark.filterwarnings("ignore:The parameter")

K = np.arange(400)[:, None, None]
MASSES = {
    1: lambda eta: stats.poisson.pmf(K, np.exp(eta)),
    2: lambda eta: stats.nbinom.pmf(K, 3, 3 / (3 + np.exp(eta))),
    3: lambda eta: 0.3 * (K == 0) + 0.7 * stats.poisson.pmf(K, np.exp(eta)),
    4: lambda eta: stats.bernoulli.pmf(K, special.expit(eta)),
    5: lambda eta: (K > 0) * stats.poisson.pmf(K, np.exp(eta)) / -np.expm1(-np.exp(eta)),
}
NORMAL, TOBIT, GAMMA = 6, 7, 8
STATED = ("y_mean", "y_variance", "y_cdf")


def model_of(family, stated=(), fault=0, has_groups=0, has_twin=0, **options):
    """The program as if it generated only the `stated` optional quantities."""
    program = read_program(FIXTURES / "families.stan")
    program = replace(program, outputs=program.outputs - set(STATED) | set(stated))
    data = {"family": family, "fault": fault, "has_groups": has_groups, "has_twin": has_twin}
    columns = {"status": "status", "group": "group"}
    return quick(stan_file=program, stan_data=data, stan_columns=columns, n_jobs=1, **options)


def table(x, status=0):
    return pd.DataFrame({"x": x, "status": status, "group": np.arange(len(x)) % 12})


def lines(model, x):
    """The linear predictor, by draw and row."""
    draws = model.fit_.parameters
    return draws["intercept"].reshape(-1, 1) + draws["slope"].reshape(-1, 1) * np.asarray(x)


def gamma_rows():
    rng = np.random.default_rng(0)
    return table(x := rng.uniform(0, 2, 150)), rng.gamma(2, np.exp(x) / 2)


@pytest.mark.parametrize("family", MASSES)
def test_counts_are_exact_from_log_lik_alone(family):
    rng = np.random.default_rng(family)
    x, new, y = rng.uniform(0, 2, 150), np.array([-6, 0.3, 1, 2.2]), np.array([0, 1, 1, 0]) + (family == 5)
    observed = np.sum(MASSES[family](x[None])[:, 0].cumsum(axis=0) < rng.random(150), axis=0)
    model = model_of(family).fit(table(x), observed)
    masses, predictive = MASSES[family](lines(model, new)), model.predict_distribution(table(new))
    means, cdf = np.sum(K * masses, axis=0), masses.mean(axis=1).cumsum(axis=0)
    assert_allclose(predictive.mean_draws(), means, rtol=1e-5)
    assert_allclose(predictive.mean_interval(0.9), np.quantile(means, [0.05, 0.95], axis=0), rtol=1e-5)
    assert_allclose(
        predictive.aleatoric_std**2, np.sum((K - means) ** 2 * masses, axis=0).mean(axis=0), rtol=1e-4
    )
    assert_array_equal(predictive.interval(0.9), [np.sum(cdf < tail, axis=0) for tail in (0.05, 0.95)])
    at_y, own = cdf[y, range(4)], masses.mean(axis=1)[y, range(4)]
    assert_allclose(predictive.cdf_range(y), [at_y - own, at_y], atol=1e-7)
    assert_allclose(predictive.cdf_range_draws(y).mean(axis=1), [at_y - own, at_y], atol=1e-7)
    assert_allclose(predictive.logpdf(y), np.log(own), atol=1e-9)
    assert_allclose(predictive.crps(y), np.sum((cdf - (K[:, 0] >= y)) ** 2, axis=0), rtol=1e-3, atol=1e-7)
    alone = model.predict_distribution(table(new).iloc[[2]]).to_frame()
    assert_allclose(alone.astype(float), predictive.to_frame().iloc[[2]].astype(float), rtol=1e-9)


@pytest.mark.parametrize(("stated", "in_means", "in_chances"), [(STATED, 1e-9, 1e-6), ((), 0.06, 0.02)])
def test_a_continuous_family_is_exact_with_its_cdf_and_close_without(stated, in_means, in_chances):
    model, new = model_of(GAMMA, stated).fit(*gamma_rows()), [0.1, 1.0, 3.0]
    truth, predictive = (
        stats.gamma(2, scale=np.exp(lines(model, new)) / 2),
        model.predict_distribution(table(new)),
    )
    assert_allclose(predictive.mean, truth.mean().mean(axis=0), rtol=in_means)
    assert_allclose(predictive.epistemic_std, truth.mean().std(axis=0), rtol=2 * in_means)
    for probability in (0.02, 0.5, 0.9):
        assert_allclose(
            truth.cdf(predictive.quantile(probability)).mean(axis=0), probability, atol=in_chances
        )
    assert_array_equal(predictive.cdf(-1), 0)


def check(model, X, y, order=slice(None)):
    prepared = prepare(model.to_spec(), X, y)
    whole = prepared.design.model(prepared.merged)
    check_consistency(Model(whole.program, take(whole.rows, order), whole.constants), ["status", "group"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "Multiply the whole likelihood by likelihood_weight"),
        (2, "ignores case_weight"),
        (3, "y_mean is not"),
        (4, "y_variance is not"),
        (5, "y_cdf is not"),
        (6, "keep its constant terms"),
        (7, "y_rep is not drawn"),
    ],
)
def test_each_fault_gets_its_own_advice(fault, message):
    with pytest.raises(bnnstan.StanError, match=message):
        check(model_of(GAMMA, STATED, fault), *gamma_rows())


@pytest.mark.parametrize("family", [NORMAL, TOBIT])
def test_a_censored_likelihood_is_accepted_in_any_order_and_a_wrong_one_is_not(family):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 60))
    X, y = (table(x, (np.arange(60) > 2).astype(int)), y) if family == NORMAL else (table(x), y.clip(0))
    for order in (np.arange(60), np.arange(60)[::-1], rng.permutation(60)):
        check(model_of(family), X, y, order)
        with pytest.raises(bnnstan.StanError, match="y_rep is not drawn"):
            check(model_of(family, fault=7), X, y, order)


@pytest.mark.parametrize("family", [1, 3, 4])
def test_wrong_draws_of_a_count_are_refused(family):
    with pytest.raises(bnnstan.StanError, match="y_rep is not drawn"):
        check(model_of(family, fault=7), table(np.linspace(0, 1, 30)), np.arange(30) % 2)


def test_a_program_on_large_inputs_is_not_refused():
    check(model_of(1), table(np.linspace(1e3, 1e4, 30)), np.arange(30))


def test_chains_stuck_in_two_modes_are_said_plainly():
    X, y = gamma_rows()
    # All 24 fall on one side once in eight million seeds.
    with pytest.warns(UserWarning, match="twin has not converged"):
        diagnostics = (
            model_of(GAMMA, STATED, has_twin=1, chains=24, draws=30, effort=0.5).fit(X, y).diagnostics()
        )
    assert diagnostics.parameter_rhat["twin"] > 1.1 > diagnostics.parameter_rhat["slope"]
    assert "The parameter twin has not converged" in diagnostics.problems[-1]
    assert diagnostics.verdict.startswith(diagnostics.problems[0])
    assert "R-hat of twin" in diagnostics.as_text()


def test_a_centred_varying_intercept_agrees_with_its_closed_form():
    rng = np.random.default_rng(0)
    X = table(rng.normal(size=96))
    groups = np.eye(12)[X["group"]]
    y = X["x"] + groups @ rng.normal(0, 0.8, 12) + rng.normal(size=96)
    model = model_of(NORMAL, has_groups=1, effort=1, chains=4).fit(X, y)
    taus, fixed = np.linspace(0.01, 3, 150), np.eye(96) + 10 * (1 + np.outer(X["x"], X["x"]))
    logs = [stats.multivariate_normal.logpdf(y, cov=fixed + tau**2 * groups @ groups.T) for tau in taus]
    posterior, draws = special.softmax(logs - taus**2 / 2), model.fit_.parameters["tau"]
    spread = np.sqrt(posterior @ taus**2 - (posterior @ taus) ** 2)
    assert draws.mean() == pytest.approx(posterior @ taus, abs=0.6 * spread)
    assert draws.std() == pytest.approx(spread, rel=0.4)
