import numpy as np
import pandas as pd
import pytest
from helpers import quick, wavy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bnnstan import DataWarning, InputError
from bnnstan.data.inputs import encode_training
from bnnstan.engine.program import Program

X, Y = wavy(40)


def encode(table, categorical=()):
    encoder, observed, _, notes = encode_training(table, Y.to_numpy(), np.ones(40), categorical, True)
    return encoder, encoder.features(observed.codes), " ".join(notes)


def test_each_kind_of_column():
    table = pd.DataFrame(
        {
            "size": X["a"].mask(X.index < 3),
            "sold": ["Yes", "no"] * 20,
            "day": pd.date_range("2020-01-13", periods=40, freq="30D").strftime("%d/%m/%Y"),
            "zone": [1, 2, 3, 1] * 10,
            "customer_id": range(40),
            "remark": [f"note number {n}" for n in range(40)],
            "unit": "kg",
        }
    )
    encoder, features, notes = encode(table, ["zone"])
    assert encoder.feature_names == [
        *("size", "size:missing", "sold=true", "day", "day:sin(year)", "day:cos(year)"),
        *("zone=1", "zone=2", "zone=3"),
    ]
    assert np.isfinite(features).all()
    assert_allclose(np.diff(features[:, 3]), np.diff(features[:2, 3])[0])
    for told in (
        "'customer_id' was left out",
        "'remark' was left out",
        "'unit' was left out",
        "'size' were imputed",
    ):
        assert told in notes
    codes = encoder.read(table)
    assert_allclose(encoder.read(encoder.decode(codes)), codes)


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_units_do_not_change_the_encoding(factor, shift):
    assert_allclose(encode(X.assign(a=(X["a"] + shift) * factor))[1], encode(X)[1], atol=1e-9)


def test_units_only_rescale_the_predictions(fitted):
    X, y = wavy(200)
    other = quick(effort=0.3).fit(X.assign(a=X["a"] / 1000), 1000 * y + 1e6)
    ours, theirs = fitted.predict_distribution(X), other.predict_distribution(X.assign(a=X["a"] / 1000))
    assert np.mean(np.abs((theirs.mean - 1e6) / 1000 - ours.mean) / ours.std) < 0.1
    # The two fits take different paths, and a hundred draws leave the sds a tenth apart.
    assert np.mean(theirs.std / 1000 / ours.std) == pytest.approx(1, abs=0.25)


def with_cell(value):
    return X.assign(a=X["a"].astype(object).mask(X.index == 7, value))


REFUSALS = {
    "Column 'a', row 7: 'twelve' is not a number": (with_cell("twelve"), Y, {}),
    "row 7: 'inf' is infinity": (with_cell(np.inf), Y, {}),
    "no rows": (X[:0], Y[:0], {}),
    "'y' is constant": (X, Y * 0, {}),
    "y contains NaN": (X, Y.mask(X.index == 2), {}),
    "log target must be positive": (X, Y - 10, {"log_target": True}),
    "no column 'knid'. Its columns are: 'a', 'idle', 'kind'": (X, Y, {"categorical": ["knid"]}),
    "Choose from: mclmc, nuts, hmc, advi": (X, Y, {"method": "gibbs"}),
    "effort must be a positive number": (X, Y, {"effort": 0}),
    "setting of method 'hmc'": (X, Y, {"step_size": 0.1}),
    "weights in this network; the limit is 200,000": (X, Y, {"hidden": (500, 500)}),
    "'x0'; the limit is 200": (np.c_[:300], np.arange(300), {"categorical": [0], "linear": [0]}),
    "'x0'; the limit is 100,000": (np.c_[:100_001], np.arange(100_001), {"categorical": [0]}),
    "input columns; the limit is 2,000": (np.ones((40, 2001)), Y, {}),
    "rows; the limit is 2,000,000": (np.ones((2_000_001, 1)), Y, {}),
    "day first or month first": (X.assign(day=["01/02/2024", "03/04/2024"] * 20), Y, {}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_is_refused_before_any_compile(monkeypatch, cause):
    monkeypatch.delattr(Program, "compile")
    table, y, options = REFUSALS[cause]
    with pytest.raises(InputError, match=cause):
        quick(**options).fit(table, y)


def test_constant_and_duplicate_columns_work():
    X, y = wavy(150)
    X = X.assign(copy=X["a"], one=1)
    with pytest.warns(DataWarning, match="'one' was left out"):
        assert quick().fit(X, y).scores(X, y)["rmse"] < 0.2


def test_columns_are_matched_by_name(fitted):
    shuffled = X[["kind", "idle", "a"]].assign(extra="x").rename(columns={"kind": " KIND "})
    assert np.array_equal(fitted.predict(shuffled), fitted.predict(X))
    with pytest.raises(InputError, match="no column 'idle'"):
        fitted.predict(X.drop(columns="idle"))


@pytest.mark.parametrize("change", [{"kind": "new"}, {"a": np.nan}])
def test_unknown_cells_widen_the_prediction(fitted, change):
    with pytest.warns(DataWarning, match="unseen in training"):
        unknown = fitted.predict_distribution(X.assign(**change))
    assert np.all(unknown.std > 1.5 * fitted.predict_distribution(X).std)
    assert unknown.outside.all()


def test_rows_outside_the_training_range_are_flagged(fitted):
    rows = pd.DataFrame({"a": [0, 3], "idle": 0, "kind": "u"})
    assert fitted.predict_distribution(rows).outside.tolist() == [False, True]


def test_numbered_identifiers_are_never_quantities():
    table = X[["a"]].assign(customer_id=[np.nan, 1, *range(1, 39)], store_id=[5, 9] * 20)
    assert encode(table)[0].feature_names == ["a", "store_id=9"]


@pytest.mark.parametrize("marked", [0, {"zone"}, pd.Index(["zone"]), "zone"], ids=repr)
def test_ways_to_mark_a_category(marked):
    model = quick(categorical=marked, effort=0.01).fit(pd.DataFrame({"zone": [1, 2] * 20}), Y)
    assert list(model.idata_["posterior"]["feature"].values) == ["zone=2"]
