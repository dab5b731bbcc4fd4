"""The checks, on simulated predictions whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bnnstan.posterior.checks import check_harder_rows, judge
from bnnstan.posterior.held_out import HeldOut
from bnnstan.posterior.verdict import Verdict, rounded

FAMILIES = {
    "normal": lambda x: stats.norm(2 * x, 0.3 + x),
    "around zero": lambda x: stats.t(3, 2 * x - 1, 0.5),
    "costs": lambda x: stats.lognorm(1.5, scale=np.exp(2 * x)),
    "rare counts": lambda x: stats.poisson(0.05 + 0.4 * x),
    "counts": lambda x: stats.nbinom(1, 1 / (2 + 8 * x)),
}


def rows_of(truth, said, count, seed, censors=False):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=count)
    y, model = truth(x).rvs(random_state=rng).astype(float), said(x)
    limit = rng.permutation(y) if censors else np.inf
    censoring, y = (y > limit).astype(int), np.minimum(y, limit)
    below = model.cdf(y - 1e-9 * (1 - censoring))
    up_to = np.where(censoring, 1, model.cdf(y))
    constant, linear = np.full(count, truth(np.linspace(0, 1)).mean().mean()), truth(x).mean()
    return HeldOut(y, np.ones(count), censoring, model.mean(), below, up_to, constant, linear)


def classes_of(count, seed, classes=3, sharpness=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(count, classes))
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    said = special.softmax(sharpness * logits + shift * (np.arange(classes) == 1), axis=1)
    return HeldOut(y, np.ones(count), np.zeros(count, int), said, constant=0 * said + 1 / classes)


def verdict_on(rows):
    return judge(rows, "y", "Simulated.", "abcde" * rows.is_classes)


@pytest.mark.parametrize("family", [*FAMILIES, "censored", "2 classes", "5 classes"])
def test_a_right_model_rarely_fails(family):
    def rows(count, seed):
        if "classes" in family:
            return classes_of(count, seed, int(family[0]))
        truth = FAMILIES.get(family, FAMILIES["normal"])
        return rows_of(truth, truth, count, seed, censors=family == "censored")

    verdicts = [verdict_on(rows(count, seed)) for seed, count in enumerate([40, 150, 400] * 30)]
    assert sum(not verdict.passed for verdict in verdicts) <= 3


@pytest.mark.parametrize(
    ("truth", "said", "topic", "words"),
    [
        ("normal", lambda x: stats.norm(2 * x, 0.7 * (0.3 + x)), "intervals", "miss too often"),
        # Right overall, by being too wide at one end and too narrow at the other.
        ("normal", lambda x: stats.norm(2 * x, 0.82), "intervals", "where the prediction is high"),
        ("costs", lambda x: stats.lognorm(1.0, scale=np.exp(2 * x)), "total", "below the observed"),
        ("around zero", lambda x: stats.t(3, 2 * x - 0.6, 0.5), "total", "more than chance"),
        ("normal", lambda x: stats.norm(1 + 0.2 * x, 1), "error", "linear model predicts better"),
        ("normal", lambda x: stats.norm(2 - 2 * x, 1.5), "error", "constant model predicts better"),
        ("counts", lambda x: stats.poisson(1 + 8 * x), "intervals", "miss too often"),
    ],
)
def test_a_wrong_model_fails_the_right_check(truth, said, topic, words):
    verdicts = [verdict_on(rows_of(FAMILIES[truth], said, 1500, seed)) for seed in range(10)]
    assert sum(each[topic].status == "failed" and words in each[topic].text for each in verdicts) >= 9
    assert str(verdicts[0]).splitlines()[1].split()[0] == "FAILED"


def test_a_large_gap_in_the_total_is_never_called_fine():
    half = [
        verdict_on(rows_of(FAMILIES["costs"], lambda x: stats.lognorm(0.5, scale=np.exp(2 * x)), 60, seed))
        for seed in range(20)
    ]
    assert all(each["total"].status != "passed" for each in half if each.figures["total_ratio"] < 0.65)
    assert sum(each.figures["total_ratio"] < 0.65 for each in half) > 10


def test_wide_intervals_and_useless_inputs_call_for_caution():
    wide = verdict_on(rows_of(FAMILIES["normal"], lambda x: stats.norm(2 * x, 2), 400, 0))
    assert wide.passed and "wider than they need be" in wide["intervals"].text

    def noise(x):
        return stats.norm(0 * x, 1)

    assert "not clearly better than a constant" in verdict_on(rows_of(noise, noise, 400, 0))["error"].text


def test_censored_rows_are_not_taken_for_exact_ones():
    rows = rows_of(FAMILIES["normal"], lambda x: stats.norm(2 * x - 0.5, 0.3 + x), 600, 0, censors=True)
    verdict = verdict_on(rows)
    assert "Predictions run low" in verdict["total"].text
    known = (rows.y[:, None] > rows.y) & (rows.censoring == 0)
    harrell = np.mean((rows.prediction[:, None] > rows.prediction)[known])
    assert verdict.figures["concordance"] == pytest.approx(harrell)
    assert verdict.figures["concordance_constant"] == pytest.approx(0.5)


@pytest.mark.parametrize("classes", [2, 5])
def test_wrong_probabilities_fail(classes):
    assert verdict_on(classes_of(1500, 0, classes, sharpness=2.5))["probabilities"].status == "failed"
    assert "'b'" in verdict_on(classes_of(1500, 0, classes, shift=1.0))["total"].text
    assert verdict_on(classes_of(1500, 0, classes, shift=1.0))["total"].status == "failed"


def test_later_rows_are_judged_by_their_periods():
    truth = FAMILIES["normal"]
    usual, flat = rows_of(truth, truth, 200, 0), rows_of(truth, lambda x: stats.norm(2 * x - 3, 0.5), 24, 1)
    assert (
        check_harder_rows("time", "later rows", replace(flat, clusters=np.arange(24) // 2), usual).status
        == "failed"
    )
    assert check_harder_rows("time", "later rows", usual, usual).status == "passed"
    # One group in twelve may be missed whole, however many rows it has.
    missed = np.where(np.arange(200) < 30, 0.999, usual.below)
    one_group = replace(usual, below=missed, up_to=missed, clusters=np.arange(200) // 17)
    assert check_harder_rows("groups", "new groups", one_group, usual).status == "passed"
    assert verdict_on(replace(one_group, clusters=None))["intervals"].status == "failed"


@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_order_and_the_scale_of_weights_change_nothing(seed, scale):
    rows = rows_of(FAMILIES["counts"], FAMILIES["counts"], 70, seed)
    other = replace(rows, weights=scale * rows.weights).take(np.random.default_rng(seed).permutation(70))
    assert verdict_on(other).figures == pytest.approx(verdict_on(rows).figures)


def test_a_saved_verdict_reads_the_same_and_holds_no_row():
    verdict = judge(rows_of(FAMILIES["costs"], FAMILIES["costs"], 100, 0), "<b>cost", "Simulated.")
    text = json.dumps(verdict.to_dict())
    assert Verdict.from_dict(json.loads(text)) == verdict
    assert not any(repr(float(value)) in text for value in verdict.rows.y)
    assert "<b>cost" not in verdict._repr_html_() and "&lt;b&gt;cost" in verdict._repr_html_()


def test_numbers_read_as_one_would_say_them():
    said = [rounded(each) for each in (18234.5, 0.031415, -2.5, 999.7, 0, 1.6e13)]
    assert said == ["18,200", "0.0314", "-2.50", "1,000", "0", "1.6e+13"]
