from dataclasses import replace

import numpy as np
import pytest
from helpers import faulty_line, quick, wavy
from numpy.testing import assert_allclose

import bnnstan
from bnnstan.methods.dropout import Masks
from bnnstan.methods.ivon import Ivon
from bnnstan.methods.optimiser import Adam, climb, end_of

LIKELIHOODS = ["adaptive", "gaussian", "student_t", "heteroscedastic"]
OPTIMISERS = ["vi", "mle", "ensemble", "dropout", "ivon", "subspace"]


def linear(**options):
    return quick(**{"likelihood": "gaussian", "hidden": (), "prior": "isotropic", **options})


def test_the_loop_backs_off_from_where_the_objective_is_not_finite():
    def objective(x):
        return (np.log(x[0]) - 1000 * x[0], 1 / x - 1000) if x[0] > 0 else (-np.inf, 0 * x)

    end = end_of(climb(objective, np.ones(1), Adam(np.full(1, 0.3)), 3000, lambda _: None))
    assert end == pytest.approx(0.001, rel=0.05)


def test_two_members_mix_equally():
    model = linear(method="ensemble", draws=1).fit([[0.0], [1.0]], [-1.0, 1.0])
    members = {
        "W_direct": np.zeros((2, 1, 1, 1)),
        "b_out": np.reshape([0.0, 2.0], (2, 1, 1)),
        "sigma": np.ones((2, 1)),
    }
    model.fit_ = replace(model.fit_, parameters=members)
    predictive = model.predict_distribution([[0.0]])
    assert_allclose(
        [predictive.mean, predictive.std**2, -predictive.logpdf(1)], [[1], [2], [1.41894]], atol=1e-5
    )


def test_dropout_at_rate_zero_gives_no_spread():
    X, y = wavy(60)
    spreads = [
        quick(method="dropout", chains=1, dropout_rate=rate).fit(X, y).predict_distribution(X).epistemic_std
        for rate in (0, 0.1)
    ]
    assert spreads[0].max() < 1e-9 < 1e-3 < spreads[1].min()


def test_dropout_on_the_last_layer_has_the_known_variance(seed):
    X, rate = np.random.default_rng(0).normal(size=(100, 3)), 0.2
    model = linear(
        method="dropout", hidden=(4,), chains=1, dropout_rate=rate, draws=20_000, random_state=seed
    )
    fit = model.fit(X, X @ [1, 2, -3]).fit_
    drawn = fit.parameters["W_out"][0, :, :, 0]
    weights = (1 - rate) * drawn[np.abs(drawn).argmax(axis=0), range(4)]
    units = np.tanh(
        fit.design.encoder.features(X[:5]) @ fit.parameters["W_in"][0, 0] + fit.parameters["b_in"][0, 0]
    )
    variance = rate / (1 - rate) * ((units * weights) ** 2).sum(axis=1)
    # A variance of 20,000 such draws has a standard error of 1.1% at most.
    spread = model.predict_distribution(X[:5]).epistemic_std / fit.design.target.spread
    assert_allclose(spread**2, variance, rtol=0.055)


def test_dropout_zeroes_whole_rows_in_deep_networks():
    model = quick(hidden=(3, 4, 5), effort=0.01).fit(*wavy(20)).fit_.design.model()
    masked = model.constrain(Masks(model, 0.5).draw(50, np.random.default_rng(0)))
    for name in ("W_hidden", "W_out"):
        assert np.all(np.ptp(masked[name], axis=-1) == 0) and set(masked[name].ravel()) == {0, 2}
    assert np.all(masked["W_in"] == 1) and np.all(masked["b_hidden"] == 1)


def test_one_ivon_step():
    """The loss is θ² over 100 rows, so the log density is -100 θ², and a precision is 100 h."""
    ivon = Ivon(lambda theta: (-100 * theta[0] ** 2, -200 * theta), 0.1, 0.1, np.full(1, np.inf))
    state = np.array([1.0, 100.0])
    assert_allclose(state + ivon.rule(ivon.objective(state, np.ones(1))[1], 1.0), [0.95852969, 530.5])


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("method", OPTIMISERS)
def test_each_fits_every_likelihood_and_is_saved_whole(method, likelihood, seed, tmp_path):
    options = {"subspace": "bezier", "rank": 3} if (method, likelihood) == ("subspace", "gaussian") else {}
    model = quick(method=method, likelihood=likelihood, effort=0.3, random_state=seed, **options)
    model.fit(*wavy(200))
    X, y = wavy(1000, seed=1)
    predictive = model.predict_distribution(X)
    assert np.std(predictive.mean - y) < 0.16
    lower, upper = predictive.interval(0.95)
    # These two take the noise from 40 held-out rows, so it has a standard error of 11%.
    assert np.mean((lower < y) & (y < upper)) > (0.75 if method in ("mle", "ensemble") else 0.88)
    # The noise alone would give 0.39.
    assert np.mean(upper - lower) < 0.8
    if likelihood == "adaptive":
        model.save(tmp_path / "model.nc")
        loaded = bnnstan.load(tmp_path / "model.nc")
        assert np.array_equal(loaded.predict(X), predictive.mean)
        assert (loaded.get_params(), loaded.diagnostics()) == (model.get_params(), model.diagnostics())
        assert len(bnnstan.plots.trace(loaded).lines) == 2


def test_held_out_rows_keep_an_optimum_from_fitting_the_noise(seed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(560, 5))
    y = X[:, 0] + rng.normal(size=560)

    def coverage(**options):
        model = quick(method="ensemble", hidden=(20, 20), effort=0.5, chains=8, random_state=seed, **options)
        model.fit(X[:60], y[:60])
        return np.mean(model.predict_distribution(X[60:]).level_needed(y[60:]) < 0.95)

    assert coverage(early_stopping=False) < 0.75 and coverage() > 0.87


@pytest.mark.parametrize("method", ["dropout", "subspace"])
def test_a_program_without_weights_is_refused_where_they_are_needed(method):
    with pytest.raises(bnnstan.StanError, match=r"W_\*"):
        faulty_line(method=method).fit(*wavy(30))
