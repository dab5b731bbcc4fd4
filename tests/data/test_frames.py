"""Data frames and arrays that are easily misread, and what the encoder keeps of them."""

import json
import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bnnstan import InputError
from bnnstan.data import inputs
from bnnstan.data.encoder import Encoder


def encode(X, y=None, weights=None, **options):
    table = inputs.as_table(X)
    y = np.arange(len(table), dtype=float) if y is None else np.asarray(y, float)
    weights = np.ones(len(table)) if weights is None else weights
    return inputs.encode_training(table, y, weights, (), True, **options)


def codes(X, new):
    encoder, names = encode(X)[0], list(inputs.as_table(X))
    return encoder.read(inputs.for_prediction(new, encoder, names, inputs.has_names(X), "model"))


VALUES = np.random.default_rng(0).normal(size=(12, 3))
LABELS = [[0, 1, 2], [2, 0, 1], [2019, 2020, 2021], pd.MultiIndex.from_product([["a"], [1, 2, 3]])]


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("order", [[1, 2, 0], [2, 1, 0]], ids=str)
def test_columns_are_matched_by_any_kind_of_label(labels, order):
    X = pd.DataFrame(VALUES, columns=labels)
    assert_array_equal(codes(X, X.iloc[:, order]), VALUES)
    assert_array_equal(codes(X, VALUES), VALUES)


def test_an_arrow_table_is_matched_by_name():
    X = pa.table(dict(zip("abc", VALUES.T, strict=True)))
    assert_array_equal(codes(X, X.select(["c", "a", "b"])), VALUES)


def test_a_target_in_another_order_is_refused():
    X = pd.DataFrame(VALUES)
    with pytest.raises(InputError, match="index labels of X in another order"):
        inputs.require_aligned(X, X[0].sort_values())
    inputs.require_aligned(X.set_axis(X.index + 100), X[0], None, VALUES[:, 0])


def test_masked_cells_are_gaps():
    masked = np.ma.masked_greater(VALUES, 1)
    assert_array_equal(encode(masked)[1].codes, masked.filled(np.nan))
    with pytest.raises(InputError, match="is missing"):
        inputs.as_vector(masked[:, 0], 12, "y")


def test_only_nulls_and_blanks_are_gaps_among_labels():
    column = encode(pd.DataFrame({"v": ["None", "NA", "?", "NO", None] * 3}))[0].columns[0]
    assert (column.levels, column.has_gaps) == (["?", "NA", "NO", "None"], True)


@pytest.mark.parametrize("new", [[1, 0], [1.0, 0.0], ["TRUE", "no"], ["1", "0"]], ids=str)
def test_a_boolean_may_arrive_in_any_spelling(new):
    assert codes(pd.DataFrame({"v": [True, False] * 3}), pd.DataFrame({"v": new})).tolist() == [[1], [0]]


def test_a_code_that_lost_its_zeros_is_known_but_a_longer_one_is_not():
    new = pd.DataFrame({"v": [2134, "2134.0", "002134"]})
    assert codes(pd.DataFrame({"v": ["02134", "10001"] * 3}), new).ravel().tolist() == [0, 0, -1]


def test_durations_periods_and_other_types():
    months = pd.period_range("2020-01", periods=6, freq="M")
    X = pd.DataFrame(
        {"took": pd.to_timedelta(range(6), "min"), "month": months, "day": months.to_timestamp().date}
    )
    for table in (X, X.astype({"took": object}), X.convert_dtypes(dtype_backend="pyarrow")):
        encoder, observed, _, _ = encode(table)
        assert encoder.schema["kind"].tolist() == ["duration", "date", "date"]
        assert observed.codes[1].tolist() == [60, 18293, 18293]


def test_times_follow_the_training_zone_s_clock():
    noons = pd.date_range("2021-01-01 12:00", periods=12, freq="MS", tz="America/New_York")
    for X in (pd.DataFrame({"t": noons}), pd.DataFrame({"t": noons.astype(str)})):
        for new in (noons, noons.tz_localize(None), noons.astype(str)):
            assert_allclose(codes(X, pd.DataFrame({"t": new})) % 1, 0.5)
    assert_allclose(
        codes(pd.DataFrame({"t": noons}), pd.DataFrame({"t": noons.tz_convert("Asia/Tokyo")})) % 1, 0.5
    )
    with pytest.raises(InputError, match="has a time zone, unlike the training times"):
        codes(pd.DataFrame({"t": noons.tz_localize(None)}), pd.DataFrame({"t": noons}))


def test_a_time_of_day_wraps_round_midnight():
    encoder = encode(pd.DataFrame({"t": [f"{hour:02}:00" for hour in range(24)]}))[0]
    before, after = encoder.features(encoder.read(pd.DataFrame({"t": ["23:59", "00:01"]})))
    assert_allclose(before[1:], after[1:], atol=0.02)


def test_a_code_for_a_gap():
    X = pd.DataFrame({"a": [1.0, 2, 3, -999], "b": [1.0, 2, 3, 9999]})
    with pytest.raises(InputError, match=r"'a', row 3.*missing=\[-999\]"):
        encode(X)
    with pytest.raises(InputError, match=r"'y', row 3.*looks like a code"):
        encode(X.abs() ** 0.5, X["a"])
    observed = encode(X, missing=-999, schema={"b": {"missing": []}})[1]
    assert_array_equal(observed.codes[3], [np.nan, 9999])


