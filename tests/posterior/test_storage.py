import json
import resource
import shutil
import subprocess

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, QUICK, ROOT, quick, wavy
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bnnstan
from bnnstan.posterior import export

X_NEW = wavy(7, seed=1)[0]


def test_a_loaded_model_is_whole(fitted, saved):
    loaded = bnnstan.load(saved)
    assert_frame_equal(
        *(model.predict_distribution(X_NEW).to_frame() for model in (loaded, fitted)), check_exact=True
    )
    assert (loaded.settings_, loaded.get_params()) == (fitted.settings_, fitted.get_params())
    assert loaded.diagnostics() == fitted.diagnostics()


def test_arviz_reads_the_standard_groups(fitted, saved):
    for data in (arviz.from_netcdf(saved), fitted.idata_):
        assert data["posterior"]["W_in"].dims == ("chain", "draw", "feature", "first_unit")
        assert list(data["posterior"]["feature"].values[:6]) == [
            "a",
            "idle",
            "kind=u",
            "kind=v",
            "kind=w",
            "a:cos1",
        ]
        assert list(data["posterior"]["input_scale"]["input_column"].values) == ["a", "idle", "kind"]
        assert (
            data["posterior_predictive"]["y"].shape
            == data["log_likelihood"]["y"].shape
            == (*fitted.fit_.chains_and_draws, 200)
        )
        assert_allclose(data["observed_data"]["y"], wavy(200)[1])
        assert_allclose(data["posterior_predictive"]["y"].mean(["chain", "draw"]), wavy(200)[1], atol=0.5)
        assert "sigma" in arviz.summary(data, var_names=["sigma"]).index


def test_a_file_that_is_open_elsewhere_loads(fitted, saved):
    with h5py.File(saved):
        assert bnnstan.load(saved).settings_ == fitted.settings_


def test_format_1_still_opens():
    model, expected = bnnstan.load(FIXTURES / "format-1.nc"), pd.read_csv(FIXTURES / "format-1.csv")
    with pytest.warns(bnnstan.DataWarning, match="unseen"):
        predictions = model.predict_distribution(expected).to_frame()
    assert_frame_equal(predictions, expected[predictions.columns], rtol=1e-4)
    assert arviz.from_netcdf(FIXTURES / "format-1.nc")["observed_data"]["y"].equals(
        model.idata_["observed_data"]["y"]
    )
    assert len(model.training_data()[0]) == 60


def test_format_2_still_opens():
    model, expected = bnnstan.load(FIXTURES / "format-2.nc"), pd.read_csv(FIXTURES / "format-2.csv")
    predictions = model.predict_distribution(expected).to_frame()
    assert_frame_equal(predictions, expected[predictions.columns], rtol=1e-4)
    assert model.settings_["conformal_rows"] == 40
    assert model.coefficients().loc["kind=v", "mean"] == pytest.approx(0.5, abs=0.1)


def test_format_3_still_opens():
    model, expected = bnnstan.load(FIXTURES / "format-3.nc"), pd.read_csv(FIXTURES / "format-3.csv")
    with pytest.warns(bnnstan.DataWarning, match="unseen"):
        predictions = model.predict_distribution(expected).to_frame()
    assert_frame_equal(predictions, expected[predictions.columns], rtol=1e-4, atol=1e-6)
    assert (model.settings_["outcome"], model.settings_["conformal_rows"]) == ("positive", 40)
    assert (model.censored, model.varying) == ("alive", {"dose": "site"})
    assert model.coefficients().loc["dose", "lower"] > 0
    assert "120 rows" in str(model.verdict()) and model.diagnostics().prediction_ess_min > 0
    assert model.idata_["observed_data"]["censored"].values.any()


def test_a_newer_format_is_refused(saved, tmp_path):
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        file.attrs["bnnstan_format"] = 4
    with pytest.raises(bnnstan.InputError, match="format 4, from a newer bnnstan"):
        bnnstan.load(path)


@pytest.mark.parametrize("damage", ["cut", "flipped", "text"])
def test_a_damaged_file_is_refused(fitted, saved, tmp_path, damage):
    content = saved.read_bytes()
    weight = fitted.fit_.parameters["sigma"][0, 0].tobytes()
    broken = {"cut": content[:5000], "flipped": content.replace(weight, bytes(8)), "text": b"a,b\n1,2"}
    (tmp_path / "model.nc").write_bytes(broken[damage])
    with pytest.raises(bnnstan.InputError, match="damaged"):
        bnnstan.load(tmp_path / "model.nc")


def numbers_in(path):
    """Every number in the file's variables and in its JSON."""
    found = []
    with h5py.File(path) as file:
        json.loads(file.attrs["model"], parse_float=lambda text: found.append([float(text)]))
        file.visititems(
            lambda _, item: found.append(item[()].ravel()) if getattr(item, "dtype", None) == "f8" else None
        )
    return np.concatenate(found)


