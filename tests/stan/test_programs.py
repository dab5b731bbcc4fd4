import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Model
from bnnstan.engine.program import read_program, slow_matrices
from bnnstan.files import STAN_FOLDER
from bnnstan.model.choices import LIKELIHOODS


def small_model(likelihood, widths=(4, 3), learned=1, rows=12, **changes):
    rng = np.random.default_rng(1)
    data = {"X": rng.normal(size=(rows, 3)), "X_linear": np.empty((rows, 0)), "y": rng.normal(size=rows)}
    data["case_weight"] = rng.uniform(0.5, 2, rows)
    constants = {"D": 3, "P": 0, "L": len(widths), "width": list(widths), "learn_scales": learned}
    constants |= {"prior_scale": 0.8, "noise_floor": 0.01, "noise_prior_scale": 1.3, "nu_fixed": 0, **changes}
    return Model(read_program(STAN_FOLDER / f"{likelihood}.stan"), data, constants)


def at(model, position):
    return {name: value[0] for name, value in model.constrain(position[None]).items()}


def positions(model, count):
    return np.random.default_rng(2).normal(0, 0.6, (count, model.dimension))


def assert_matches_oracle(likelihood, model):
    def expected(position):
        return oracle.log_posterior(likelihood, at(model, position), model.rows, model.constants)

    here, there, *directions = positions(model, 6)
    gradient = model.gradient()
    log_density, slope = gradient(here)
    assert log_density - gradient(there)[0] == pytest.approx(expected(here) - expected(there), rel=1e-9)
    numeric = [(expected(here + 1e-6 * each) - expected(here - 1e-6 * each)) / 2e-6 for each in directions]
    assert_allclose(directions @ slope, numeric, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("widths", [(), (5,), (4, 3), (3, 5, 2, 4)])
@pytest.mark.parametrize("learned", [0, 1])
def test_log_density_and_gradient(likelihood, widths, learned):
    assert_matches_oracle(likelihood, small_model(likelihood, widths, learned))


def test_fixed_degrees_of_freedom():
    model = small_model("student_t", nu_fixed=3.5)
    assert "nu" not in model.coordinates
    assert_matches_oracle("student_t", model)


def test_oracle_rejects_another_likelihood():
    with pytest.raises(AssertionError):
        assert_matches_oracle("heteroscedastic", small_model("adaptive"))


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_generated_quantities(likelihood):
    model, grid = small_model(likelihood), np.linspace(-4, 4, 9)
    position = positions(model, 1)
    truth = oracle.distribution(likelihood, at(model, position[0]), model.rows["X"], model.constants)
    instance = model.bind(model.rows, want_location=1, want_log_lik=1, want_y_rep=1, G=9, grid=grid)
    names = ["location", "scale", "log_lik", "noise_variance", "noise_cdf"]
    location, scale, log_lik, variance, cdf = (value[0] for value in instance.write(position, names).values())
    assert_allclose(location, truth.mean())
    assert_allclose(scale**2 * variance, truth.var())
    assert_allclose(log_lik, truth.logpdf(model.rows["y"]))
    assert_allclose(cdf, truth.cdf(location + scale * grid[:, None])[:, 0])
    simulated = instance.write(position.repeat(300, axis=0), ["y_rep"], np.arange(300))["y_rep"]
    assert stats.kstest(truth.cdf(simulated).ravel(), "uniform").pvalue > 0.001


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_every_matrix_has_the_fast_layout(likelihood):
    source = read_program(STAN_FOLDER / f"{likelihood}.stan").source
    assert slow_matrices(source) == []
    assert slow_matrices(source.replace("sum(square(W_in))", "sum(columns_dot_self(W_in))"))


def test_row_blocks_and_threads_give_the_whole_posterior():
    model = small_model("adaptive", rows=5500)
    position = positions(model, 1)[0]
    whole = MeanGradient([model.bind(model.rows)], model.dimension)(position)
    one, two = model.gradient(threads=1)(position), model.gradient(threads=2)(position)
    assert model.block_count > 4
    assert_allclose(np.hstack(one), np.hstack(whole), rtol=1e-9)
    assert np.array_equal(np.hstack(one), np.hstack(two))


def test_weights_switch_off_the_likelihood_and_the_prior():
    model = small_model("gaussian")
    position = positions(model, 1)[0]

    def log_density(**weights):
        return small_model("gaussian", **weights).gradient(jacobian=False)(position)[0]

    truth = oracle.distribution("gaussian", at(model, position), model.rows["X"], model.constants)
    assert log_density(prior_weight=0) == pytest.approx(
        model.rows["case_weight"] @ truth.logpdf(model.rows["y"])
    )
    assert log_density(prior_weight=0) + log_density(likelihood_weight=0) == pytest.approx(log_density())