@pytest.mark.parametrize("is_discrete", [False, True])
@pytest.mark.parametrize("levels", [3, 500])
def test_scaling_the_weights_changes_nothing_unless_they_are_counts(levels, is_discrete):
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(levels, size=(200, 2)), rng.integers(9, size=200), rng.uniform(1, 3, 200)
    small, large = (
        encode(X, y, scale * weights, is_discrete=is_discrete)[2].weights for scale in (0.01, 5000)
    )
    assert_allclose(small, large)
    assert small.sum() == pytest.approx(200)
    assert encode(X, y, np.full(200, 5000), weights_are_counts=True)[2].weights.sum() == 1e6


def test_repeats_are_evidence_only_where_they_can_arise_by_chance():
    doses, died = np.repeat([[1], [2], [3], [4]], 50, axis=0), np.repeat([0, 0, 1, 1], 50)
    assert encode(doses, died, is_discrete=True)[2].weights.sum() == 200
    assert encode(doses, died)[2].weights.sum() == 4
    copies = np.tile(np.random.default_rng(0).normal(size=(20, 30)), (3, 1))
    assert encode(copies, np.arange(60) % 2, is_discrete=True)[2].weights.sum() == 20


def test_censoring_is_part_of_a_row():
    merged = encode([[1], [1], [1], [2]], [5, 5, 5, 6], censoring=np.array([0, 1, 1, -1]))[2]
    assert sorted(zip(merged.y, merged.censoring, strict=True)) == [(5, 0), (5, 1), (6, -1)]


def test_passed_columns_give_no_features():
    X = pd.DataFrame(
        {"a": [1.0, 2, 3], "school_id": [7, 7, 7], "dead": ["yes", "no", "no"], "arm": list("uvu")}
    )
    encoder, observed, _, _ = encode(X, passed=["school_id", "dead", "arm"])
    assert (encoder.feature_names, observed.codes[0].tolist()) == (["a"], [1, 7, 1, 0])
    assert not encoder.outside(encoder.read(X.assign(school_id=70))).any()
    with pytest.raises(InputError, match=r"'arm', row 0.*the program needs its value"):
        encoder.read(X.assign(arm="w"))


def test_many_levels_become_indices():
    X = pd.DataFrame({"store_id": [*range(20_000), *range(20_000), None], "a": np.arange(40_001.0)})
    encoder, observed, _, _ = encode(X, takes_indices=True)
    assert (encoder.feature_names, encoder.columns[0].level_count) == (["a"], 20_001)
    assert set(observed.codes[:, 0]) == set(range(20_001)) and not encoder.outside(observed.codes).any()
    new = encoder.read(pd.DataFrame({"store_id": ["p", "q", "p"], "a": 1.0}))
    assert -1e6 <= new[0, 0] == new[2, 0] < 0 and new[1, 0] != new[0, 0]
    assert encoder.outside(new).all() and len(encoder.completions(new)) == 1
    assert "at most 200" in encode(X)[0].schema.loc["store_id", "why"]


def test_a_linear_category_keeps_its_indicators():
    X = pd.DataFrame({"town": [f"t{n % 70}" for n in range(210)]})
    assert len(encode(X, takes_indices=True, linear=["town"])[0].feature_names) == 70


def test_a_fold_is_read_as_its_whole_table():
    X = pd.DataFrame({"day": ["01/02/2020", "03/04/2020", "25/04/2020"] * 2, "k": list("abcabc")})
    encoder, observed, _, _ = encode(X[:2], whole=encode(X)[0])
    assert encoder.columns[1].levels == ["a", "b", "c"]
    assert_array_equal(observed.codes, encode(X)[1].codes[:2])


@pytest.mark.parametrize("rows", [3, 18, 400])
def test_the_encoder_holds_no_cell(rows):
    rng = np.random.default_rng(rows)
    salary = rng.lognormal(11, 0.4, rows).round(-2)
    X = pd.DataFrame(
        {"salary": salary, "rent": salary / 40 + rng.normal(0, 20, rows), "age": rng.integers(20, 70, rows)}
    )
    encoder, observed, _, _ = encode(X.assign(bonus=X["rent"].mask(X.index == 1) * 3))
    saved = json.dumps(asdict(encoder))
    numbers = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", saved), float)
    assert not np.isclose(observed.codes.reshape(-1, 1), numbers, rtol=1e-9).any()
    assert not Encoder.from_dict(json.loads(saved)).outside(observed.codes).any()
    if rows > 3:
        assert np.std(encoder.stand_ins[0]) == pytest.approx(salary.std(), rel=0.4)
        assert encoder.outside(observed.codes[:1] + np.array([np.ptp(salary) * 1.1, 0, 0, 0])).all()


def people(rows, seed):
    rng = np.random.default_rng(seed)
    height, job = rng.normal(170, 10, rows), rng.choice(["pupil", "clerk"], rows)
    age = np.where(job == "pupil", rng.uniform(10, 18, rows), rng.uniform(18, 65, rows))
    angle = rng.uniform(0, 2 * np.pi, rows)
    body = {"height": height, "mass": height - 100 + rng.normal(0, 2, rows), "job": job, "age": age}
    return pd.DataFrame(body | {"east": np.cos(angle), "north": np.sin(angle)})


def test_a_new_combination_of_familiar_values_is_outside():
    encoder, observed, _, _ = encode(people(1000, 0))
    usual = {"height": 170, "mass": 70, "job": "clerk", "age": 40, "east": 1 - 0.01, "north": 0.14}
    changes = [{}, {"height": 185, "mass": 58}, {"job": "pupil", "age": 50}, {"east": 0.1}]
    rows = pd.DataFrame([usual | change for change in changes])
    assert encoder.outside(encoder.read(rows)).tolist() == [False, True, True, True]
    assert not encoder.outside(observed.codes).any()
    assert encoder.novelty.flags(encoder.read(people(5000, 1))).mean() < 0.02
