import numpy as np
import pandas as pd
import pytest
from helpers import quick, wavy

import bnnstan
from bnnstan.cli import main
from bnnstan.studies.recommendation import nll_gaps


def results(**nll):
    rows = [
        {
            "model": name,
            "fold": fold,
            "rows": 100,
            "nll": value,
            "coverage_95": 0.95,
            "cpu_seconds": 10 / place,
        }
        for place, (name, values) in enumerate(nll.items(), start=1)
        for fold, value in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_the_recommendation_pairs_folds():
    best = np.array([1.0, 5, 9, 2, 7])
    text = bnnstan.recommend(
        results(a=best, noisy=best + np.r_[0.3, -0.2, 0.1, -0.1, 0.1], worse=best + 0.01)
    )
    assert (
        text == "Use a: it has the lowest held-out NLL. Its lead over noisy is within noise. "
        "If time matters, noisy is 2.0 times as fast."
    )
    assert "beyond noise" in bnnstan.recommend(results(a=best, worse=best + 0.01))
    assert "no standard error" in bnnstan.recommend(results(a=[1], b=[2]))
    assert bnnstan.recommend(results(failed=[0, np.nan], b=[2, 2])).startswith("Use b")
    assert "covered only 80.0%" in bnnstan.recommend(results(a=best).assign(coverage_95=0.8))


def test_equal_models_are_seldom_told_apart():
    rng = np.random.default_rng(0)
    gaps = pd.DataFrame(
        [nll_gaps(results(a=rng.normal(size=5), b=rng.normal(size=5))).iloc[1] for _ in range(100)]
    )
    assert np.mean(gaps["gap"] > gaps["margin"]) <= 0.05


def test_the_command(tmp_path, capsys):
    X, y = wavy(150)
    X.assign(y=y, site=np.arange(150) % 7).to_csv(data := tmp_path / "data.csv", index=False)
    chosen = ["--methods", "ensemble,vi", "--likelihoods", "gaussian,student_t", "--rank", "1", "--nu", "4"]
    small = [
        "--folds",
        "3",
        "--group",
        "site",
        "--effort",
        "0.2",
        "--chains",
        "2",
        "--hidden",
        "8",
        "--jobs",
        "1",
    ]
    command = ["compare", str(data), "--target", "y", *chosen, *small, "--out", str(tmp_path / "out")]
    assert main(command) == 0
    summary = pd.read_csv(tmp_path / "out" / "summary.csv", index_col="model")
    assert list(summary.index) == [
        "ensemble/gaussian",
        "ensemble/student_t",
        "vi/gaussian",
        "vi/student_t",
        "linear",
    ]
    assert summary["nll"].idxmax() == "linear" and summary["nll_se"].notna().all()
    assert f"Use {summary['nll'].idxmin()}:" in capsys.readouterr().out
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert main(command) == 0
    assert "15 of 15 fits were already done" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "chosen", "message"),
    [
        ({"max_depth": 3}, {"methods": ["vi"]}, "max_depth"),
        ({"keep_in_network": ["a"]}, {}, "not a linear column"),
        ({}, {"methods": ["vi", "iv"]}, "Unknown method"),
        ({"stan_file": "sine.stan"}, {"likelihoods": ["gaussian"]}, "own likelihood"),
    ],
)
def test_bad_comparisons(options, chosen, message):
    with pytest.raises(bnnstan.InputError, match=message):
        bnnstan.compare(quick(**options), *wavy(30), **chosen)
