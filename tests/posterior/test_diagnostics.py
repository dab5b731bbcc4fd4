from dataclasses import replace

import numpy as np
import pytest
from helpers import quick, wavy
from numpy.testing import assert_allclose
from scipy import stats

from bnnstan.posterior.diagnostics import diagnose, psis_loo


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
def test_what_a_method_lacks_is_not_available(method, has):
    diagnostics = quick(method=method, likelihood="gaussian").fit(*wavy(40)).diagnostics()
    figures = ("divergences", "acceptance_rate", "tree_depth", "prediction_rhat_max")
    assert {name for name in figures if getattr(diagnostics, name) is not None} == has
    assert (diagnostics.as_text()["Divergences"] == "not available") == (method != "nuts")


def test_chains_that_never_move_are_reported():
    diagnostics = (
        quick(method="hmc", likelihood="gaussian", step_size=10.0, draws=40).fit(*wavy(40)).diagnostics()
    )
    assert diagnostics.loo_nll is None
    assert "Most proposals were rejected" in diagnostics.verdict
