import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnnstan import InputError
from bnnstan.model.outcome import Outcome
from bnnstan.model.preparation import prepare
from bnnstan.model.spec import Spec

RNG = np.random.default_rng(0)


def read(y, **options):
    return Outcome.fit("y", np.asarray(y, float), ["y_lower"], **options)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (RNG.normal(size=500), ("real", None, None)),
        (RNG.gamma(2, size=500), ("positive", 0, None)),
        (RNG.lognormal(12, size=500).round(), ("positive", 0, None)),
        (RNG.poisson(0.5, 500), ("count", 0, None)),
        (RNG.poisson(300, 500), ("count", 0, None)),
        (RNG.integers(1, 6, 500), ("ordinal", 1, 5)),
        (RNG.random(500) < 0.02, ("ordinal", 0, 1)),
        (RNG.beta(2, 2, 500), ("positive", 0, 1)),
        (RNG.normal(size=500).clip(-1, 1.5), ("real", -1, 1.5)),
    ],
)
def test_the_kind_and_bounds_are_read_from_the_values(y, expected):
    outcome = read(y)
    assert (outcome.kind, outcome.lower, outcome.upper) == expected


def test_a_heap_of_censored_rows_is_no_cap():
    y = RNG.gamma(2, size=500).clip(max=3)
    assert read(y).upper == 3
    assert read(y, censoring=(y == 3).astype(int)).upper is None


@pytest.mark.parametrize("options", [{"kind": "count"}, {"kind": "positive"}, {"bounds": (0, 1)}])
def test_values_outside_a_stated_support_are_refused(options):
    with pytest.raises(InputError, match="are not, such as"):
        read([-1.5, 0.5, 2, 3], **options)


VALUES = st.one_of(
    st.lists(st.integers(-5, 40), min_size=2, max_size=80),
    st.lists(st.integers(0, 3), min_size=2, max_size=80),
    st.lists(st.integers(0, 10**9).map(lambda n: n / 1024), min_size=2, max_size=80),
).filter(lambda values: len(set(values)) > 1)


@given(VALUES)
def test_any_target_gets_usable_knots_and_cells(values):
    outcome, y = read(values), np.array(values, float)
    shares = np.array(outcome.knot_shares)
    assert np.all(np.diff(outcome.knots) > 0)
    assert np.all(np.diff(shares) >= 0) and 0 < shares[0] < shares[-1] < 1
    lower, upper = outcome.cell(y)
    assert np.all((lower <= y) & (y <= upper)) and outcome.is_possible(y).all()
    assert np.array_equal(outcome.snap(upper.clip(max=y + 0.4)), y)


def test_rounding_error_makes_no_level_and_breaks_no_bound():
    y = RNG.choice([0.1, 0.2, 0.3], 300) + RNG.choice([0, 0.1, 0.2], 300)
    assert len(set(y)) > 5 and read(y).levels == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert read(y).is_possible(y).all() and not read(y).is_possible(y + 1e-6).any()
    assert read(np.r_[0.3 - 0.1 - 0.2, np.zeros(50), RNG.gamma(2, 50, 50)]).lower == 0


def test_censored_times_below_one_are_no_proportions():
    times = RNG.exponential(2, 300)
    assert read(times.clip(max=0.95), censoring=(times > 0.95).astype(int)).upper is None


def test_a_frequency_table_has_the_outcome_of_its_cases():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"x": rng.integers(0, 4, 2000), "y": rng.poisson(1, 2000)})
    counted = cases.value_counts().reset_index()
    spec = Spec(weights_are_counts=True)
    outcome = prepare(spec, counted[["x"]], counted["y"], counted["count"]).design.target
    assert outcome == prepare(Spec(), cases[["x"]], cases["y"]).design.target
    assert (outcome.kind, outcome.upper) == ("count", None)
