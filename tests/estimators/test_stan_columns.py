import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, faulty_line, quick, wavy
from numpy.testing import assert_allclose

import bnnstan
from bnnstan.cli import main

PROGRAM, COLUMNS = FIXTURES / "offsets.stan", {"shift": "known", "site": "place"}
INTERCEPTS = {"east": 1.0, "north": -2.0, "west": 0.5}


def sites(rows, seed=0):
    """The table, y, and its true mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "known": rng.normal(100, 30, rows),
            "x": rng.normal(size=rows),
            "place": rng.choice([*INTERCEPTS], rows),
        }
    )
    mean = X["known"] + X["place"].map(INTERCEPTS) + 0.7 * X["x"]
    return X, (mean + 0.1 * rng.normal(size=rows)).rename("y"), mean


def model(**options):
    return quick(**{"stan_file": PROGRAM, "stan_columns": COLUMNS, "effort": 0.3, **options})


@pytest.fixture(scope="module")
def fitted():
    return model().fit(*sites(2500)[:2])


def test_columns_reach_the_program_in_every_block(fitted):
    assert fitted.fit_.design.model(fitted.fit_.training).block_count > 1
    assert fitted.fit_.design.encoder.feature_names == ["x"]
    assert_allclose(fitted.fit_.parameters["intercept"].mean(axis=(0, 1)), [*INTERCEPTS.values()], atol=0.02)


def test_a_saved_model_passes_them_at_prediction(fitted, tmp_path):
    X, _, mean = sites(300, seed=1)
    fitted.save(tmp_path / "model.nc")
    loaded = bnnstan.load(tmp_path / "model.nc")
    assert_allclose(loaded.predict(X[["place", "x", "known"]]), mean, atol=0.03)
    with pytest.raises(bnnstan.InputError, match=r"'south'.* unseen in training"):
        loaded.predict(X.assign(place="south"))
    with pytest.raises(bnnstan.InputError, match="known"):
        loaded.predict(X.drop(columns="known"))


def test_a_fold_knows_a_level_that_only_its_test_rows_hold():
    X, y, _ = sites(60)
    X.loc[0, "place"] = "rare"
    results = bnnstan.evaluate(model(n_jobs=1), X, y, folds=3).query("model == 'bnnstan'")
    assert results["rmse"].median() < 0.2 and np.isfinite(results["nll"]).all()


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, mean = sites(200)
    X.assign(y=y, place=X["place"].map({"east": 308, "north": 7, "west": 91})).to_csv("data.csv", index=False)
    flags = (
        "--stan-columns shift=known --stan-columns site=place --effort 0.3 --chains 2 --seed 0 --no-verdict"
    )
    assert (
        main(["fit", "data.csv", "--target=y", "--out=m.nc", f"--stan-file={PROGRAM}", *flags.split()]) == 0
    )
    assert main(["predict", "m.nc", "data.csv", "--out=out.csv"]) == 0
    assert_allclose(pd.read_csv("out.csv")["mean"], mean, atol=0.08)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stan_columns": {"shfit": "known", "site": "place"}}, "Did you mean 'shift'"),
        ({"stan_columns": {"shift": "nope", "site": "place"}}, "no column 'nope'"),
        ({"stan_columns": {"shift": "place", "site": "place"}}, r"array\[N\] int"),
        ({"stan_columns": COLUMNS | {"site_levels": "x"}}, r"vector\[N\]"),
        ({"linear": ["known"]}, "no input"),
    ],
)
def test_a_mistake_in_them_is_named(options, cause):
    with pytest.raises(bnnstan.InputError, match=cause):
        model(**options).fit(*sites(30)[:2])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stan_data": {"fualt": 0}}, "Did you mean 'fault'"),
        ({"stan_data": {"fault": 0, "N": 3}}, "cannot set N"),
        ({"nu": 4}, "nu_fixed"),
    ],
)
def test_data_that_the_program_would_ignore_is_refused(options, cause):
    with pytest.raises(bnnstan.InputError, match=cause):
        faulty_line().set_params(**options).fit(*wavy(30))
