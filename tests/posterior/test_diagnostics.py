from dataclasses import replace

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from helpers import faulty_line, quick, wavy
from numpy.testing import assert_allclose
from scipy import stats

from bnnstan.posterior.diagnostics import diagnose, psis_loo, rows_between


def test_psis_loo_matches_exact_leave_one_out():
    rng = np.random.default_rng(0)
    y = rng.normal(size=10)
    means = rng.normal(y.mean(), 10**-0.5, (20_000, 1))
    log_density, pareto_k = psis_loo(stats.norm.logpdf(y, means))
    exact = stats.norm.logpdf(y, (y.sum() - y) / 9, np.sqrt(1 + 1 / 9))
    assert_allclose(log_density, exact, atol=0.02)
    assert pareto_k.max() < 0.5


def changed(fit, change):
    parameters = {name: value.copy() for name, value in fit.parameters.items()}
    change(parameters)
    return diagnose(replace(fit, parameters=parameters))


def test_reordering_hidden_units_changes_no_prediction_figure(fitted):
    def reverse_units(p):
        p["W_in"][0], p["b_in"][0], p["W_out"][0] = (
            p["W_in"][0, ..., ::-1],
            p["b_in"][0, :, ::-1],
            p["W_out"][0, :, ::-1],
        )

    before, after = fitted.diagnostics(), changed(fitted.fit_, reverse_units)
    assert after.prediction_rhat_median == pytest.approx(before.prediction_rhat_median)
    assert after.weight_ess_median != before.weight_ess_median


def test_a_shifted_chain_is_flagged(fitted):
    def shift(p):
        p["b_out"][0, :, 0] += 1

    assert "does not matter" in fitted.diagnostics().verdict
    shifted = changed(fitted.fit_, shift)
    assert shifted.prediction_rhat_median > 1.5
    assert shifted.verdict.startswith("Monte Carlo error matters: ")


@pytest.mark.parametrize(
    ("method", "has"),
    [
        ("nuts", {"divergences", "acceptance_rate", "tree_depth", "prediction_rhat_max"}),
        ("hmc", {"acceptance_rate", "prediction_rhat_max"}),
        ("mclmc", {"prediction_rhat_max"}),
        ("advi", set()),
    ],
)
def test_what_a_method_lacks_is_left_out(method, has):
    diagnostics = quick(method=method, likelihood="gaussian").fit(*wavy(40)).diagnostics()
    figures = ("divergences", "acceptance_rate", "tree_depth", "prediction_rhat_max")
    assert {name for name in figures if getattr(diagnostics, name) is not None} == has
    assert ("Divergences" in diagnostics.as_text()) == (method == "nuts")


def test_chains_that_never_move_are_reported():
    diagnostics = (
        quick(method="hmc", likelihood="gaussian", step_size=10.0, draws=40).fit(*wavy(40)).diagnostics()
    )
    assert diagnostics.loo_nll is None
    assert "2 of 2 chains never moved" in diagnostics.problems[0]
    assert "Most proposals were rejected" in diagnostics.verdict


def test_a_healthy_fit_has_no_problem(fitted):
    assert fitted.diagnostics().problems == ()
    assert "W_in" not in fitted.diagnostics().parameter_rhat


def test_monte_carlo_error_is_judged_on_new_rows_like_the_old(fitted):
    seen = fitted.fit_.training.codes
    between = rows_between(fitted.fit_, seen)
    assert not np.isin(between[:, 0], seen[:, 0]).any()
    assert_allclose(between.std(axis=0), seen.std(axis=0), rtol=0.1)
    new = diagnose(fitted.fit_, fitted.fit_.design.encoder.read(wavy(200, seed=1)[0])).monte_carlo_share
    assert fitted.diagnostics().monte_carlo_share == pytest.approx(new, rel=0.35)


@pytest.mark.filterwarnings("ignore")
def test_leave_one_out_is_arvizs(tmp_path):
    model = faulty_line(effort=0.3, draws=300).fit(*wavy(40))
    model.save(tmp_path / "model.nc")
    theirs, ours = (
        arviz_stats.loo(xr.load_datatree(tmp_path / "model.nc"), pointwise=True),
        model.diagnostics(),
    )
    assert (ours.loo_nll, ours.pareto_k_max) == pytest.approx(
        (-theirs.elpd / 40, theirs.pareto_k.max().item())
    )
    assert ours.pareto_k_limit == pytest.approx(theirs.good_k)
