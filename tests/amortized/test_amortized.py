"""Small real trainings. The normal model's posterior is N(y / 2, 1 / 2)."""

import arviz
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import softmax

import bnnstan
from bnnstan.cli import main

amortized = pytest.importorskip("bnnstan.amortized", reason="needs the amortized extra", exc_type=ImportError)

PROGRAM = FIXTURES / "normal.stan"


def normal_sets(count, prior_mean=0, seed=0):
    y = prior_mean + np.random.default_rng(seed).normal(size=(2, 2 * count)).sum(axis=0)
    X = pd.DataFrame(np.tile(np.eye(2), (count, 1)), columns=["a", "b"])
    return X, pd.Series(y, name="y"), pd.Series(np.repeat(np.arange(count), 2), name="set")


def mean_error(estimator, prior_mean, **options):
    X, y, groups = normal_sets(50, prior_mean, seed=1)
    summary = estimator.infer_groups(X, y, groups, refit=False, random_state=0, **options).summary()
    return np.sqrt(np.mean((summary.filter(like="_mean").to_numpy().ravel() - y / 2) ** 2))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Through the command line, so the estimator has also been saved and loaded."""
    folder = tmp_path_factory.mktemp("amortized")
    pd.concat(normal_sets(20), axis=1).to_csv(folder / "sets.csv", index=False)
    arguments = [
        "--target",
        "y",
        "--group",
        "set",
        "--stan-file",
        str(PROGRAM),
        "--effort",
        "0.03",
        "--seed",
        "0",
    ]
    assert (
        main(["amortize", "train", str(folder / "sets.csv"), *arguments, "--out", str(folder / "e.nc")]) == 0
    )
    return folder / "e.nc"


@pytest.fixture(scope="module")
def estimator(trained):
    return amortized.load(trained)


def test_the_known_posterior(estimator):
    assert mean_error(estimator, 0, correct=False) < 0.1
    X, y, groups = normal_sets(200, seed=2)
    summary = estimator.infer_groups(X, y, groups, refit=False, correct=False, random_state=0).summary()
    assert summary.filter(like="_sd").mean().to_numpy() == pytest.approx(0.5**0.5, abs=0.05)
    assert 0.015 < np.mean(summary["mmd_p"] <= 0.05) < 0.1
    assert estimator.calibration()["coverage_95"].between(0.92, 0.98).all()


def test_importance_sampling_corrects_the_network(estimator):
    assert mean_error(estimator, 3) < 0.6 * mean_error(estimator, 3, correct=False)


def test_a_set_that_fails_is_refitted_and_marked(estimator, tmp_path):
    X, y = pd.DataFrame(np.tile(np.eye(2), (4, 1)), columns=["a", "b"]), np.r_[0.5, -1, 14, -12, 1, 1, 1, 1]
    results = estimator.infer_groups(X, y, ["usual"] * 2 + ["far"] * 2 + ["large"] * 4, random_state=0)
    summary = results.summary()
    assert list(summary["method"]) == ["amortized", "nuts", "nuts"]
    assert "mmd" in summary.loc["far", "failed"] and "size" in summary.loc["large", "failed"]
    assert_allclose(summary.filter(like="_mean"), [[0.25, -0.5], [7, -6], [2 / 3, 2 / 3]], atol=0.1)
    assert "Refitted" in results["far"].notes_[0]

    results["usual"].save(tmp_path / "model.nc")
    model = bnnstan.load(tmp_path / "model.nc")
    assert model.idata_["posterior"]["theta"].shape == (1, 1000, 2)
    assert_allclose(model.predict_distribution(X[:2]).std, 1.5**0.5, rtol=0.05)


def test_a_refit_that_fails_costs_no_other_group(estimator, monkeypatch):
    def fail(*_):
        raise bnnstan.StanError("no start")

    monkeypatch.setattr("bnnstan.amortized.trust.refit", fail)
    X, _, groups = normal_sets(2)
    with pytest.warns(bnnstan.DataWarning, match="on 1 group"):
        checks = estimator.infer_groups(X, [0.5, -1, 14, -12], groups, random_state=0).checks
    assert checks["failed"].str.endswith("refit").tolist() == [False, True]


def test_the_self_consistency_loss_is_zero_only_at_the_posterior(estimator):
    from bnnstan.amortized.data_sets import split_table
    from bnnstan.amortized.self_consistency import WeightedLoss
    from bnnstan.amortized.trust import log_joint

    X, y, _ = normal_sets(1)
    model = estimator.design.model(split_table(estimator.design, X, y, None)[1][0])
    theta = np.random.default_rng(0).normal(size=(50, 2))

    def loss(mean, weight=1):
        ratios = log_joint(model, theta) - stats.norm(mean, 0.5**0.5).logpdf(theta).sum(axis=1)
        return float(WeightedLoss(weight)._sc_loss(ratios[None]))

    assert loss(y / 2) < 1e-8 < 0.1 < loss(y / 2 + 0.3)
    assert loss(y / 2 + 0.3, weight=3) == pytest.approx(3 * loss(y / 2 + 0.3))


def test_self_consistency_helps_on_shifted_data(estimator):
    options = {"self_consistency": 1, "effort": 0.03, "random_state": 0}
    consistent = amortized.train(PROGRAM, *normal_sets(32, 5), **options)
    assert mean_error(consistent, 5, correct=False) < 0.5 * mean_error(estimator, 5, correct=False)


def test_pareto_k_tells_a_good_proposal_from_a_narrow_one():
    from bnnstan.amortized.trust import smoothed_weights

    def correct(sd):
        draws = stats.norm(0.5, sd).rvs(4000, random_state=0)
        weights, pareto_k = smoothed_weights(stats.norm.logpdf(draws) - stats.norm(0.5, sd).logpdf(draws))
        return weights @ draws, pareto_k

    assert abs(correct(1.5)[0]) < 0.05 and correct(1.5)[1] < 0.3 < 0.7 < correct(0.2)[1]
    assert (
        smoothed_weights(np.zeros(1000))[1] < 0 < 0.7 < smoothed_weights(np.r_[0, np.full(999, -np.inf)])[1]
    )


def test_applying_from_the_command_line(trained, tmp_path):
    (data := tmp_path / "data.csv").write_text(
        "sensor;a;b;y\n007;1;0;1,5\n=1+1;1;0;0,5\n007;0;1;-1,0\n=1+1;0;1;0\n"
    )
    command = ["amortize", "apply", str(trained), str(data), "--group", "sensor", "--seed", "0", "--out"]
    assert main([*command, str(tmp_path / "out.csv"), "--models", str(tmp_path / "models")]) == 0
    summary = pd.read_csv(tmp_path / "out.csv")
    assert list(summary["sensor"]) == ["007", "'=1+1"]
    assert_allclose(summary["theta[1]_mean"], [0.75, 0.25], atol=0.1)
    assert bnnstan.load(tmp_path / "models" / summary["model"][0]).predict([[0, 1]]) == pytest.approx(
        -0.5, abs=0.1
    )
    assert main([*command, str(tmp_path / "out.nc")]) == 0
    theta = arviz.from_netcdf(tmp_path / "out.nc")["posterior"]["theta"]
    assert float(theta.sel(group="007")[..., 0].mean()) == pytest.approx(summary["theta[1]_mean"][0])
    assert main([*command, str(tmp_path / "out.csv"), "--models", str(tmp_path / "models")]) == 2


def test_estimator_format_1_still_opens():
    assert mean_error(amortized.load(FIXTURES / "estimator-format-1.nc"), 0, correct=False) < 0.1


def test_bad_input(estimator, saved):
    X, y, groups = normal_sets(3)
    for action, message in [
        (lambda: amortized.load(saved), "not an amortized estimator"),
        (lambda: amortized.train(PROGRAM, X), "Give groups"),
        (lambda: amortized.train(PROGRAM, X, sizes=(5, 2)), "sizes must be"),
        (lambda: amortized.train(PROGRAM, X, groups=groups, self_consistency=1), "needs y"),
        (
            lambda: amortized.train(bnnstan.files.STAN_FOLDER / "gaussian.stan", X, y, groups),
            "not identified",
        ),
        (lambda: estimator.infer(X.assign(a=np.nan), y), "a gap"),
    ]:
        with pytest.raises(bnnstan.InputError, match=message):
            action()


def test_model_probabilities_are_calibrated(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (200, 1))
    # Tight priors on the curve leave only the noise to learn, which a short training can.
    models = {
        name: (file, data | {"prior_scale": 0.01}) for name, (file, data) in amortized.NOISE_MODELS.items()
    }
    network = amortized.train_comparison(X, models=models, sizes=(30, 40), effort=0.08, random_state=0)
    calibration = network.calibration().query("count > 500")
    assert_allclose(calibration["probability"], calibration["was_true"], atol=0.08)

    # Twenty sets whose noise grows with x, and twenty where it is constant.
    x, groups = np.tile(X[:40, 0], 40), np.repeat(np.arange(40), 40)
    table = x[:, None], np.where(groups < 20, np.exp(x), 1) * rng.normal(size=len(x)), groups
    result = network.compare(*table)
    growing, constant = (each.median(numeric_only=True) for each in (result[:20], result[20:]))
    assert growing["heteroscedastic"] > 0.8 > 0.5 > constant["heteroscedastic"]
    assert growing["uncertainty"] < constant["uncertainty"] <= 1
    assert growing["heteroscedastic_upper"] > constant["heteroscedastic_upper"]
    network.save(tmp_path / "comparison.nc")
    assert_frame_equal(amortized.load(tmp_path / "comparison.nc").compare(*table), result)


def test_meta_uncertainty_recovers_a_logistic_normal():
    from bnnstan.amortized.comparison import meta_draws

    rng = np.random.default_rng(0)
    truth = softmax(rng.normal([0, 2, -1], [1, 0.5, 2], (20_000, 3)), axis=1)
    assert_allclose(
        *(np.quantile(each, [0.1, 0.5, 0.9], axis=0) for each in (meta_draws(truth, 20_000, rng), truth)),
        atol=0.02,
    )
