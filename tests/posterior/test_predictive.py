import numpy as np
import pytest
from helpers import quick, wavy
from numpy.testing import assert_allclose
from scipy import integrate, stats


def test_density_cdf_moments_and_samples_agree(fitted):
    row = wavy(1, seed=3)[0]
    one = fitted.predict_distribution(row)
    grid = one.mean + one.std * 0.5 * np.sinh(np.linspace(-6, 6, 3001))
    copies = fitted.predict_distribution(row.loc[np.zeros(len(grid), int)])
    density = np.exp(copies.logpdf(grid))
    assert_allclose(integrate.cumulative_trapezoid(density, grid, initial=0), copies.cdf(grid), atol=1e-3)
    assert integrate.trapezoid(grid * density, grid) == pytest.approx(one.mean[0], abs=5e-3)
    assert integrate.trapezoid((grid - one.mean) ** 2 * density, grid) == pytest.approx(
        one.std[0] ** 2, rel=0.02
    )
    assert (
        stats.kstest(one.sample(2000, 0)[:, 0], lambda y: np.interp(y, grid, copies.cdf(grid))).pvalue > 0.001
    )


def test_samples_are_joint_over_rows(fitted):
    far = wavy(1)[0].assign(a=5.0)
    predictive = fitted.predict_distribution(far.loc[[0, 0]])
    shared = (predictive.epistemic_std[0] / predictive.std[0]) ** 2
    assert shared > 0.5
    assert np.corrcoef(predictive.sample(2000, 0).T)[0, 1] == pytest.approx(shared, abs=0.1)


def test_the_interval_of_the_mean_is_inside_that_of_a_new_row(fitted):
    X = wavy(50, seed=1)[0]
    table = fitted.predict_distribution(X).to_frame(0.9)
    assert np.all(np.diff(table[["lower", "mean_lower", "mean", "mean_upper", "upper"]]) > 0)
    truth = 10 + np.sin(2 * X["a"]) + 0.5 * (X["kind"] == "v")
    assert truth.between(table["mean_lower"], table["mean_upper"]).mean() > 0.7


def test_a_row_does_not_depend_on_the_others(fitted):
    X = wavy(700, seed=1)[0]
    X.loc[3, "kind"] = "new"
    with pytest.warns(UserWarning, match="unseen in training"):
        together = fitted.predict_distribution(X).to_frame().astype(float)
        alone = [fitted.predict_distribution(X.loc[[row]]).to_frame().astype(float) for row in (0, 3, 699)]
    assert_allclose(np.vstack(alone), together.loc[[0, 3, 699]], rtol=1e-9)


def test_a_log_target_is_turned_back_correctly():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 1))
    y = np.exp(3 + X[:, 0] + 0.8 * rng.normal(size=2000))
    predictive = (
        quick(likelihood="gaussian", hidden=(), log_target=True).fit(X, y).predict_distribution([[0.0]])
    )
    truth = stats.lognorm(0.8, scale=np.exp(3))
    assert_allclose([predictive.mean[0], predictive.std[0]], [truth.mean(), truth.std()], rtol=0.1)
    assert_allclose(np.ravel(predictive.interval(0.9)), truth.interval(0.9), rtol=0.1)
    assert predictive.logpdf(30)[0] == pytest.approx(truth.logpdf(30), abs=0.06)
    assert (predictive.logpdf(-1)[0], predictive.cdf(-1)[0]) == (-np.inf, pytest.approx(0, abs=1e-9))


def test_scores_follow_their_definitions(fitted):
    X, y = wavy(2000, seed=1)
    scores, predictive = fitted.scores(X, y), fitted.predict_distribution(X)
    first, second = predictive.sample(200, 0), predictive.sample(200, 1)
    assert scores["mse"] == pytest.approx(np.mean((predictive.mean - y) ** 2))
    assert scores["crps"] == pytest.approx(
        np.mean(np.abs(first - y.to_numpy()) - np.abs(first - second) / 2), rel=0.02
    )
    # Sampling error in the 200 training rows' noise moves a central level more than an outer one.
    for level, tolerance in ((50, 0.08), (80, 0.07), (90, 0.05), (95, 0.035)):
        assert scores[f"coverage_{level}"] == pytest.approx(level / 100, abs=tolerance)
    lower, upper = predictive.interval(0.9)
    assert scores["coverage_90"] == pytest.approx(y.between(lower, upper).mean(), abs=1e-3)
    assert 0.35 < scores["width_95"] < 0.5
    assert fitted.scores(X, y + 1)["coverage_95"] < 0.05


def test_effects_and_importance_recover_the_truth(fitted):
    curve, step, importance = fitted.effect("a"), fitted.effect("kind")["mean"], fitted.importance()["mean"]
    assert np.std(curve["mean"] - np.sin(2 * curve.index)) < 0.06
    assert step["v"] - step["u"] == pytest.approx(0.5, abs=0.08)
    assert list(importance.index) == ["a", "kind", "idle"]
    assert_allclose(importance, [0.66, 0.24, 0], atol=0.1)


def test_a_rare_input_keeps_its_importance():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=1000), np.arange(1000) < 4]
    model = quick(likelihood="gaussian", hidden=()).fit(X, X @ [0.1, 3] + 0.3 * rng.normal(size=1000))
    assert model.importance().loc["x1", "mean"] == pytest.approx(3 * X[:, 1].std(), rel=0.2)
