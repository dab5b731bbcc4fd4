"""Each kind of target, from the user's table to predictions, scores and files."""

import arviz
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, quick
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.utils.estimator_checks import check_estimator

import bnnstan
from bnnstan import BNNClassifier, InputError
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import Spec
from bnnstan.model.target import read_censoring

RATINGS = ["poor", "fair", "good"]


def table(rows, seed=0):
    """One latent score, seen in several ways."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "arm": rng.choice(["a", "b"], rows)})
    score = X["x"] + 0.7 * (X["arm"] == "b")
    latent, years = score + rng.logistic(size=rows), rng.uniform(0.5, 4, rows)
    life, end = np.exp(2 + 0.5 * score + 0.4 * rng.normal(size=rows)), rng.uniform(4, 20, rows)
    return X, pd.DataFrame(
        {
            "score": score,
            "answer": np.where(latent > 0, "yes", "no"),
            "rating": pd.cut(latent, [-np.inf, -0.5, 1.5, np.inf], labels=RATINGS),
            "years": years,
            "claims": rng.poisson(years * np.exp(0.4 * score) * rng.gamma(8, 1 / 8, rows)),
            "life": life,
            "days": np.minimum(life, end),
            "alive": life > end,
        }
    )


X, SEEN = table(500)
X_NEW, NEW = table(300, seed=1)
INDICATORS = X.assign(arm=X["arm"] == "b")


def classifier(**options):
    return BNNClassifier(**QUICK | options)


def reloaded(model, tmp_path, X):
    model.save(path := tmp_path / "model.nc", predict=X)
    loaded = bnnstan.load(path)
    assert type(loaded) is type(model)
    assert_frame_equal(*(each.predict_distribution(X).to_frame() for each in (loaded, model)))
    return loaded, arviz.from_netcdf(path)


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_passes_scikit_learns_checks():
    results = check_estimator(classifier(hidden=(3,), effort=0.03, draws=20), on_fail=None)
    others = {each["check_name"]: each["exception"] for each in results if each["status"] != "passed"}
    # The array-API check runs only when SciPy is started in that mode.
    others.pop("check_array_api_input", None)
    assert not others
    assert len(results) > 40


def test_two_classes_give_logistic_regressions_odds_ratios(tmp_path):
    model = classifier(linear=["x", "arm"], effort=0.3).fit(X, SEEN["answer"])
    peer = LogisticRegression(C=1e6).fit(INDICATORS, SEEN["answer"])
    terms, chance = model.coefficients(), peer.predict_proba(INDICATORS)[:, 1]
    assert_allclose(terms["odds_ratio"], np.exp(peer.coef_[0]), rtol=0.1)
    assert terms.loc["x", "mean"] == pytest.approx(
        peer.coef_[0, 0] * np.mean(chance * (1 - chance)), abs=0.015
    )
    assert np.abs(model.predict_proba(X_NEW)[:, 1] - expit(NEW["score"])).mean() < 0.05
    assert model.scores(X_NEW, NEW["answer"])["accuracy"] == model.score(X_NEW, NEW["answer"])
    loaded, data = reloaded(model, tmp_path, X_NEW[:5])
    assert list(loaded.classes_) == list(data["predictions"]["label"].values) == ["no", "yes"]
    assert_frame_equal(loaded.coefficients(), terms)
    with pytest.raises(InputError, match="'maybe'"):
        model.scores(X_NEW[:1], ["maybe"])


def test_a_rating_in_words_has_a_probability_for_each_level(tmp_path):
    model = quick(effort=0.3).fit(X, SEEN["rating"])
    assert model.settings_["outcome"] == "ordinal" and "from poor to good" in model.notes_[0]
    truth = np.diff(expit(np.array([-np.inf, -0.5, 1.5, np.inf]) - NEW[["score"]].to_numpy()))
    assert np.abs(model.predict_distribution(X_NEW).probabilities - truth).mean() < 0.05
    best = -np.log(truth[np.arange(len(NEW)), NEW["rating"].cat.codes]).mean()
    assert model.scores(X_NEW, NEW["rating"].astype(str))["nll"] == pytest.approx(best, abs=0.04)
    assert list(reloaded(model, tmp_path, X_NEW[:5])[1]["predictions"]["label"].values) == RATINGS


def test_an_exposure_multiplies_the_mean(tmp_path):
    model = quick(likelihood="negative_binomial", exposure="years", linear=["x", "arm"], effort=0.3)
    model.fit(X.assign(years=SEEN["years"]), SEEN["claims"])
    assert_allclose(
        model.predict(X_NEW.assign(years=6)), 2 * model.predict(X_NEW.assign(years=3)), rtol=1e-12
    )
    peer = PoissonRegressor(alpha=0).fit(INDICATORS, SEEN["claims"] / SEEN["years"], SEEN["years"])
    assert_allclose(model.coefficients()["rate_ratio"], np.exp(peer.coef_), rtol=0.05)
    reloaded(model, tmp_path, X_NEW[:5].assign(years=1))
    with pytest.raises(InputError, match="must be positive"):
        model.predict(X_NEW.assign(years=0))


def test_censored_rows_give_the_true_lifetimes(tmp_path):
    known, held = X.assign(alive=SEEN["alive"]), X_NEW.assign(alive=NEW["alive"])
    model = quick(censored="alive", effort=0.3).fit(known, SEEN["days"])
    truth = np.exp(2 + 0.5 * NEW["score"])

    def error(fitted):
        return np.median(np.abs(np.log(fitted.predict_distribution(X_NEW).quantile(0.5) / truth)))

    assert error(model) < 0.08 and error(quick().fit(X, SEEN["days"])) > 0.12
    life = stats.lognorm(0.4, scale=truth)
    best = -np.where(NEW["alive"], life.logsf(NEW["days"]), life.logpdf(NEW["days"])).mean()
    loaded, data = reloaded(model, tmp_path, X_NEW[:5])
    assert loaded.scores(held, NEW["days"])["nll"] == pytest.approx(best, abs=0.06)
    assert data["observed_data"]["censored"].values.tolist() == SEEN["alive"].tolist()
    assert np.array_equal(model.predict(X_NEW.to_numpy()), model.predict(held.to_numpy()))
    with pytest.raises(InputError, match="alive"):
        model.scores(X_NEW, NEW["days"])
    with pytest.raises(InputError, match="Censored rows cannot calibrate"):
        model.calibrate(held, NEW["days"])


@pytest.mark.parametrize("log_target", [False, True])
def test_a_slope_under_a_link_is_in_the_users_units(log_target):
    terms = quick(linear=["x", "arm"], log_target=log_target, effort=0.3).fit(X, SEEN["life"]).coefficients()
    in_each_arm = np.exp(2.08 + 0.5 * X["x"]).mean() * np.exp([0, 0.35])
    in_units = [0.5 * np.exp(2.08 + 0.5 * SEEN["score"]).mean(), np.ptp(in_each_arm)]
    assert np.all(np.abs(terms["mean"] - ([0.5, 0.35] if log_target else in_units)) < 3.5 * terms["sd"])
    assert np.all(terms["sd"] < 0.2 * terms["mean"])


def test_a_fold_takes_its_outcome_from_the_whole_table():
    y = pd.Series(np.resize([1, 2, 3, 4, 5], len(X)))
    whole, rows = prepare(Spec(), X, y).design, y < 5
    assert prepare(Spec(), X[rows], y[rows]).design.target.levels == [1, 2, 3, 4]
    assert prepare(Spec(), X[rows], y[rows], None, whole).design.target.levels == [1, 2, 3, 4, 5]
    spec = Spec(outcome="class")
    fold = prepare(spec, X[y > 1], y[y > 1], None, prepare(spec, X, y).design)
    assert fold.design.target.labels == [1, 2, 3, 4, 5] and fold.observed.y.min() == 1


def test_every_spelling_of_censoring():
    cells = [True, "Right ", 1, "YES", 1.0, False, "none", 0, "No", "left"]
    assert read_censoring(pd.Series(cells, name="c")).tolist() == [1] * 5 + [0] * 4 + [-1]
    for bad in (2, "dead", np.nan):
        with pytest.raises(InputError, match="row 1"):
            read_censoring(pd.Series([0, bad], name="c"))


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (quick(), "answer", "BNNClassifier"),
        (classifier(), "life", "continuous"),
        (classifier(linear=["x"]), "rating", "needs two classes"),
        (quick(bounds=(0, 5)), "life", "from 0 to 5"),
        (quick(outcome="count"), "life", "whole number"),
        (quick(likelihood="negative_binomial"), "life", "whole number"),
        (quick(likelihood="gaussian"), "rating", "adaptive"),
        (quick(likelihood="gaussian", censored="alive"), "days", "cannot take censored rows"),
        (quick(censored="arm"), "days", "how the row is censored"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(model, target, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(X.assign(alive=SEEN["alive"]), SEEN[target])
