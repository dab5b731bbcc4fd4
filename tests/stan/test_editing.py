import dataclasses
import os
import re

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, ROOT, faulty_line, quick, wavy
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.base import clone

import bnnstan
from bnnstan.cli import main
from bnnstan.engine.cmdstan import open_cmdstan
from bnnstan.engine.program import read_program
from bnnstan.model.choices import METHODS

PAGE = ROOT / "docs" / "editing-stan.md"


@pytest.fixture
def folder(tmp_path):
    assert main(["init", str(tmp_path / "my programs")]) == 0
    return tmp_path / "my programs"


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def follow_the_docs(folder, *headings):
    """Make the edits under these headings of docs/editing-stan.md, and keep the files' timestamps."""
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## )", PAGE.read_text(encoding="utf-8"), re.S | re.M))
    for name, diff in re.findall(
        r"```diff\n--- (\S+)\n(.*?)```", "".join(sections[each] for each in headings), re.S
    ):
        path, before = folder / name, (folder / name).stat()
        for hunk in diff.split("\n\n"):
            old, new = (
                "".join(f"{line[1:]}\n" for line in hunk.splitlines() if line[0] != other) for other in "+-"
            )
            if old:
                replace(path, old, new)
            else:
                path.write_text(path.read_text() + new)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return folder / "gaussian.stan"


@pytest.mark.parametrize("method", METHODS)
def test_an_activation_and_a_likelihood_reach_every_result(folder, method, tmp_path):
    program = follow_the_docs(folder, "Another activation", "Other noise")
    # In a few hundred steps, an optimiser barely bends eight ReLU units.
    effort = 1 if method in ("mle", "ensemble", "ivon", "subspace") else 0.2
    model = quick(method=method, stan_file=program, effort=effort, prior="isotropic")
    model.fit(*wavy(150)).save(tmp_path / "model.nc")
    model = bnnstan.load(tmp_path / "model.nc")

    X, y = wavy(40, seed=1)
    design = model.fit_.design
    draws = {name: value.reshape(-1, *value.shape[2:]) for name, value in model.fit_.parameters.items()}
    units = (design.encoder.features(design.encoder.read(X)) @ draws["W_in"] + draws["b_in"][:, None]).clip(0)
    mu = (units @ draws["W_out"])[..., 0] + draws["b_out"]
    truth = stats.laplace(design.target.decode(mu), design.target.spread * draws["sigma"][:, None])
    predictive = model.predict_distribution(X)
    assert_allclose(predictive.mean, truth.mean().mean(axis=0))
    assert_allclose(predictive.aleatoric_std**2, truth.var().mean(axis=0))
    assert_allclose(truth.cdf(predictive.interval(0.9)[1]).mean(axis=0), 0.95, atol=1e-4)
    scores = model.scores(X, y)
    assert scores["nll"] == pytest.approx(-np.log(truth.pdf(y).mean(axis=0)).mean())
    assert scores["rmse"] < 0.6 * y.std()


def visits(rows, seed):
    """The table, the counts and their true means."""
    rng, (intercepts, slopes) = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(2, 12))
    X = pd.DataFrame(
        {
            "x": rng.uniform(-1, 1, rows),
            "years": rng.uniform(0.5, 2, rows),
            "clinic": rng.permutation(rows) % 12,
            "dose": rng.normal(size=rows),
            "age": rng.uniform(20, 80, rows),
        }
    )
    by_clinic = 0.4 * intercepts[X["clinic"]] + (0.2 + 0.2 * slopes[X["clinic"]]) * X["dose"]
    mean = X["years"] * np.exp(0.3 * X["x"] + by_clinic + 0.7 * expit((X["age"] - 50) / 4))
    return X, rng.poisson(mean), mean


def with_recipes(folder, **options):
    """All three in one program, which saves two compiles."""
    recipes = "Counts with an offset", "A varying intercept and slope", "A monotone effect"
    return quick(
        stan_file=follow_the_docs(folder, *recipes),
        stan_columns={"exposure": "years", "site": "clinic", "dose": "dose", "age": "age"},
        stan_data={"A": 4, "ages": [20, 40, 60, 80]},
        **options,
    )


