import os
import re

import numpy as np
import oracle
import pytest
from helpers import FIXTURES, ROOT, faulty_line, quick, wavy
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import bnnstan
from bnnstan.cli import main
from bnnstan.engine.program import read_program
from bnnstan.model.choices import METHODS


@pytest.fixture
def folder(tmp_path):
    assert main(["init", str(tmp_path / "my programs")]) == 0
    return tmp_path / "my programs"


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def follow_the_docs(folder):
    """Make the edits that docs/editing-stan.md shows, leaving the files' timestamps as they were."""
    page = (ROOT / "docs" / "editing-stan.md").read_text()
    for name, diff in re.findall(r"```diff\n--- (\S+)\n(.*?)```", page, re.S):
        before = (folder / name).stat()
        for old, new in re.findall(r"((?:^-.*\n)+)((?:^\+.*\n)+)", diff, re.M):
            replace(folder / name, *(re.sub(r"(?m)^.", "", lines) for lines in (old, new)))
        os.utime(folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("method", METHODS)
def test_activation_likelihood_and_parameter_reach_every_result(folder, method, tmp_path):
    X, y = wavy(150)
    options = {"method": method, "stan_file": folder / "gaussian.stan", "effort": 0.2}
    assert "skip" not in quick(**options | {"effort": 0.01}).fit(X, y).fit_.parameters
    follow_the_docs(folder)
    if method in ("mle", "ensemble", "ivon", "subspace"):
        # In a few hundred steps, an optimiser barely bends eight ReLU units.
        options["effort"] = 1
    quick(**options).fit(X, y).save(tmp_path / "model.nc")
    model = bnnstan.load(tmp_path / "model.nc")

    X, y = wavy(40, seed=1)
    design, draws = model.fit_.design, model.fit_.parameters
    features = design.encoder.features(design.encoder.read(X))
    each = [
        {name: value[index] for name, value in draws.items()} for index in np.ndindex(draws["sigma"].shape)
    ]
    mu = [
        oracle.network(p, features, [8], True, lambda z: z.clip(0))[:, 0] + features @ p["skip"] for p in each
    ]
    truth = stats.laplace(
        design.target.decode(np.array(mu)), design.target.spread * draws["sigma"].reshape(-1, 1)
    )
    predictive = model.predict_distribution(X)
    assert_allclose(predictive.mean, truth.mean().mean(axis=0))
    assert_allclose(predictive.aleatoric_std**2, truth.var().mean(axis=0))
    assert_allclose(truth.cdf(predictive.interval(0.9)[1]).mean(axis=0), 0.95, atol=1e-4)
    scores = model.scores(X, y)
    assert scores["nll"] == pytest.approx(-np.log(truth.pdf(y).mean(axis=0)).mean())
    assert scores["rmse"] < 0.5 * y.std()


def test_an_edited_include_changes_the_program(folder):
    before, include = read_program(folder / "gaussian.stan"), folder / "include" / "activation.stan"
    times = include.stat()
    replace(include, "return inv_logit(2 * z)", "return inv_logit(3 * z)")
    os.utime(include, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "inv_logit(3 * z)" in read_program(folder / "gaussian.stan").source
    assert "inv_logit(3 * z)" not in before.source


@pytest.mark.parametrize(
    "mistake", ["lognormal_lpdf(layer_scale | 0, 0.4;", "lognormal_lpdf(layer_skale | 0, 1);"]
)
def test_an_error_names_the_users_file_and_line(folder, mistake):
    priors = folder / "include" / "priors.stan"
    replace(priors, "lognormal_lpdf(layer_scale | 0, 0.4);", mistake)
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
    ],
)
def test_a_half_done_edit_is_refused(fault, message):
    with pytest.raises(bnnstan.StanError, match=message):
        faulty_line(fault).fit(*wavy(30))


def test_a_count_likelihood_works_from_its_random_draws():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (400, 1))
    model = quick(stan_file=FIXTURES / "counts.stan", effort=0.3).fit(X, rng.poisson(np.exp(0.5 + X[:, 0])))
    assert model.fit_.parameters["slope"].mean() == pytest.approx(1, abs=0.2)
    predictive, truth = model.predict_distribution([[1.5]]), stats.poisson(np.exp(2))
    assert_allclose([predictive.mean, predictive.std], [[truth.mean()], [truth.std()]], rtol=0.07)
    assert_allclose(np.ravel(predictive.interval(0.9)), truth.interval(0.9), atol=1)
    assert_allclose(predictive.logpdf(7), truth.logpmf(7), atol=0.05)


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
