import resource
import shutil
import subprocess

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, ROOT, quick, wavy
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bnnstan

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
        assert list(data["posterior"]["feature"].values) == ["a", "idle", "kind=u", "kind=v", "kind=w"]
        assert data["posterior_predictive"]["y"].shape == data["log_likelihood"]["y"].shape == (2, 200, 200)
        assert_allclose(data["observed_data"]["y"], wavy(200)[1])
        assert_allclose(data["posterior_predictive"]["y"].mean(["chain", "draw"]), wavy(200)[1], atol=0.5)
        assert "sigma" in arviz.summary(data, var_names=["sigma"]).index


def test_format_1_still_opens():
    model, expected = bnnstan.load(FIXTURES / "format-1.nc"), pd.read_csv(FIXTURES / "format-1.csv")
    with pytest.warns(bnnstan.DataWarning, match="unseen"):
        predictions = model.predict_distribution(expected).to_frame()
    assert_frame_equal(predictions, expected[predictions.columns], rtol=1e-4)
    assert model.diagnostics().prediction_rhat_median > 0.9
    assert len(model.training_data()[0]) == 60


def test_format_2_still_opens():
    model, expected = bnnstan.load(FIXTURES / "format-2.nc"), pd.read_csv(FIXTURES / "format-2.csv")
    predictions = model.predict_distribution(expected).to_frame()
    assert_frame_equal(predictions, expected[predictions.columns], rtol=1e-4)
    assert model.settings_["conformal_rows"] == 40
    assert model.coefficients().loc["kind=v", "mean"] == pytest.approx(0.5, abs=0.1)


def test_a_newer_format_is_refused(saved, tmp_path):
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        file.attrs["bnnstan_format"] = 3
    with pytest.raises(bnnstan.InputError, match="format 3, from a newer bnnstan"):
        bnnstan.load(path)


@pytest.mark.parametrize("damage", ["cut", "flipped", "text"])
def test_a_damaged_file_is_refused(fitted, saved, tmp_path, damage):
    content = saved.read_bytes()
    weight = fitted.fit_.parameters["sigma"][0, 0].tobytes()
    broken = {"cut": content[:5000], "flipped": content.replace(weight, bytes(8)), "text": b"a,b\n1,2"}
    (tmp_path / "model.nc").write_bytes(broken[damage])
    with pytest.raises(bnnstan.InputError, match="damaged"):
        bnnstan.load(tmp_path / "model.nc")


def test_training_rows_can_be_left_out(fitted, saved, tmp_path):
    fitted.save(path := tmp_path / "model.nc", training_data=False)
    value = wavy(200)[1].to_numpy()[0].tobytes()
    assert value in saved.read_bytes() and value not in path.read_bytes()
    assert_allclose(bnnstan.load(path).predict(X_NEW), fitted.predict(X_NEW))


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