@pytest.mark.filterwarnings("ignore:The parameter", "error:.*fast memory layout")
def test_the_recipes_give_exact_counts_an_offset_and_a_monotone_effect(folder):
    model = with_recipes(folder, effort=0.3).fit(*visits(600, 1)[:2])
    X, y, mean = visits(100, 2)
    predictive = model.predict_distribution(X)
    assert np.mean(np.abs(np.log(predictive.mean / mean))) < 0.2
    truth = stats.poisson(predictive.mean_draws())
    assert_allclose(predictive.cdf(y), truth.cdf(y).mean(axis=0), atol=1e-9)
    assert_allclose(predictive.logpdf(y), np.log(truth.pmf(y).mean(axis=0)))
    assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * predictive.mean)
    by_age = model.predict_distribution(X.loc[[0] * 30].assign(age=np.linspace(20, 80, 30))).mean_draws()
    assert np.diff(by_age).min() > 0
    assert np.log(by_age[:, -1] / by_age[:, 0]).mean() == pytest.approx(0.7, abs=0.3)


def test_varying_terms_agree_with_plain_nuts(folder):
    X, y, _ = visits(180, 1)
    fit = with_recipes(folder, hidden=(), prior="isotropic", effort=1, chains=4).fit(X, y).fit_
    model = fit.design.model(fit.training)
    with open_cmdstan(model, 1) as cmdstan:
        chain = cmdstan.run(["sample"], np.zeros(model.dimension), np.random.default_rng(0), lambda _: None)
    plain = model.constrain(chain.positions)
    for name in ("site_sd", "dose_slope", "site_slope", "age_rise"):
        ours, spread = fit.parameters[name], plain[name].std(axis=0)
        assert np.all(np.abs(ours.mean(axis=(0, 1)) - plain[name].mean(axis=0)) < 0.6 * spread)
        assert_allclose(ours.std(axis=(0, 1)), spread, rtol=0.45)


def test_an_edited_include_changes_the_program(folder):
    before, include = read_program(folder / "gaussian.stan"), folder / "include" / "activation.stan"
    times = include.stat()
    replace(include, "return inv_logit(z)", "return inv_logit(3 * z)")
    os.utime(include, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "inv_logit(3 * z)" in read_program(folder / "gaussian.stan").source
    assert "inv_logit(3 * z)" not in before.source


@pytest.mark.parametrize("mistake", ["target += sum(beta;", "target += sum(betta);"])
def test_an_error_names_the_users_file_and_line(folder, mistake):
    priors = folder / "include" / "priors.stan"
    priors.write_text(priors.read_text() + mistake + "\n")
    line = 1 + priors.read_text().partition(mistake)[0].count("\n")
    with pytest.raises(bnnstan.StanError, match=rf"my programs/include/priors\.stan', line {line}\b"):
        quick(stan_file=folder / "gaussian.stan").fit(*wavy(20))


def test_a_broken_contract_names_what_is_missing(folder):
    replace(folder / "gaussian.stan", "real noise_variance = 1;", "")
    with pytest.raises(bnnstan.StanError, match="lacks: generated quantity noise_variance"):
        quick(stan_file=folder / "gaussian.stan").fit(*wavy(20))


def test_added_data_must_be_given():
    with pytest.raises(bnnstan.StanError, match="does not supply: fault"):
        quick(stan_file=FIXTURES / "line.stan").fit(*wavy(20))


def test_losing_the_fast_layout_is_reported(folder):
    replace(folder / "include" / "priors.stan", "sum(square(W_in))", "sum(columns_dot_self(W_in))")
    with pytest.warns(bnnstan.StanWarning, match="fast memory layout.*W_in"):
        read_program(folder / "gaussian.stan")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "model block"),
        (2, "y_rep is not"),
        (3, "noise_cdf do not"),
        (4, "noise_variance"),
        (5, "no position"),
        (6, "Declare the data y_raw"),
    ],
)
def test_a_half_done_edit_is_refused(fault, message):
    with pytest.raises(bnnstan.StanError, match=message):
        faulty_line(fault).fit(*wavy(30))


def test_counts_with_a_leftover_noise_cdf_get_the_right_advice():
    program = read_program(FIXTURES / "line.stan")
    declared = {**program.declarations, "y_raw": program.declarations["y"]}
    model = faulty_line(6).set_params(stan_file=dataclasses.replace(program, declarations=declared))
    with pytest.raises(bnnstan.StanError, match="Delete noise_cdf"):
        model.fit(*wavy(30))


def test_init_keeps_edited_files(folder):
    (folder / "gaussian.stan").write_text("// mine")
    assert main(["init", str(folder)]) == 2
    assert (folder / "gaussian.stan").read_text() == "// mine"


def test_a_loaded_model_refits_its_own_program(tmp_path, monkeypatch):
    faulty_line().fit(*wavy(30)).save(tmp_path / "model.nc")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.stan").write_text("another program")
    again = clone(bnnstan.load("model.nc")).fit(*wavy(30))
    assert (set(again.fit_.parameters), again.settings_["likelihood"]) == ({"slope", "sigma"}, "line.stan")
