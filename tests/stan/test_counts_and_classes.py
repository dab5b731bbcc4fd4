"""The negative binomial and the classifier, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import metrics

from bnnstan import BNNClassifier
from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.program import read_program, slow_matrices
from bnnstan.files import STAN_FOLDER
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import Spec
from bnnstan.posterior.consistency import check_consistency


def counts(rows, size=3.0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, rows), "years": rng.uniform(0.5, 4, rows)})
    mean = size * X["years"] * np.exp(0.5 * X["x"])
    return X, rng.poisson(mean * rng.gamma(4, 1 / 4, rows)), mean


def classes(rows, count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    chances = special.softmax(
        X @ np.array([[0, 2, -1, 1], [0, 0, 2, -2]])[:, :count] - np.arange(count), axis=1
    )
    return X, np.sum(chances.cumsum(axis=1) < rng.random((rows, 1)), axis=1), chances


def assert_likelihood(spec, X, y, independent, names):
    """`independent(rows, *generated)` gives each row's log likelihood, from the generated `names`."""
    rng = np.random.default_rng(0)
    prepared = prepare(spec, pd.DataFrame(X).rename(columns=str), y, rng.uniform(0.5, 2, len(y)))
    model = prepared.design.model(prepared.merged)
    check_consistency(model)
    position, way = rng.normal(0, 0.4, (2, model.dimension))
    positions = position + np.array([[0], [1e-6], [-1e-6]]) * way
    generated = model.bind(model.rows, want_location=1, want_log_lik=1).write(positions, ["log_lik", *names])
    expected = independent(model.rows, *(generated[name] for name in names))
    assert_allclose(generated["log_lik"], expected, rtol=1e-8)
    with_data, without = (
        MeanGradient([model.bind(model.rows, likelihood_weight=each)], model.dimension)(position)
        for each in (1, 0)
    )
    totals = expected @ model.rows["case_weight"]
    assert with_data[0] - without[0] == pytest.approx(totals[0])
    assert (with_data[1] - without[1]) @ way == pytest.approx((totals[1] - totals[2]) / 2e-6, rel=1e-4)


@pytest.mark.parametrize("name", ["negative_binomial", "classifier"])
def test_the_fast_layout_is_kept(name):
    assert slow_matrices(read_program(STAN_FOLDER / f"{name}.stan").source) == []


def test_the_negative_binomials_density_and_gradient():
    def independent(rows, mean, variance):
        return stats.nbinom.logpmf(rows["y_raw"], mean**2 / (variance - mean), mean / variance)

    spec = Spec(likelihood="negative_binomial", exposure="years", hidden=(4,))
    assert_likelihood(spec, *counts(40)[:2], independent, ["y_mean", "y_variance"])


@pytest.mark.parametrize("count", [2, 4])
def test_the_classifiers_density_and_gradient(count):
    def independent(rows, chances):
        return stats.multinomial.logpmf(np.eye(count)[rows["y_raw"].astype(int)], 1, chances)

    spec = Spec(outcome="class", hidden=(4,))
    assert_likelihood(spec, *classes(80, count)[:2], independent, ["class_probability"])


@pytest.mark.parametrize("size", [0.2, 30, 3e9])
def test_counts_of_any_size_are_fitted_and_predicted_exactly(size):
    model = quick(likelihood="negative_binomial", exposure="years", n_jobs=1).fit(*counts(600, size)[:2])
    X, y, mean = counts(20, size, seed=1)
    predictive = model.predict_distribution(X)
    assert np.mean(predictive.mean / mean) == pytest.approx(1, abs=0.3)
    phi = model.fit_.parameters["sigma"].reshape(-1, 1) ** -2.0
    truth = stats.nbinom(phi, phi / (phi + predictive.mean_draws()))
    assert_allclose(predictive.cdf(y), truth.cdf(y).mean(axis=0), atol=1e-6)
    assert_allclose(predictive.logpdf(y), np.log(truth.pmf(y).mean(axis=0)), atol=1e-4)
    upper = predictive.quantile(0.9)
    assert np.all(truth.cdf(upper - 1).mean(axis=0) < 0.9 + 1e-7)
    assert np.all(truth.cdf(upper).mean(axis=0) > 0.9 - 1e-7)
    assert predictive.sample(2000, 0).sum(axis=1).mean() == pytest.approx(predictive.mean.sum(), rel=0.07)


@pytest.mark.filterwarnings("ignore::bnnstan.DataWarning")
def test_a_wild_input_does_not_blow_up_a_rate():
    model = quick(likelihood="negative_binomial", exposure="years", n_jobs=1).fit(*counts(300)[:2])
    predictive = model.predict_distribution(pd.DataFrame({"x": [1, 1e3, -1e12], "years": 1}))
    assert np.all(predictive.mean < 1000 * predictive.mean[0])
    assert np.isfinite([*predictive.interval(), predictive.crps(3)]).all()


@pytest.mark.parametrize("count", [2, 3])
def test_classes_get_probabilities_intervals_and_scikit_learns_scores(count):
    names, (X, y, _) = np.array(["a/b", "c", "d"]), classes(600, count)
    model = BNNClassifier(**QUICK | {"effort": 0.3, "n_jobs": 1}).fit(X, names[y])
    X, y, truth = classes(400, count, seed=1)
    predictive, weights = model.predict_distribution(X), np.arange(400) % 3
    chances, (lower, upper) = predictive.probabilities, predictive.probability_interval(0.99)
    assert np.abs(chances - truth).mean() < 0.05
    assert np.mean((lower < truth) & (truth < upper)) > 0.7
    assert np.mean(upper - lower) < 0.25
    assert model.scores(X, names[y], weights) == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
            "brier": np.average(np.sum((chances - np.eye(count)[y]) ** 2, axis=1), weights=weights)
            / (4 - count),
            "accuracy": metrics.accuracy_score(y, chances.argmax(axis=1), sample_weight=weights),
        }
    )
    assert_allclose(predictive.logpmf(names[y]), np.log(chances[np.arange(400), y]))
    assert_allclose(np.mean(predictive.sample(200, 0) == "c"), chances[:, 1].mean(), atol=0.015)
    table = predictive.to_frame(0.99)
    assert_array_equal(table["prediction"], model.predict(X))
    assert_allclose(
        table[["probability_c", "lower_c", "upper_c"]].T, [chances[:, 1], lower[:, 1], upper[:, 1]]
    )
