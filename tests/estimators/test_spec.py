import inspect
from dataclasses import FrozenInstanceError, fields
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from bnnstan import BNNClassifier, BNNRegressor, InputError
from bnnstan.cli.arguments import build_parser
from bnnstan.estimators.fitting import draw_seed
from bnnstan.methods.common import Settings
from bnnstan.model.choices import METHODS
from bnnstan.model.spec import OPTIONS, Spec, options_in


def parsed(*flags):
    return vars(build_parser().parse_args(["fit", "data.csv", "--target", "y", "--out", "m.nc", *flags]))


def test_every_option_is_a_parameter_with_help_and_a_flag():
    assert set(BNNRegressor().get_params()) == set(OPTIONS)
    assert set(BNNClassifier().get_params()) == set(OPTIONS) - set(options_in("target"))
    assert all(f"\n{name} : " in BNNRegressor.__doc__ for name in OPTIONS)
    assert set(OPTIONS) - set(parsed()) == {"progress"}
    assert list(inspect.signature(BNNRegressor).parameters)[:3] == ["method", "likelihood", "hidden"]
    assert clone(BNNRegressor("nuts", "gaussian", (3,))).to_spec() == Spec("nuts", "gaussian", (3,))
    with pytest.raises(FrozenInstanceError):
        Spec().effort = 2


@pytest.mark.parametrize("method", METHODS)
def test_a_method_reads_just_the_settings_that_the_spec_allows_it(method):
    own = {each.name for each in fields(import_module(f"bnnstan.methods.{method}").Options)}
    allowed = {
        name for name, option in OPTIONS.items() if option.methods != METHODS and method in option.methods
    }
    assert own - {each.name for each in fields(Settings)} == allowed


def test_flags_are_parsed_into_the_options_values():
    flags = "--bounds=-1,none --varying a:g --varying b:h --stan-columns n=a=b --hidden none --no-minibatch"
    expected = {
        "bounds": (-1, None),
        "varying": {"a": "g", "b": "h"},
        "stan_columns": {"n": "a=b"},
        "hidden": (),
        "minibatch": False,
    }
    assert parsed(*flags.split()).items() >= expected.items()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"effort": 0}, "effort must be a positive number"),
        ({"effort": None}, "effort must be"),
        ({"chains": 1.5}, "whole number"),
        ({"hidden": "big"}, "layers' widths"),
        ({"bounds": (3, 1)}, "a lower and a higher limit"),
        ({"bounds": 0}, "a lower and a higher limit"),
        ({"method": "gibbs"}, "Choose from: mclmc"),
        ({"max_depth": 5}, "of method 'nuts'"),
        ({"nu": 4}, "student_t"),
        ({"exposure": "years"}, "negative_binomial"),
        ({"varying": ["Days"]}, "pairs such as"),
        ({"random_state": -1}, "0 or more"),
        ({"outcome": "class"}, "BNNClassifier"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        BNNRegressor(**options).to_spec()


ODD = st.sampled_from(
    [None, -1, 0, 2.5, np.nan, np.inf, "", "x", b"x", (), [None], (1, "a"), {}, np.ones((2, 2))]
)


@pytest.mark.parametrize("name", OPTIONS)
@given(value=ODD)
def test_any_value_is_accepted_or_refused_by_name(name, value):
    try:
        assert getattr(Spec(**{name: value}), name) is value
    except InputError as error:
        assert name in str(error)


def test_any_kind_of_generator_gives_a_seed():
    for make in (np.random.RandomState, np.random.default_rng, np.random.SeedSequence):
        assert draw_seed(make(0)) == draw_seed(make(0)) != draw_seed(make(1))
