import subprocess
import sys

import numpy as np
import pytest
from helpers import FIXTURES, ROOT, quick, wavy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from bnnstan import BNNRegressor
from bnnstan.methods import mclmc
from bnnstan.methods.common import Chain
from bnnstan.methods.dynamics import kick
from bnnstan.model.choices import METHODS


def weights(rows=40, **options):
    return (
        quick(likelihood="gaussian", **{"effort": 0.02, **options}).fit(*wavy(rows)).fit_.parameters["W_in"]
    )


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides_the_result(method):
    first = weights(method=method, n_jobs=1)
    assert np.array_equal(first, weights(method=method, n_jobs=2))
    assert not np.allclose(first, weights(method=method, random_state=1))
    assert not np.allclose(first[0], first[1])


@pytest.mark.parametrize("options", [{"method": "mclmc"}, {"method": "nuts", "max_depth": 3}], ids=str)
def test_threads_within_a_chain_do_not_change_the_result(options):
    one, two = (weights(4500, chains=1, threads_per_chain=threads, **options) for threads in (1, 2))
    assert np.array_equal(one, two)


def test_threads_work_after_the_one_that_loaded_the_program_has_ended():
    script = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from helpers import quick, wavy\n"
        "model = quick(likelihood='gaussian', effort=0.01, n_jobs=1)\n"
        "with ThreadPoolExecutor(1) as pool:\n"
        "    fit = pool.submit(model.fit, *wavy(3000)).result().fit_\n"
        "gradient = fit.design.model(fit.training).gradient(threads=2)\n"
        "for position in fit.positions: gradient(position)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests", check=True)


def test_hmc_takes_the_step_size_and_count_it_is_given(seed):
    """On a Gaussian, half a period of the motion mirrors each draw, and any other length does not."""

    def lag_one_correlation(steps):
        flat = {"likelihood_weight": 0}
        model = quick(method="hmc", likelihood="gaussian", hidden=(), prior="isotropic", stan_data=flat)
        model.set_params(warmup=1000, draws=400, step_size=0.1, leapfrog_steps=steps, random_state=seed)
        model.fit(*wavy(20))
        assert_allclose(model.fit_.stats["step_size"], 0.1)
        slope = model.fit_.parameters["W_direct"][0, :, 0, 0]
        return np.corrcoef(slope[1:], slope[:-1])[0, 1]

    assert lag_one_correlation(31) < -0.8
    assert abs(lag_one_correlation(16)) < 0.4


@pytest.mark.parametrize("method", ["advi", "vi", "ivon"])
def test_a_rising_elbo_is_kept(method, seed):
    elbo = (
        quick(method=method, likelihood="gaussian", random_state=seed)
        .fit(*wavy(100))
        .idata_["optimisation"]["elbo"]
        .values
    )
    assert np.all(elbo[:, -10:].mean(axis=1) > elbo[:, 0])


@given(st.integers(2, 30), st.floats(0.01, 3), st.integers(0, 1000))
def test_a_kick_solves_the_equation_of_motion(dimension, time, seed):
    velocity, slope = np.random.default_rng(seed).normal(size=(2, dimension))
    velocity /= np.linalg.norm(velocity)

    def motion(_, state):
        power = state[:-1] @ slope
        return np.r_[(slope - power * state[:-1]) / (dimension - 1), power]

    exact = solve_ivp(motion, (0, time), np.r_[velocity, 0], rtol=1e-10, atol=1e-12).y[:, -1]
    scale = np.linspace(0.5, 2, dimension)
    gained = kick(velocity, slope / scale, scale, time)
    assert_allclose(np.r_[velocity, gained], exact, atol=1e-6)


def test_stuck_chains_are_found():
    def chain(level, undone=0):
        lp = level + np.random.default_rng(0).normal(0, 5, 50)
        return Chain(np.empty((50, 2)), {"lp": lp, "undone_steps": np.full(50, undone)})

    assert mclmc.find_stuck([chain(0), chain(-20), chain(10)], rows=100, thinning=10) == {}
    assert set(mclmc.find_stuck([chain(0), chain(-500), chain(0, undone=9), chain(5)], 100, 10)) == {1, 2}


def test_chains_in_a_far_worse_well_are_dropped_and_recorded(seed):
    """With this many chains, some start there and most do not, whatever the seed."""
    with pytest.warns(UserWarning, match=r"Chain \d+ of 60 was dropped: its log density was \d+ below"):
        model = BNNRegressor(
            stan_file=FIXTURES / "wells.stan", chains=60, effort=0.02, warmup=3000, random_state=seed
        )
        model.fit(*wavy(30))
    dropped = model.diagnostics().dropped_chains
    assert 0 < dropped < 30 and model.fit_.chains_and_draws[0] == 60 - dropped
    assert model.fit_.parameters["b_well"].min() > 0
    assert sum("was dropped" in note for note in model.notes_) == dropped
