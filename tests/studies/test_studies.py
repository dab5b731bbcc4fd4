import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bnnstan
from bnnstan.data.simulations import simulate
from bnnstan.run import main
from bnnstan.studies.study import bundled_studies, read_study


def run(study, *arguments, status=0):
    assert main([str(study), "--out", str(study.parent / "out"), *arguments]) == status
    return pd.read_csv(study.parent / "out" / "replications.csv")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_result_is_reused_only_while_nothing_has_changed(study, monkeypatch):
    first = run(study, "--methods", "mle")
    assert_frame_equal(run(study, "--methods", "mle"), first)
    fits = []
    monkeypatch.setattr("bnnstan.studies.runner._measure", lambda task: fits.append(task) or 1 / 0)
    for path, old, new in [
        (study, "effort = 0.02", "effort = 0.03"),
        (study.with_name("line.stan"), "-0.5 * dot_self", "-0.6 * dot_self"),
        (study.with_name("my data.csv"), ";u;", ";v;"),
    ]:
        before = path.read_text()
        edit(path, old, new)
        run(study, "--methods", "mle", status=1)
        path.write_text(before)
    assert len(fits) == 3
    assert_frame_equal(run(study, "--methods", "mle"), first)


def test_a_killed_run_resumes_and_leaves_no_workers(study, capsys):
    arguments, finished = ["--replications", "4", "--jobs", "2"], study.parent / "out" / "finished"
    command = [sys.executable, "-m", "bnnstan.run", study, "--out", finished.parent, *arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(list(finished.glob("*.json"))) < 1:
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert len(workers) >= 2
    alive = psutil.wait_procs(workers, 20)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    done = len(list(finished.glob("*.json")))
    resumed = run(study, "--replications", "4", "--jobs", "1")
    assert done < 8 and f"{done} of 8 fits were already done" in capsys.readouterr().err
    shutil.rmtree(finished)
    assert_frame_equal(
        *(each.filter(regex="mse|nll") for each in (resumed, run(study, *arguments[:2], "--jobs", "1")))
    )


def test_a_failed_fit_is_reported(study, capsys):
    study.write_text(study.read_text() + "[fits.mle]\nstan_data = { fault = 5 }\n")
    results = run(study, status=1)
    assert results["error"].notna().tolist() == [False, True]
    assert "no position is allowed" in capsys.readouterr().out
    assert "Failed fits" in (study.parent / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("effort", "efort", "efort"),
        ('"mle"', '"mel"', "Unknown method 'mel'"),
        ('target = "y"', 'target = "z"', "'z'"),
        ('target = "y"', 'target = "y"\nuci_id = 1', "exactly one"),
        ("my data", "gone", "gone.csv"),
    ],
)
def test_a_bad_study_file(study, capsys, old, new, message):
    edit(study, old, new)
    assert main([str(study), "--out", str(study.parent / "out")]) == 2
    assert message in capsys.readouterr().err


def test_the_table_is_never_overwritten(study, capsys):
    table = study.with_name("my data.csv").rename(study.with_name("summary.csv"))
    before = table.read_bytes()
    edit(study, "my data", "summary")
    assert main([str(study), "--out", str(study.parent)]) == 2
    assert "would overwrite" in capsys.readouterr().err and table.read_bytes() == before


def test_an_edit_to_a_bundled_program_in_mid_run_fails_the_fit(study, monkeypatch):
    digests = iter(["before"])
    monkeypatch.setattr("bnnstan.studies.runner.code_digest", lambda: next(digests, "after"))
    assert "edited during the run" in run(study, "--methods", "mle", status=1)["error"][0]


def test_effort_scales_the_lengths_that_a_study_sets():
    hmc = replace(read_study("heavy-tailed"), effort=2).regressor("hmc", 0)
    assert (hmc.effort, hmc.warmup, hmc.draws) == (0.4, 1000, 1000)


def test_the_papers_protocol():
    studies = {name: read_study(name, is_paper=True) for name in bundled_studies()}
    counts = {name: study.replications for name, study in studies.items()}
    assert counts == {"energy": 30, "heavy-tailed": 50, "heteroscedastic": 50, "nonlinear": 50}
    assert all(read_study(name).replications == 1 for name in studies)


def test_a_simulation_with_a_sweep(tmp_path):
    arguments = ["--paper", "--replications", "1", "--methods", "mclmc", "--effort", "0.05", "--jobs", "1"]
    assert main(["heteroscedastic", *arguments, "--out", str(tmp_path)]) == 0
    summary, sweep = pd.read_csv(tmp_path / "summary.csv").iloc[0], pd.read_csv(tmp_path / "sweeps.csv")
    assert summary["mse_true"] < 0.02 < 0.1 < summary["mse"]
    assert summary.filter(regex="coverage_95_(left|middle|right)$").min() > 0.88
    assert sweep["epistemic_sd"].iloc[-1] < sweep["epistemic_sd"].iloc[0] / 2


def test_the_simulations_have_the_papers_noise():
    X, y, truth = simulate("heteroscedastic", 5000, 0)
    assert stats.kstest((y - truth) / (0.1 + 0.15 * X["x1"].abs()), "norm").pvalue > 0.01
    X, y, truth = simulate("heavy-tailed", 50_000, 0)
    assert (
        stats.kstest(
            y - truth, lambda e: 0.95 * stats.t(3).cdf(e / 0.1) + 0.05 * stats.t(3).cdf(e / 0.5)
        ).pvalue
        > 0.01
    )
    assert stats.kstest(y - truth, stats.t(3, scale=0.1).cdf).pvalue < 0.01
    assert not np.isin(simulate("nonlinear", 100, 0)[1], simulate("nonlinear", None, 0)[1]).any()


@pytest.mark.parametrize("frequency", [1, 3])
def test_the_sine_program_finds_its_parameters_in_the_datas_own_units(frequency):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 80)
    y = 0.5 + 1.5 * np.sin(frequency * x) + 0.1 * rng.standard_t(3, 80)
    model = bnnstan.BNNRegressor("nuts", stan_file="sine.stan", chains=2, random_state=0).fit(x[:, None], y)
    for name, truth in {"theta0": 0.5, "theta1": 1.5, "theta2": frequency, "sigma": 0.1}.items():
        assert np.median(model.fit_.parameters[name], axis=1) == pytest.approx(truth, abs=0.07)
