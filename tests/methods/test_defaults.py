"""The default model on awkward simulated problems, at a fraction of the default effort."""

import numpy as np
import pytest

from bnnstan import BNNRegressor

NOISES = {
    "constant": lambda rng, x: 0.2 * rng.normal(size=len(x)),
    "changing": lambda rng, x: 0.1 * np.exp(x) * rng.normal(size=len(x)),
    "outliers": lambda rng, x: np.where(rng.random(len(x)) < 0.08, 2, 0.1) * rng.normal(size=len(x)),
    "none": lambda rng, x: 0 * x,
}


def problem(rows, noise="constant", columns=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, columns))
    return X, np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] + NOISES[noise](rng, X[:, 0])


@pytest.fixture
def fit(seed):
    return lambda X, y, **options: BNNRegressor(**{"effort": 0.3, "random_state": seed, **options}).fit(X, y)


@pytest.mark.parametrize(("noise", "right"), [("outliers", "student_t"), ("changing", "heteroscedastic")])
def test_the_right_likelihood_wins_and_the_default_keeps_up(fit, noise, right):
    train, test = problem(300, noise), problem(1000, noise, seed=1)
    scores = {name: fit(*train, likelihood=name).scores(*test) for name in ("gaussian", right, "adaptive")}
    assert scores[right]["nll"] < scores["gaussian"]["nll"] - 0.2
    assert scores["adaptive"]["nll"] < scores[right]["nll"] + 0.05
    assert 0.91 < scores["adaptive"]["coverage_95"] < 0.98


@pytest.mark.parametrize(("rows", "columns", "largest_rmse"), [(50, 2, 0.3), (200, 20, 0.3), (50, 80, 0.7)])
def test_few_rows_and_idle_columns(fit, rows, columns, largest_rmse):
    scores = fit(*problem(rows, columns=columns), effort=0.5).scores(*problem(500, columns=columns, seed=1))
    assert scores["rmse"] < largest_rmse
    # The noise that a few rows show is uncertain, so an exact posterior's coverage varies this much too.
    assert scores["coverage_95"] > 0.95 - 2.5 * np.sqrt(0.95 * 0.05 / rows)
    assert scores["width_95"] < 6 * largest_rmse


def test_one_extreme_value(fit):
    X, y = problem(150)
    X[0, 0] = 1e9
    assert fit(X, y).scores(*problem(500, seed=1))["rmse"] < 0.26


def test_noise_free_rows(fit):
    scores = fit(*problem(150, "none")).scores(*problem(500, "none", seed=1))
    assert scores["rmse"] < 0.03
    assert scores["coverage_95"] > 0.9


@pytest.mark.filterwarnings("ignore:.*repeat another")
def test_copies_of_rows_are_not_taken_for_a_lack_of_noise(fit):
    X, y = problem(60)
    assert fit(np.tile(X, (5, 1)), np.tile(y, 5)).scores(*problem(500, seed=1))["coverage_95"] > 0.89


def test_intervals_widen_away_from_the_data(fit):
    lower, upper = fit(*problem(200)).predict_distribution([[0, 0], [3.5, 0], [7, 0]]).interval()
    inside, near, far = upper - lower
    assert 1.3 * inside < near < far


def test_a_large_table_moves_to_minibatches(fit):
    model = fit(*problem(25_000, "changing"), effort=0.1, chains=2)
    assert model.settings_["minibatch"]
    X, y = problem(2000, "changing", seed=1)
    predictive = model.predict_distribution(X)
    assert np.mean(np.abs(predictive.cdf(y) - 0.5) < 0.475) == pytest.approx(0.95, abs=0.02)
    assert np.std(predictive.mean - problem(2000, "none", seed=1)[1]) < 0.04


def test_a_small_table_agrees_with_long_nuts(fit):
    """Steps that are too long inflate the noise on a few clean rows, by a factor of several."""
    (X, y), (new, _) = problem(30), problem(300, seed=1)
    ours, nuts = (
        fit(X, y, hidden=(8,), **options).predict_distribution(new)
        for options in ({"effort": 3, "chains": 8}, {"method": "nuts", "effort": 2})
    )
    # Both runs are long, so that their Monte Carlo errors are a small part of these limits.
    assert np.median(ours.aleatoric_std) / np.median(nuts.aleatoric_std) == pytest.approx(1, abs=0.2)
    assert np.mean(np.abs(ours.mean - nuts.mean) < 0.2 * nuts.std) > 0.9