@pytest.mark.parametrize("likelihood", ["adaptive", "gaussian"])
@pytest.mark.filterwarnings("ignore:Missing inputs")
def test_a_file_holds_only_the_cells_that_were_asked_for(likelihood, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"salary": rng.lognormal(11, 0.4, 19), "debt": [np.nan, *rng.normal(0, 900, 18)]})
    X["bonus"] = rng.uniform(1, 9, 19)
    y = X["salary"] / 1000 + rng.gamma(2, 5, 19)
    model, path = quick(likelihood=likelihood, linear=["bonus"], effort=0.03).fit(X, y), tmp_path / "model.nc"

    def held(**options):
        model.save(path, **options)
        assert np.array_equal(bnnstan.load(path).predict(X), model.predict(X))
        numbers = numbers_in(path)
        # A target is often stored standardised.
        target = model.fit_.design.target
        recovered = np.r_[numbers, target.decode(np.array([target.highest]))]
        return tuple(
            np.isclose(np.ravel(cells)[:, None], recovered, rtol=1e-11, atol=0).any(axis=1).sum()
            for cells in (X, y)
        )

    assert held() == (0, 19)
    assert held(training_data=False) == (0, 0)
    assert held(keep_inputs=True) == (X.count().sum(), 19)


def test_a_file_without_inputs_still_knows_its_training_rows(fitted, saved, tmp_path):
    X, y = wavy(200)
    with pytest.raises(bnnstan.InputError, match="needs a table"):
        bnnstan.load(saved).importance()
    assert bnnstan.load(saved).importance(X).index[0] == "a"
    mixed = [pd.concat([seen[:30], new]) for seen, new in zip((X, y), wavy(30, seed=1), strict=True)]
    with pytest.raises(bnnstan.InputError, match="About 50% of these rows"):
        bnnstan.load(saved).calibrate(*mixed)
    bnnstan.load(saved).calibrate(*wavy(30, seed=1)).save(path := tmp_path / "again.nc")
    assert bnnstan.load(path).idata_["log_likelihood"]["y"].equals(fitted.idata_["log_likelihood"]["y"])
    fitted.save(path, training_data=False)
    assert bnnstan.load(path).diagnostics() == fitted.diagnostics()
    with pytest.warns(bnnstan.DataWarning, match="cannot check"):
        bnnstan.load(path).calibrate(X, y)


def test_a_stored_scheduler_is_ignored(fitted, tmp_path):
    description = fitted._description()
    description["parameters"]["scheduler"] = "tcp://scheduler.invalid:8786"
    (path := tmp_path / "model.nc").write_bytes(export.to_bytes(fitted.fit_, description, None))
    assert b"scheduler.invalid" in path.read_bytes()
    assert bnnstan.load(path).scheduler is None


def test_a_large_table_is_saved_as_a_labelled_subsample(tmp_path):
    quick(hidden="auto", chains=4, effort=0.005, draws=100).fit(*wavy(100_000)).save(
        path := tmp_path / "model.nc"
    )
    assert path.stat().st_size < 50e6
    assert arviz.from_netcdf(path)["log_likelihood"].attrs["rows"] == "a random 2500 of 100000 training rows"


def test_a_full_disk_keeps_the_previous_file(fitted, tmp_path):
    (path := tmp_path / "model.nc").write_text("previous")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*model\.nc"):
            fitted.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["previous"]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with ncdf4 and posterior")
def test_r_reads_the_same_values(fitted, tmp_path):
    fitted.save(tmp_path / "model.nc", predict=X_NEW)
    subprocess.run(["Rscript", ROOT / "examples" / "read_model.R", "model.nc"], cwd=tmp_path, check=True)
    summary = pd.read_csv(tmp_path / "draws-summary.csv", index_col="variable")
    draws = fitted.fit_.parameters
    assert summary.loc["sigma", "mean"] == pytest.approx(draws["sigma"].mean())
    assert summary.loc["W_in[2,3]", "sd"] == pytest.approx(draws["W_in"][..., 1, 2].std(ddof=1))
    assert summary.loc["sigma", "rhat"] == pytest.approx(float(arviz.rhat(fitted.idata_)["sigma"]), abs=0.01)
    from_r, ours = pd.read_csv(tmp_path / "predictions.csv"), fitted.predict_distribution(X_NEW).to_frame()
    assert_allclose(from_r[["mean", "lower", "upper"]], ours[["mean", "lower", "upper"]])
    assert np.all(np.abs(from_r["mean_of_draws"] - ours["mean"]) < 0.25 * ours["sd"])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with ncdf4 and posterior")
def test_r_reads_a_classifiers_probabilities(tmp_path):
    model = bnnstan.BNNClassifier(**QUICK).fit(wavy(60)[0], np.resize(["a/b", "c", "d"], 60))
    model.save(tmp_path / "model.nc", predict=X_NEW)
    subprocess.run(["Rscript", ROOT / "examples" / "read_model.R", "model.nc"], cwd=tmp_path, check=True)
    expected = pd.DataFrame(model.predict_proba(X_NEW), columns=model.classes_)
    assert_frame_equal(pd.read_csv(tmp_path / "probabilities.csv"), expected)
