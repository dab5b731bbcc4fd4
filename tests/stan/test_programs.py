from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bnnstan.engine.bridge import MeanGradient
from bnnstan.engine.model import Model
from bnnstan.engine.program import read_program, slow_matrices
from bnnstan.files import STAN_FOLDER
from bnnstan.model.outcome import Outcome

PLAIN = ("gaussian", "student_t", "heteroscedastic")


def small_model(likelihood, widths=(4, 3), learned=1, rows=12, y=None, censoring=None, **changes):
    """Two columns behind three inputs. The learned prior also gets two curves and a group of five levels."""
    rng, program = np.random.default_rng(1), read_program(STAN_FOLDER / f"{likelihood}.stan")
    y, curves, groups = rng.normal(size=rows) if y is None else y, 2 * learned, learned
    outcome, rows = Outcome.fit("y", y, ["y_lower"], censoring=censoring), len(y)
    data = {"X": rng.normal(size=(rows, 3)), "case_weight": rng.uniform(0.5, 2, rows)}
    data |= {"X_beyond": np.zeros((rows, curves)), "level": rng.integers(1, 6, (rows, groups))}
    data |= dict.fromkeys(["X_linear", "X_varying"], np.empty((rows, 0))) | outcome.rows(y, censoring)
    constants = {"D": 3, "P": 0, "L": len(widths), "width": list(widths), "learn_scales": learned}
    constants |= {"Q": 2, "column_of": [1, 2, 2], "is_leading": [1, 1], "U": 0, "slope_group": []}
    constants |= {"R": curves, "amount": [1, 3][:curves], "harmonics": [4, 1][:curves], "rank_points": 4}
    constants |= {"rank_point": np.array([[-2, -1.5], [-0.5, 0], [0.2, 0.1], [1.5, 3]])[:, :curves]}
    constants |= {"S": groups, "level_count": [5] * groups, **outcome.constants}
    constants |= {"prior_scale": 0.8, "noise_floor": 0.01, "noise_prior_scale": 1.3, "nu_fixed": 0, **changes}
    return Model(program, data, constants)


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


@pytest.mark.parametrize("likelihood", PLAIN)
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
        assert_matches_oracle("gaussian", small_model("student_t"))


@pytest.mark.parametrize("likelihood", PLAIN)
def test_generated_quantities(likelihood):
    model, grid = small_model(likelihood), np.linspace(-4, 4, 9)
    position = positions(model, 1)
    truth = oracle.distribution(likelihood, at(model, position[0]), model.rows, model.constants)
    instance = model.bind(model.rows, want_location=1, want_log_lik=1, want_y_rep=1, G=9, grid=grid)
    names = ["location", "scale", "log_lik", "noise_variance", "noise_cdf"]
    location, scale, log_lik, variance, cdf = (value[0] for value in instance.write(position, names).values())
    assert_allclose(location, truth.mean())
    assert_allclose(scale**2 * variance, truth.var())
    assert_allclose(log_lik, truth.logpdf(model.rows["y"]))
    assert_allclose(cdf, truth.cdf(location + scale * grid[:, None])[:, 0])
    simulated = instance.write(position.repeat(300, axis=0), ["y_rep"], np.arange(300))["y_rep"]
    assert stats.kstest(truth.cdf(simulated).ravel(), "uniform").pvalue > 1e-6


@pytest.mark.parametrize("likelihood", [*PLAIN, "adaptive"])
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
        return small_model("gaussian", **weights).gradient()(position)[0]

    truth = oracle.distribution("gaussian", at(model, position), model.rows, model.constants)
    likelihood = model.rows["case_weight"] @ truth.logpdf(model.rows["y"])
    jacobian = log_density(prior_weight=0, likelihood_weight=0)
    assert log_density(prior_weight=0) - jacobian == pytest.approx(likelihood)
    assert log_density() - log_density(likelihood_weight=0) == pytest.approx(likelihood)


def shaped_model(kind):
    rng = np.random.default_rng(3)
    y = {
        "real": rng.normal(size=61),
        "zeros": np.maximum(0, rng.normal(0.5, size=61)),
        "count": rng.poisson(6, 61).astype(float),
        "rating": rng.integers(1, 5, 61).astype(float),
        "censored": rng.gamma(2, size=61),
    }[kind]
    return small_model("adaptive", y=y, censoring=rng.integers(-1, 2, 61) if kind == "censored" else None)


@pytest.mark.parametrize("kind", ["real", "zeros", "count", "rating", "censored"])
def test_the_default_likelihood_and_its_gradient(kind):
    model = shaped_model(kind)
    rows, instance = model.rows, model.bind(model.rows, want_log_lik=1)

    def expected(position, **changes):
        link = instance.write(position[None], ["link"])["link"][0]
        is_exact, ends = rows["y_lower"] == rows["y_upper"], np.array([rows["y_lower"], rows["y_upper"]])
        low, high = (
            oracle.adaptive_cdf(at(model, position), rows, model.constants, link, end, **changes)
            for end in ends.clip(-1e9, 1e9) + np.outer([-1e-7, 1e-7], is_exact)
        )
        return np.log((high - low) / np.where(is_exact, 2e-7, 1))

    here, *directions = 0.5 * positions(model, 4)
    log_lik = instance.write(here[None], ["log_lik"])["log_lik"][0]
    assert_allclose(log_lik, expected(here), rtol=5e-4, atol=1e-5)
    assert np.abs(log_lik - expected(here, main=stats.logistic.cdf)).max() > 0.1
    with_rows, without = (
        MeanGradient([model.bind(rows, likelihood_weight=weight)], model.dimension)(here) for weight in (1, 0)
    )
    assert with_rows[0] - without[0] == pytest.approx(rows["case_weight"] @ log_lik)
    ahead, behind = (
        instance.write(here + step * np.array(directions), ["log_lik"])["log_lik"] for step in (1e-6, -1e-6)
    )
    numeric = (ahead - behind) @ rows["case_weight"] / 2e-6
    assert_allclose(directions @ (with_rows[1] - without[1]), numeric, rtol=1e-5, atol=1e-5)


def test_the_main_part_is_nearly_gaussian():
    model, grid = shaped_model("real"), np.linspace(-6, 6, 101)
    cdf = model.bind(model.rows, G=101, grid=grid).write(positions(model, 1), ["part_cdf"])["part_cdf"][0]
    assert_allclose(cdf[:, 0], stats.norm.cdf(grid), atol=2e-4)


def test_the_link_can_be_straight_or_nearly_a_logarithm():
    model = small_model("adaptive", y=np.random.default_rng(0).lognormal(size=500))
    knots, position = np.array(model.constants["knot"])[4:], np.zeros((2, model.dimension))
    position[1, np.flatnonzero(model.coordinates == "link_power")[0]] = 1
    straight, curved = model.empty.write(position, ["link"])["link"][:, 4:]
    assert np.corrcoef(straight, knots)[0, 1] > 1 - 1e-9
    assert np.corrcoef(curved, np.log(knots))[0, 1] > 0.99 > 0.9 > np.corrcoef(curved, knots)[0, 1]


@pytest.mark.parametrize("rows", range(181, 200, 2))
def test_an_odd_number_of_rows_leaves_the_tape_intact(rows):
    """Such an index array once overran the end of a block of Stan's arena. Each thread has a new arena."""
    model = small_model("adaptive", (20, 20), rows=rows)
    position = positions(model, 1)[0]
    with ThreadPoolExecutor(1) as fresh:
        first = fresh.submit(model.gradient(), position).result()
    assert np.array_equal(np.hstack(first), np.hstack(model.gradient()(position)))
